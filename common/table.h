/* The hash table. Its hash is keyed anew in each process, since the agent often chooses the keys: it can
 * neither crowd a bucket, nor make one text pass for another. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* To make a key of several parts, pass each result on as `so_far`, starting from 0. */
uint64_t hash_number(uint64_t so_far, uint64_t number);
uint64_t hash_bytes(uint64_t so_far, const void *bytes, size_t length);
uint64_t hash_text(uint64_t so_far, const char *text);

/* A member of the struct that it stands for. */
struct entry {
	uint64_t key;
	struct entry *next;
};

struct table {
	struct entry **buckets;
	size_t size;
	size_t count;
	/* The bucket at which table_any() goes on looking. */
	size_t sweep;
};

#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

void table_add(struct table *table, struct entry *entry);
/* Returns the entry, or NULL. Where that is its owner's first member, it is the owner too. */
void *table_find(const struct table *table, uint64_t key);
/* Some entry, or NULL if there is none. */
void *table_any(struct table *table);
/* Does nothing if the entry is not in the table. */
void table_remove(struct table *table, struct entry *entry);
/* The entry after `previous`, or the first if that is NULL. The order differs from process to process. */
struct entry *table_next(const struct table *table, const struct entry *previous);
/* Calls free() on the entries that are left. */
void table_free(struct table *table);

/* Allocates and adds a zeroed struct of `size` bytes, whose first member is its entry. */
__attribute__((returns_nonnull)) void *table_add_new(struct table *table, uint64_t key, size_t size);
/* Removes and frees such a struct. */
void table_delete(struct table *table, void *owner);

/* For a table that only maps keys to numbers. A key that was never set gives 0. */
uint32_t table_get(const struct table *table, uint64_t key);
void table_set(struct table *table, uint64_t key, uint32_t number);

/* The body may remove the entry that it is given. */
#define FOR_EACH_ENTRY(variable, table)                                                                      \
	for (struct entry * variable##_next, *(variable) = table_next(table, NULL);                          \
	     (variable) && (variable##_next = table_next(table, variable), 1); (variable) = variable##_next)
