#include "common/table.h"

#include <stdlib.h>

#include "common/memory.h"

#define FIRST_SIZE 64

static struct entry **bucket_of(const struct table *table, uint64_t key)
{
	return &table->buckets[(key * 0x9e3779b97f4a7c15 >> 32) & (table->size - 1)];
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

struct entry *table_find(const struct table *table, uint64_t key)
{
	struct entry *entry = table->count > 0 ? *bucket_of(table, key) : NULL;

	while (entry && entry->key != key)
		entry = entry->next;
	return entry;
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
