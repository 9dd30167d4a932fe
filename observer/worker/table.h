/* Entries found by a number. It is a balanced tree, since the agent has a say in the numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* An entry is any struct whose first member is its uint64_t key. */
struct table {
	void *root;
	size_t count;
};

void *table_find(const struct table *table, uint64_t key);
/* Adds a zeroed entry of `size` bytes. The key must be new. */
void *table_add(struct table *table, uint64_t key, size_t size);
/* Frees the entry. */
void table_remove(struct table *table, void *entry);
/* Some entry, or NULL if there is none. */
void *table_any(const struct table *table);
