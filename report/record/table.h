/* Finding things by key. Throughout report/, things are numbered from 1, and 0 means none. */
#pragma once

#include "common/memory.h"

#include <stdint.h>

/* Keyed anew in each process, since the agent chooses the text: it can neither crowd a table, nor
 * make one refusal pass for a repeat of another. Chain calls to hash several parts. */
uint64_t hash_text(uint64_t so_far, const char *text);
uint64_t hash_number(uint64_t so_far, uint64_t number);

/* From a hash to a number. */
struct table {
	uint64_t *hashes;
	uint32_t *numbers;
	size_t capacity;
	size_t count;
};

uint32_t table_get(const struct table *table, uint64_t hash);
/* `number` is not 0. */
void table_set(struct table *table, uint64_t hash, uint32_t number);
void table_free(struct table *table);

#define NAME_LENGTH_MAX 300
#define NAMES_MAX 50000

/* Numbers distinct strings. Past NAMES_MAX, all new ones share the name "(others)". */
struct names {
	struct table table;
	struct strings texts;
};

/* 0 for "". */
uint32_t names_add(struct names *names, const char *text);
const char *names_text(const struct names *names, uint32_t number);
void names_free(struct names *names);

/* Adds a zeroed item to an array whose items are numbered from 1, and gives its number. */
#define ADD_NUMBERED(array, count) ((array) = add_numbered(array, &(count), sizeof(*(array))), (count))
__attribute__((returns_nonnull)) void *add_numbered(void *array, uint32_t *count, size_t size);

/* For qsort(): negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
