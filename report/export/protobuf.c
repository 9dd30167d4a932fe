#include "report/export/protobuf.h"

#include <string.h>

#include "common/text.h"

#define VARINT_SIZE_MAX 10

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

static size_t encode_varint(uint8_t bytes[VARINT_SIZE_MAX], uint64_t value)
{
	size_t length = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[length++] = (uint8_t)(value | 0x80);
	bytes[length++] = (uint8_t)value;
	return length;
}

static void put_varint(struct buffer *out, uint64_t value)
{
	uint8_t bytes[VARINT_SIZE_MAX];

	buffer_append(out, bytes, encode_varint(bytes, value));
}

void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_VARINT);
	put_varint(out, value);
}

void protobuf_put_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_FIXED64);
	for (int shift = 0; shift < 64; shift += 8)
		buffer_append_char(out, (char)(value >> shift));
}

size_t protobuf_open(struct buffer *out, unsigned field)
{
	put_varint(out, field << 3 | WIRE_BYTES);
	return out->length;
}

void protobuf_close(struct buffer *out, size_t opened)
{
	uint8_t prefix[VARINT_SIZE_MAX];
	size_t length = out->length - opened, width = encode_varint(prefix, length);

	if (!buffer_append(out, prefix, width))
		return;
	memmove(out->data + opened + width, out->data + opened, length);
	memcpy(out->data + opened, prefix, width);
}

void protobuf_put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t length)
{
	protobuf_open(out, field);
	put_varint(out, length);
	buffer_append(out, bytes, length);
}

void protobuf_put_string(struct buffer *out, unsigned field, const char *text, size_t limit)
{
	size_t opened = protobuf_open(out, field);

	for (size_t left = strlen(text); left > 0 && limit > 0; limit--) {
		uint32_t code;
		size_t width = utf8_decode(text, left, &code);

		buffer_append(out, width ? text : "\xef\xbf\xbd", width ?: 3);
		text += width ?: 1;
		left -= width ?: 1;
	}
	protobuf_close(out, opened);
}

static uint64_t take_varint(struct cursor *cursor)
{
	uint64_t value = 0, byte = 0x80;

	for (int shift = 0; shift < 64 && byte & 0x80; shift += 7) {
		byte = cursor_big_endian(cursor, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

struct cursor protobuf_find(struct cursor message, unsigned field, uint64_t *number)
{
	while (message.left > 0) {
		uint64_t tag = take_varint(&message), type = tag & 7;
		uint64_t value = type == WIRE_FIXED64 ? 8 : type == WIRE_FIXED32 ? 4 : take_varint(&message);
		struct cursor contents = cursor_slice(&message, type == WIRE_VARINT ? 0 : value);

		if (tag >> 3 != field || message.overrun)
			continue;
		if (number && type == WIRE_VARINT)
			*number = value;
		return contents;
	}
	return CURSOR_OVER("", 0);
}
