/* Numbering things. Throughout report/, things are numbered from 1, and 0 means none. */
#pragma once

#include "common/memory.h"
#include "common/table.h"

#define NAME_LENGTH_MAX 300
#define NAMES_MAX 50000

#define NAMES_OTHERS "(others)"

/* Numbers distinct strings. Past NAMES_MAX, all new ones share the name NAMES_OTHERS. */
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
