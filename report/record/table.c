#include "report/record/table.h"

#include <stdlib.h>
#include <string.h>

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
		strings_add(&names->texts, NAMES_OTHERS);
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
