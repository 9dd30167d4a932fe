#include "common/json.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"

static bool is_printable_ascii(char byte)
{
	return byte >= 0x20 && (uint8_t)byte < 0x7f;
}

/* Returns how many bytes it took. */
static size_t append_special(struct buffer *out, const char *bytes, size_t length)
{
	uint32_t code = 0;
	size_t width = utf8_decode(bytes, length, &code);

	if (width == 0)
		buffer_append_text(out, "\\ufffd");
	else if (code == '\n')
		buffer_append_text(out, "\\n");
	else if (unicode_is_deceptive(code))
		buffer_printf(out, "\\u%04x", code);
	else
		buffer_append(out, bytes, width);
	return width ? width : 1;
}

/* Most strings are short, or are JSON themselves, so a call for each stretch between quotes would dominate.
 */
static void append_quoted(struct buffer *out, const char *bytes, size_t length)
{
	enum {
		STRETCH_MAX = 256
	};
	char block[2 * STRETCH_MAX + 2], *next = block;

	*next++ = '"';
	for (size_t at = 0;; next = block) {
		for (size_t end = MIN(length, at + STRETCH_MAX); at < end && is_printable_ascii(bytes[at]);
		     at++) {
			if (bytes[at] == '"' || bytes[at] == '\\')
				*next++ = '\\';
			*next++ = bytes[at];
		}
		if (at == length)
			break;
		buffer_append(out, block, (size_t)(next - block));
		if (!is_printable_ascii(bytes[at]))
			at += append_special(out, bytes + at, length - at);
	}
	*next++ = '"';
	buffer_append(out, block, (size_t)(next - block));
}

static void begin_value(struct json_writer *json, const char *key)
{
	struct buffer *out = &json->out;

	if (out->length > 0 && out->data[out->length - 1] != '{' && out->data[out->length - 1] != '[')
		buffer_append_char(out, ',');
	if (key) {
		append_quoted(out, key, strlen(key));
		buffer_append_char(out, ':');
	}
}

static void put_literal(struct json_writer *json, const char *key, const char *literal)
{
	begin_value(json, key);
	buffer_append_text(&json->out, literal);
}

void json_open_object(struct json_writer *json, const char *key)
{
	put_literal(json, key, "{");
}

void json_close_object(struct json_writer *json)
{
	buffer_append_char(&json->out, '}');
}

void json_open_array(struct json_writer *json, const char *key)
{
	put_literal(json, key, "[");
}

void json_close_array(struct json_writer *json)
{
	buffer_append_char(&json->out, ']');
}

void json_put_bytes(struct json_writer *json, const char *key, const char *bytes, size_t length)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(json->out.limit);

	begin_value(json, key);
	if (json->redactor && redact(json->redactor, bytes, length, &redacted) > 0) {
		append_quoted(&json->out, redacted.data, redacted.length);
		json->out.overflowed |= redacted.overflowed;
	} else {
		append_quoted(&json->out, bytes, length);
	}
}

void json_put_string(struct json_writer *json, const char *key, const char *value)
{
	if (value)
		json_put_bytes(json, key, value, strlen(value));
	else
		put_literal(json, key, "null");
}

void json_put_strings(struct json_writer *json, const char *key, char *const *values)
{
	json_open_array(json, key);
	for (; values && *values; values++)
		json_put_string(json, NULL, *values);
	json_close_array(json);
}

void json_put_int(struct json_writer *json, const char *key, int64_t value)
{
	begin_value(json, key);
	if (value < 0)
		buffer_append_char(&json->out, '-');
	buffer_append_decimal(&json->out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
	put_literal(json, key, value ? "true" : "false");
}

int json_print(struct json_writer *json, int fd)
{
	if (!buffer_append_char(&json->out, '\n'))
		return -EMSGSIZE;
	return write_all(fd, json->out.data, json->out.length);
}

void json_writer_free(struct json_writer *json)
{
	buffer_free(&json->out);
}
