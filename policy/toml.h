/* Finds one value in a TOML text, such as Codex's settings. Pure. */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"

/* The value of a key, as it is written; a new string, or NULL. `path` has the key's parts and ends with NULL.
 * It does not look inside inline tables, and stops at what is not TOML. */
char *toml_find(const char *text, const char *const *path);
/* Adds the strings in such a value, with any escapes as they are written, until the list has `most`. */
void toml_list_strings(const char *value, size_t most, struct strings *list);
/* Appends the text, escaped for the inside of a string in three double quotes. */
void toml_append_escaped(struct buffer *out, const char *text, size_t length);
/* The same for the content of a string as toml_find() gives it. Any other value counts as plain text. */
void toml_append_content(struct buffer *out, const char *value);
