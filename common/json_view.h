/* Reads JSON where it lies.
 *
 * An agent sends its whole conversation again with each request, and only the end is wanted. A view skips
 * the rest without allocating, and takes what a validating parser refuses and agents do send: half a
 * surrogate pair, or a text that stops short. To refuse what is not JSON, use json_document.h. */
#pragma once

#include "common/buffer.h"

/* One value's text. An empty view is a value that is not there; every function takes one. */
struct view {
	const char *bytes;
	size_t length;
};

/* A member of an object, or an item of an array. Start from a zeroed one. */
struct view_entry {
	struct view key;
	struct view value;
};

struct view view_of(const char *bytes, size_t length);
/* The next value or key at `at`. Empty at the end of a container. */
struct view view_at(const char *at, const char *end);
bool view_next(struct view container, struct view_entry *entry);
/* Follows keys with dots between them, as in "usage.input_tokens". Null counts as not there. */
struct view view_get(struct view object, const char *path);
struct view view_first(struct view array);
/* `first` if it is there, or else `second`. */
struct view view_either(struct view first, struct view second);

bool view_is_object(struct view view);
bool view_is_array(struct view view);
bool view_is_string(struct view view);
/* Whether an object has its closing brace, at its very end. */
bool view_is_closed(struct view object);
bool view_is_true(struct view view);
/* These compare a string as it is written, escapes and all. */
bool view_is(struct view string, const char *text);
bool view_starts_with(struct view string, const char *prefix);
bool view_ends_with(struct view string, const char *suffix);
/* A whole number of up to 15 digits, or -1. */
int64_t view_count(struct view number);
/* Appends a string's content, or any other value as it is written, as far as the buffer's limit allows. */
void view_append_text(struct view view, struct buffer *out);

/* Takes the escape at *at, and returns how many bytes of UTF-8 it stands for. Half a surrogate pair gives
 * U+FFFD. Of an escape that JSON lacks it takes only the backslash, and returns 0. */
size_t json_take_escape(const char **at, const char *end, char out[4]);
