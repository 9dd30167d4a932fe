/* The two checked types under every writer and parser.
 *
 * Both fail stickily: after one step goes out of bounds, later steps do nothing, and the caller
 * checks one flag at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Grows up to `limit` bytes. Once it has any data, a NUL follows it. */
struct buffer {
	char *data;
	size_t length;
	size_t capacity;
	size_t limit;
	bool overflowed;
};

#define BUFFER_UP_TO(bytes) ((struct buffer){ .limit = (bytes) })

/* An append is whole or does nothing. */
bool buffer_append(struct buffer *buffer, const void *bytes, size_t length);
bool buffer_append_char(struct buffer *buffer, char byte);
bool buffer_append_text(struct buffer *buffer, const char *text);
/* Several times faster than printf. */
bool buffer_append_decimal(struct buffer *buffer, uint64_t number);
__attribute__((format(printf, 2, 3))) bool buffer_printf(struct buffer *buffer, const char *format, ...);
/* Returns room for `length` bytes at the end, or NULL. Follow it with buffer_commit(). */
char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);
/* Drops bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t length);
/* Keeps the first `length` bytes, and forgets an overflow. */
void buffer_truncate(struct buffer *buffer, size_t length);
/* The contents as a string; never NULL. */
const char *buffer_text(const struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* Reads untrusted bytes. Past the end, numbers are 0 and pointers NULL. */
struct cursor {
	const uint8_t *next;
	size_t left;
	bool overrun;
};

#define CURSOR_OVER(bytes, length) ((struct cursor){ .next = (const uint8_t *)(bytes), .left = (length) })

const uint8_t *cursor_bytes(struct cursor *cursor, size_t length);
/* An unsigned number of 1 to 8 bytes. */
uint64_t cursor_big_endian(struct cursor *cursor, size_t width);
uint64_t cursor_little_endian(struct cursor *cursor, size_t width);
/* Up to and including a NUL. Gives "" if there is none. */
const char *cursor_text(struct cursor *cursor);
/* Takes the next `length` bytes as a cursor of their own. */
struct cursor cursor_slice(struct cursor *cursor, size_t length);
