#include "report/record/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "common/record.h"

static uint64_t secrets[2];

static void choose_secrets(void)
{
	if (getrandom(secrets, sizeof(secrets), GRND_NONBLOCK) != sizeof(secrets)) {
		secrets[0] = (uint64_t)time_now_us() * 0x9e3779b97f4a7c15;
		secrets[1] = (uint64_t)time_monotonic_us() * 0xbf58476d1ce4e5b9;
	}
	secrets[0] |= 1;
}

static uint64_t folded_product(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_number(uint64_t so_far, uint64_t number)
{
	if (!secrets[0])
		choose_secrets();
	return folded_product(folded_product(so_far ^ secrets[0], number ^ secrets[1]), 0x9e3779b97f4a7c15);
}

uint64_t hash_text(uint64_t so_far, const char *text)
{
	size_t length = strlen(text);
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		so_far = hash_number(so_far, word);
	}
	word = 0;
	memcpy(&word, text, length);
	return hash_number(so_far, word);
}

static size_t find_slot(const struct table *table, uint64_t hash)
{
	size_t slot = hash & (table->capacity - 1);

	while (table->numbers[slot] && table->hashes[slot] != hash)
		slot = (slot + 1) & (table->capacity - 1);
	return slot;
}

static void enlarge(struct table *table)
{
	struct table old = *table;

	table->capacity = old.capacity ? 2 * old.capacity : 64;
	table->hashes = must_calloc(table->capacity, sizeof(uint64_t));
	table->numbers = must_calloc(table->capacity, sizeof(uint32_t));
	for (size_t i = 0; i < old.capacity; i++) {
		if (!old.numbers[i])
			continue;
		size_t slot = find_slot(table, old.hashes[i]);
		table->hashes[slot] = old.hashes[i];
		table->numbers[slot] = old.numbers[i];
	}
	table_free(&old);
}

uint32_t table_get(const struct table *table, uint64_t hash)
{
	return table->capacity ? table->numbers[find_slot(table, hash)] : 0;
}

void table_set(struct table *table, uint64_t hash, uint32_t number)
{
	if (4 * table->count >= 3 * table->capacity)
		enlarge(table);
	size_t slot = find_slot(table, hash);
	table->count += !table->numbers[slot];
	table->hashes[slot] = hash;
	table->numbers[slot] = number;
}

void table_free(struct table *table)
{
	free(table->hashes);
	free(table->numbers);
	*table = (struct table){ 0 };
}

uint32_t names_add(struct names *names, const char *text)
{
	if (!*text)
		return 0;
	uint64_t hash = hash_text(0, text);
	uint32_t number = table_get(&names->table, hash);

	if (number)
		return number;
	if (names->texts.count < NAMES_MAX) {
		strings_add_owned(&names->texts, must_strndup(text, NAME_LENGTH_MAX));
		table_set(&names->table, hash, (uint32_t)names->texts.count);
	} else if (names->texts.count == NAMES_MAX) {
		strings_add(&names->texts, "(others)");
	}
	return (uint32_t)names->texts.count;
}

const char *names_text(const struct names *names, uint32_t number)
{
	return number ? names->texts.items[number - 1] : "";
}

void names_free(struct names *names)
{
	table_free(&names->table);
	strings_free(&names->texts);
}

void *add_numbered(void *array, uint32_t *count, size_t size)
{
	if (!array)
		array = must_calloc(1, size);
	array = must_grow(array, ++*count, size);
	memset((char *)array + *count * size, 0, size);
	return array;
}
