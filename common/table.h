/* A hash table of entries that are members of their owners. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct entry {
	uint64_t key;
	struct entry *next;
};

struct table {
	struct entry **buckets;
	size_t size;
	size_t count;
};

#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

void table_add(struct table *table, struct entry *entry);
struct entry *table_find(const struct table *table, uint64_t key);
/* Does nothing if the entry is not in the table. */
void table_remove(struct table *table, struct entry *entry);
/* The entry after `previous`, or the first if that is NULL. */
struct entry *table_next(const struct table *table, const struct entry *previous);
/* Calls free() on the entries that are left. */
void table_free(struct table *table);

/* The body may remove the entry that it is given. */
#define FOR_EACH_ENTRY(variable, table)                                                                      \
	for (struct entry * variable##_next, *(variable) = table_next(table, NULL);                          \
	     (variable) && (variable##_next = table_next(table, variable), 1); (variable) = variable##_next)
