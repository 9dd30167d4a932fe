#include "common/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

char *buffer_reserve(struct buffer *buffer, size_t length)
{
	if (buffer->overflowed || length > buffer->limit - buffer->length) {
		buffer->overflowed = true;
		return NULL;
	}
	size_t needed = buffer->length + length + 1;
	if (!buffer->data || needed > buffer->capacity) {
		size_t doubled = buffer->capacity ? 2 * buffer->capacity : 256;
		if (doubled > buffer->limit)
			doubled = buffer->limit + 1;
		buffer->capacity = needed > doubled ? needed : doubled;
		buffer->data = must_resize(buffer->data, buffer->capacity, 1);
		buffer->data[buffer->length] = '\0';
	}
	return buffer->data + buffer->length;
}

/* Apart from buffer_commit(), which position-independent code may not inline. */
static void advance(struct buffer *buffer, size_t length)
{
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_commit(struct buffer *buffer, size_t length)
{
	advance(buffer, length);
}

/* The usual case, which is worth sparing a call: events are written a few bytes at a time. */
static bool has_room(const struct buffer *buffer, size_t length)
{
	return !buffer->overflowed && length < buffer->capacity - buffer->length &&
	       length <= buffer->limit - buffer->length;
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	char *room =
	        has_room(buffer, length) ? buffer->data + buffer->length : buffer_reserve(buffer, length);

	if (!room)
		return false;
	if (length > 0)
		memcpy(room, bytes, length);
	advance(buffer, length);
	return true;
}

bool buffer_append_char(struct buffer *buffer, char byte)
{
	if (!has_room(buffer, 1))
		return buffer_append(buffer, &byte, 1);
	buffer->data[buffer->length] = byte;
	advance(buffer, 1);
	return true;
}

bool buffer_append_text(struct buffer *buffer, const char *text)
{
	return buffer_append(buffer, text, strlen(text));
}

bool buffer_append_decimal(struct buffer *buffer, uint64_t number)
{
	char digits[20];
	size_t count = 0;

	for (; number > 0 || count == 0; number /= 10)
		digits[sizeof(digits) - ++count] = (char)('0' + number % 10);
	return buffer_append(buffer, digits + sizeof(digits) - count, count);
}

bool buffer_printf(struct buffer *buffer, const char *format, ...)
{
	char small[256];
	va_list args;

	va_start(args, format);
	int needed = vsnprintf(small, sizeof(small), format, args);
	va_end(args);
	if (needed < 0) {
		buffer->overflowed = true;
		return false;
	}
	size_t length = (size_t)needed;
	if (length < sizeof(small))
		return buffer_append(buffer, small, length);

	char *room = buffer_reserve(buffer, length);
	if (!room)
		return false;
	va_start(args, format);
	vsnprintf(room, length + 1, format, args);
	va_end(args);
	advance(buffer, length);
	return true;
}

void buffer_consume(struct buffer *buffer, size_t length)
{
	if (length > buffer->length)
		length = buffer->length;
	if (length == 0)
		return;
	buffer->length -= length;
	memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
	buffer->overflowed = false;
	if (length < buffer->length) {
		buffer->length = length;
		buffer->data[length] = '\0';
	}
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = BUFFER_UP_TO(buffer->limit);
}

const uint8_t *cursor_bytes(struct cursor *cursor, size_t length)
{
	if (cursor->overrun || length > cursor->left) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	const uint8_t *bytes = cursor->next;
	if (length > 0)
		cursor->next += length;
	cursor->left -= length;
	return bytes;
}

uint64_t cursor_big_endian(struct cursor *cursor, size_t width)
{
	const uint8_t *bytes = cursor_bytes(cursor, width);
	uint64_t value = 0;

	for (size_t i = 0; bytes && i < width; i++)
		value = value << 8 | bytes[i];
	return value;
}

uint64_t cursor_little_endian(struct cursor *cursor, size_t width)
{
	const uint8_t *bytes = cursor_bytes(cursor, width);
	uint64_t value = 0;

	for (size_t i = width; bytes && i > 0; i--)
		value = value << 8 | bytes[i - 1];
	return value;
}

struct cursor cursor_slice(struct cursor *cursor, size_t length)
{
	const uint8_t *bytes = cursor_bytes(cursor, length);

	return cursor->overrun ? (struct cursor){ .overrun = true } : CURSOR_OVER(bytes, length);
}

const char *cursor_text(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;
	const char *text = (const char *)cursor_bytes(cursor, length + 1);

	return text ? text : "";
}
