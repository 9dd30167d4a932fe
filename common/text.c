#include "common/text.h"

#include <ctype.h>
#include <string.h>

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && text_equals(text + length - suffix_length, suffix);
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
		text[end - 1] = '\0';
	return text;
}

uint64_t text_hash(const void *bytes, size_t length)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return hash;
}

size_t utf8_decode(const char *bytes, size_t length, uint32_t *code)
{
	static const uint32_t smallest_of_width[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (length == 0)
		return 0;
	uint8_t lead = (uint8_t)bytes[0];
	if (lead < 0x80) {
		*code = lead;
		return 1;
	}
	size_t width = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	if (lead < 0xc2 || lead > 0xf4 || width > length)
		return 0;
	uint32_t value = lead & (0x7fU >> width);
	for (size_t i = 1; i < width; i++) {
		if (((uint8_t)bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | ((uint8_t)bytes[i] & 0x3fU);
	}
	if (value < smallest_of_width[width] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code = value;
	return width;
}

bool unicode_is_deceptive(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200b ||
	       code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfeff;
}

void text_append_visible(struct buffer *out, const char *bytes, size_t length)
{
	for (size_t at = 0; at < length;) {
		uint32_t code = 0;
		size_t width = utf8_decode(bytes + at, length - at, &code);

		if (width > 0 && !unicode_is_deceptive(code))
			buffer_append(out, bytes + at, width);
		else if (width > 1)
			buffer_printf(out, "\\u%04x", code);
		else
			buffer_printf(out, "\\x%02x", (uint8_t)bytes[at]);
		at += width ? width : 1;
	}
}
