/* Strings, and showing untrusted bytes as text. */
#pragma once

#include <string.h>

#include "common/buffer.h"

/* These two are inline, since a launch compares thousands of short strings that differ early. */
static inline bool text_equals(const char *a, const char *b)
{
	return a[0] == b[0] && strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *text_after(const char *text, const char *prefix)
{
	if (*prefix && (text[0] != prefix[0] || (prefix[1] && text[1] != prefix[1])))
		return NULL;
	size_t length = strlen(prefix);
	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* FNV-1a: for tables and file names, not against an adversary. */
uint64_t text_hash(const void *bytes, size_t length);

/* The length of the valid UTF-8 character at `bytes`, stored in *code; 0 if there is none. */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *code);
/* Controls, and the characters that reorder or hide the text around them. */
bool unicode_is_deceptive(uint32_t code);
/* Appends the bytes, with invalid and deceptive ones written as \xNN or \uNNNN. Safe for a terminal. */
void text_append_visible(struct buffer *out, const char *bytes, size_t length);
