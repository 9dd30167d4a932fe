#include "decode/aws_frames.h"

#include <resolv.h>
#include <string.h>
#include <zlib.h>

#include "common/cleanup.h"
#include "common/json_view.h"
#include "common/memory.h"
#include "common/text.h"

/* A frame: its length, that of its headers, a checksum; the headers; the payload; a checksum. */
#define PRELUDE_BYTES 12
#define CHECKSUM_BYTES 4
#define NAME_BYTES_MAX 64

enum {
	HEADER_BYTES = 6,
	HEADER_STRING = 7,
};

static bool ends_with_checksum(const char *bytes, size_t length)
{
	struct cursor sum = CURSOR_OVER(bytes + length - CHECKSUM_BYTES, CHECKSUM_BYTES);

	return crc32_z(0, (const uint8_t *)bytes, length - CHECKSUM_BYTES) ==
	       cursor_big_endian(&sum, CHECKSUM_BYTES);
}

enum likeness aws_frames_likeness(const char *bytes, size_t length)
{
	if (length < PRELUDE_BYTES)
		return LIKENESS_MAYBE;
	return ends_with_checksum(bytes, PRELUDE_BYTES) ? LIKENESS_YES : LIKENESS_NO;
}

static bool holds(struct cursor bytes, const char *text)
{
	return bytes.left == strlen(text) && memcmp(bytes.next, text, bytes.left) == 0;
}

/* The value of :event-type. An exception has none. */
static void read_event_type(struct cursor headers, char type[NAME_BYTES_MAX])
{
	static const uint8_t fixed_sizes[] = { 0, 0, 1, 2, 4, 8, 0, 0, 8, 16 };

	while (headers.left > 0 && !headers.overrun) {
		struct cursor name = cursor_slice(&headers, cursor_big_endian(&headers, 1));
		size_t kind = cursor_big_endian(&headers, 1);

		if (kind >= COUNT_OF(fixed_sizes))
			return;
		bool is_sized = kind == HEADER_BYTES || kind == HEADER_STRING;
		struct cursor value =
		        cursor_slice(&headers, is_sized ? cursor_big_endian(&headers, 2) : fixed_sizes[kind]);
		if (!headers.overrun && holds(name, ":event-type") && value.left < NAME_BYTES_MAX)
			*(char *)mempcpy(type, value.next, value.left) = '\0';
	}
}

/* In JSON a line break can only be white space. */
static void append_as_one_line(struct buffer *text, const char *bytes, size_t length)
{
	size_t start = text->length;

	buffer_append(text, bytes, length);
	for (size_t i = start; i < text->length; i++)
		if (text->data[i] == '\n' || text->data[i] == '\r')
			text->data[i] = ' ';
}

/* InvokeModel passes on the model's own events, each as {"bytes": BASE64}. */
static bool append_chunk(struct buffer *text, struct view payload)
{
	AUTO(buffer_free) struct buffer encoded = BUFFER_UP_TO(payload.length);

	view_append_text(view_get(payload, "bytes"), &encoded);
	AUTO_FREE char *decoded = must_calloc(encoded.length + 1, 1);
	int length = b64_pton(buffer_text(&encoded), (uint8_t *)decoded, encoded.length + 1);
	if (length > 0)
		append_as_one_line(text, decoded, (size_t)length);
	return length > 0;
}

int64_t aws_frames_take(const char *bytes, size_t length, struct buffer *text)
{
	enum likeness likeness = aws_frames_likeness(bytes, length);
	struct cursor frame = CURSOR_OVER(bytes, length);
	size_t size = cursor_big_endian(&frame, 4), header_size = cursor_big_endian(&frame, 4);
	char type[NAME_BYTES_MAX] = "error";

	if (likeness == LIKENESS_MAYBE)
		return 0;
	if (likeness == LIKENESS_NO || size > MESSAGE_BYTES_MAX ||
	    size < PRELUDE_BYTES + header_size + CHECKSUM_BYTES)
		return -1;
	if (size > length)
		return 0;
	if (!ends_with_checksum(bytes, size))
		return -1;
	read_event_type(CURSOR_OVER(bytes + PRELUDE_BYTES, header_size), type);
	struct view payload = view_of(bytes + PRELUDE_BYTES + header_size,
	                              size - PRELUDE_BYTES - header_size - CHECKSUM_BYTES);

	buffer_append_text(text, "data: ");
	if (!text_equals(type, "chunk")) {
		/* As the AWS SDKs give it: an object with one member, which the event's type names. */
		type[strcspn(type, "\"\\\r\n")] = '\0';
		buffer_printf(text, "{\"%s\":", type);
		append_as_one_line(text, payload.length ? payload.bytes : "{}", payload.length ?: 2);
		buffer_append_char(text, '}');
	} else if (!append_chunk(text, payload)) {
		return -1;
	}
	buffer_append_text(text, "\n\n");
	return (int64_t)size;
}
