#include "common/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>

#include "common/memory.h"

#define FIRST_SIZE 64
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

struct numbered {
	struct entry entry;
	uint32_t number;
};

static uint64_t secrets[2];

/* Before there are threads or a sandbox. The kernel's own bytes serve where getrandom() is refused. */
__attribute__((constructor)) static void choose_secrets(void)
{
	if (getrandom(secrets, sizeof(secrets), GRND_NONBLOCK) != sizeof(secrets))
		memcpy(secrets, (const void *)getauxval(AT_RANDOM), sizeof(secrets)); // NOLINT(*-int-to-ptr)
}

static uint64_t folded_product(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_number(uint64_t so_far, uint64_t number)
{
	return folded_product(folded_product(so_far ^ secrets[0], number ^ secrets[1]), GOLDEN_RATIO);
}

uint64_t hash_bytes(uint64_t so_far, const void *bytes, size_t length)
{
	const char *next = bytes;
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		so_far = hash_number(so_far, word);
	}
	/* The length tells trailing zeros from none. */
	for (word = length; length > 0; length--)
		word = word << 8 | (uint8_t)*next++;
	return hash_number(so_far, word);
}

uint64_t hash_text(uint64_t so_far, const char *text)
{
	return hash_bytes(so_far, text, strlen(text));
}

static struct entry **bucket_of(const struct table *table, uint64_t key)
{
	return &table->buckets[hash_number(0, key) & (table->size - 1)];
}

static void link_in(struct table *table, struct entry *entry)
{
	struct entry **bucket = bucket_of(table, entry->key);

	entry->next = *bucket;
	*bucket = entry;
}

static void grow(struct table *table)
{
	struct table grown = { .size = table->size ? 2 * table->size : FIRST_SIZE, .count = table->count };

	grown.buckets = must_calloc(grown.size, sizeof(void *));
	FOR_EACH_ENTRY(entry, table)
		link_in(&grown, entry);
	free(table->buckets);
	*table = grown;
}

void table_add(struct table *table, struct entry *entry)
{
	if (table->count == table->size)
		grow(table);
	link_in(table, entry);
	table->count++;
}

void *table_find(const struct table *table, uint64_t key)
{
	struct entry *entry = table->count > 0 ? *bucket_of(table, key) : NULL;

	while (entry && entry->key != key)
		entry = entry->next;
	return entry;
}

void *table_any(struct table *table)
{
	if (table->count == 0)
		return NULL;
	while (!table->buckets[table->sweep])
		table->sweep = (table->sweep + 1) & (table->size - 1);
	return table->buckets[table->sweep];
}

void table_remove(struct table *table, struct entry *entry)
{
	if (table->count == 0)
		return;
	for (struct entry **link = bucket_of(table, entry->key); *link; link = &(*link)->next) {
		if (*link == entry) {
			*link = entry->next;
			table->count--;
			return;
		}
	}
}

struct entry *table_next(const struct table *table, const struct entry *previous)
{
	if (table->count == 0)
		return NULL;
	if (previous && previous->next)
		return previous->next;

	struct entry **bucket = previous ? bucket_of(table, previous->key) + 1 : table->buckets;
	for (; bucket < table->buckets + table->size; bucket++)
		if (*bucket)
			return *bucket;
	return NULL;
}

void table_free(struct table *table)
{
	FOR_EACH_ENTRY(entry, table)
		free(entry);
	free(table->buckets);
	*table = (struct table){ 0 };
}

void *table_add_new(struct table *table, uint64_t key, size_t size)
{
	struct entry *entry = must_calloc(1, size);

	entry->key = key;
	table_add(table, entry);
	return entry;
}

void table_delete(struct table *table, void *owner)
{
	table_remove(table, owner);
	free(owner);
}

uint32_t table_get(const struct table *table, uint64_t key)
{
	const struct numbered *found = table_find(table, key);

	return found ? found->number : 0;
}

void table_set(struct table *table, uint64_t key, uint32_t number)
{
	struct numbered *found = table_find(table, key) ?: table_add_new(table, key, sizeof(*found));

	found->number = number;
}
