#include "common/json_view.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define REPLACEMENT_CHARACTER 0xfffd

static bool is_space(char byte)
{
	return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static bool is_separator(char byte)
{
	return is_space(byte) || byte == ',' || byte == ':';
}

/* Each skip_*() starts at a value's first byte and returns what follows its last, or `end`. */
static const char *skip_string(const char *at, const char *end)
{
	for (at++; (at = memchr(at, '"', (size_t)(end - at))); at++) {
		const char *escapes = at;

		while (escapes[-1] == '\\')
			escapes--;
		if ((at - escapes) % 2 == 0)
			return at + 1;
	}
	return end;
}

static const char *skip_container(const char *at, const char *end)
{
	for (size_t depth = 0; at < end;) {
		if (*at == '"') {
			at = skip_string(at, end);
			continue;
		}
		char byte = *at++;
		if (byte == '{' || byte == '[')
			depth++;
		else if ((byte == '}' || byte == ']') && --depth == 0)
			break;
	}
	return at;
}

static const char *skip_value(const char *at, const char *end)
{
	if (*at == '"')
		return skip_string(at, end);
	if (*at == '{' || *at == '[')
		return skip_container(at, end);
	while (at < end && !is_separator(*at) && *at != '}' && *at != ']')
		at++;
	return at;
}

struct view view_at(const char *at, const char *end)
{
	while (at < end && is_separator(*at))
		at++;
	return (struct view){ at, at < end ? (size_t)(skip_value(at, end) - at) : 0 };
}

struct view view_of(const char *bytes, size_t length)
{
	for (; length > 0 && is_space(*bytes); length--)
		bytes++;
	while (length > 0 && is_space(bytes[length - 1]))
		length--;
	return (struct view){ bytes, length };
}

bool view_is_object(struct view view)
{
	return view.length > 0 && view.bytes[0] == '{';
}

bool view_is_array(struct view view)
{
	return view.length > 0 && view.bytes[0] == '[';
}

bool view_is_string(struct view view)
{
	return view.length > 0 && view.bytes[0] == '"';
}

static bool is_written(struct view view, const char *text)
{
	return view.length == strlen(text) && memcmp(view.bytes, text, view.length) == 0;
}

bool view_is_true(struct view view)
{
	return is_written(view, "true");
}

bool view_next(struct view container, struct view_entry *entry)
{
	if (!view_is_object(container) && !view_is_array(container))
		return false;
	const char *end = container.bytes + container.length;
	const char *at = entry->value.bytes ? entry->value.bytes + entry->value.length : container.bytes + 1;

	if (view_is_object(container)) {
		entry->key = view_at(at, end);
		if (!view_is_string(entry->key))
			return false;
		at = entry->key.bytes + entry->key.length;
	}
	entry->value = view_at(at, end);
	return entry->value.length > 0;
}

bool view_is_closed(struct view object)
{
	struct view_entry entry = { 0 };

	if (!view_is_object(object))
		return false;
	const char *end = object.bytes + object.length, *at = object.bytes + 1;
	while (view_next(object, &entry))
		at = entry.value.bytes + entry.value.length;
	return is_written(view_of(at, (size_t)(end - at)), "}");
}

static bool has_content(struct view string, const char *text, size_t length)
{
	return string.length == length + 2 && view_is_string(string) &&
	       memcmp(string.bytes + 1, text, length) == 0;
}

static struct view member(struct view object, const char *name, size_t length)
{
	for (struct view_entry entry = { 0 }; view_is_object(object) && view_next(object, &entry);)
		if (has_content(entry.key, name, length))
			return is_written(entry.value, "null") ? (struct view){ 0 } : entry.value;
	return (struct view){ 0 };
}

struct view view_get(struct view object, const char *path)
{
	for (;;) {
		const char *dot = strchrnul(path, '.');

		object = member(object, path, (size_t)(dot - path));
		if (!*dot)
			return object;
		path = dot + 1;
	}
}

struct view view_first(struct view array)
{
	struct view_entry entry = { 0 };

	return view_is_array(array) && view_next(array, &entry) ? entry.value : (struct view){ 0 };
}

struct view view_either(struct view first, struct view second)
{
	return first.length > 0 ? first : second;
}

bool view_is(struct view string, const char *text)
{
	return has_content(string, text, strlen(text));
}

bool view_starts_with(struct view string, const char *prefix)
{
	size_t length = strlen(prefix);

	return view_is_string(string) && string.length >= length + 2 &&
	       memcmp(string.bytes + 1, prefix, length) == 0;
}

bool view_ends_with(struct view string, const char *suffix)
{
	size_t length = strlen(suffix);

	return view_is_string(string) && string.length >= length + 2 &&
	       memcmp(string.bytes + string.length - 1 - length, suffix, length) == 0;
}

int64_t view_count(struct view number)
{
	int64_t count = 0;

	if (number.length == 0 || number.length > 15)
		return -1;
	for (size_t i = 0; i < number.length; i++) {
		if (!isdigit((uint8_t)number.bytes[i]))
			return -1;
		count = count * 10 + (number.bytes[i] - '0');
	}
	return count;
}

static void append_what_fits(struct buffer *out, const char *bytes, size_t length)
{
	size_t room = out->limit - out->length;

	buffer_append(out, bytes, MIN(length, room));
	out->overflowed |= length > room;
}

static size_t encode(uint32_t code, char out[4])
{
	static const uint8_t leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t width = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

	for (size_t i = width - 1; i > 0; i--, code >>= 6)
		out[i] = (char)(0x80 | (code & 0x3f));
	out[0] = (char)(leads[width] | code);
	return width;
}

/* Takes \uXXXX, if that is what stands at *at. */
static bool take_unit(const char **at, const char *end, uint32_t *unit)
{
	char digits[5] = { 0 };

	if (end - *at < 6 || memcmp(*at, "\\u", 2) != 0)
		return false;
	memcpy(digits, *at + 2, 4);
	if (strspn(digits, "0123456789abcdefABCDEF") != 4)
		return false;
	*unit = (uint32_t)strtoul(digits, NULL, 16);
	*at += 6;
	return true;
}

size_t json_take_escape(const char **at, const char *end, char out[4])
{
	static const char spelled[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
	uint32_t code, low;

	if (take_unit(at, end, &code)) {
		const char *after = *at;

		if (code >> 10 == 0xd800 >> 10 && take_unit(&after, end, &low) && low >> 10 == 0xdc00 >> 10) {
			code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
			*at = after;
		}
		return encode(code >> 11 == 0xd800 >> 11 ? REPLACEMENT_CHARACTER : code, out);
	}
	const char *found = end - *at < 2 ? NULL : memchr(spelled, (*at)[1], sizeof(spelled) - 1);
	*at += found ? 2 : 1;
	return found ? encode((uint8_t)meant[found - spelled], out) : 0;
}

void view_append_text(struct view view, struct buffer *out)
{
	if (view.length == 0)
		return;
	if (!view_is_string(view)) {
		append_what_fits(out, view.bytes, view.length);
		return;
	}
	const char *at = view.bytes + 1, *end = view.bytes + view.length;
	if (end > at && end[-1] == '"')
		end--;
	while (at < end && !out->overflowed) {
		char character[4];

		if (*at == '\\') {
			buffer_append(out, character, json_take_escape(&at, end, character));
			continue;
		}
		const char *plain_end = memchr(at, '\\', (size_t)(end - at)) ?: end;
		append_what_fits(out, at, (size_t)(plain_end - at));
		at = plain_end;
	}
}
