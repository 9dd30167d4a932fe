/* Allocation that cannot fail: without memory the program says so and exits with 125.
 * Sizes that the agent controls must be bounded before they get here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

__attribute__((returns_nonnull)) void *must_calloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *must_resize(void *array, size_t count, size_t size);
__attribute__((returns_nonnull)) char *must_strdup(const char *text);
__attribute__((returns_nonnull)) char *must_strndup(const char *text, size_t length);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *must_format(const char *format, ...);
/* `parts` ends with NULL. Several times as fast as must_format(). */
char *must_join(const char *const *parts);

/* Returns `array`, which holds `count` items, with room for one more. It doubles at each power of
 * two, so the caller keeps no capacity; the array must only ever be grown through this function. */
__attribute__((returns_nonnull)) void *must_grow(void *array, size_t count, size_t size);

/* A list that owns its strings. Once it has any, `items` ends with NULL, as execve() wants. */
struct strings {
	char **items;
	size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_add_owned(struct strings *list, char *text);
__attribute__((pure)) bool strings_contain(const struct strings *list, const char *text);
void strings_free(struct strings *list);
