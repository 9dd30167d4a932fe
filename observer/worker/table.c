#include "observer/worker/table.h"

#include <search.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/memory.h"

static int compare_keys(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

void *table_find(const struct table *table, uint64_t key)
{
	void **node = tfind(&key, &table->root, compare_keys);

	return node ? *node : NULL;
}

void *table_add(struct table *table, uint64_t key, size_t size)
{
	uint64_t *entry = must_calloc(1, size);

	*entry = key;
	if (!tsearch(entry, &table->root, compare_keys))
		exit(EXIT_OWN_FAILURE);
	table->count++;
	return entry;
}

void table_remove(struct table *table, void *entry)
{
	tdelete(entry, &table->root, compare_keys);
	table->count--;
	free(entry);
}

void *table_any(const struct table *table)
{
	return table->root ? *(void **)table->root : NULL;
}
