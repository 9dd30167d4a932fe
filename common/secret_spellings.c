#include "common/secret_spellings.h"

#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

/* Encoders agree on what they must escape, and differ in what else they do. */
static const struct json_style {
	const char *backslashed;
	const char *numbered;
	bool ascii_only;
} json_styles[] = {
	{ "\"\\", "", false },    /* JavaScript, Rust */
	{ "\"\\", "", true },     /* Python */
	{ "\"\\/", "", true },    /* PHP */
	{ "\"\\", "<>&", false }, /* Go */
};

static const struct url_style {
	const char *kept;
	bool plus_for_space;
	bool lower_case;
} url_styles[] = {
	{ "-._~", false, false },      /* RFC 3986 */
	{ "-._~", false, true },       /* .NET, some versions of curl */
	{ "-._~", true, false },       /* forms in Python and Go */
	{ "-._*", true, false },       /* forms in browsers and node */
	{ "-._~/", false, false },     /* Python's quote() */
	{ "-._~!*'()", false, false }, /* encodeURIComponent() */
};

static char *take_text(struct buffer *buffer)
{
	return buffer->data ? buffer->data : must_strdup("");
}

static char *escape_for_json(const char *text, const struct json_style *style)
{
	static const char controls[] = "\n\r\t\b\f", letters[] = "nrtbf";
	struct buffer out = BUFFER_UP_TO(SIZE_MAX / 2);

	for (size_t left = strlen(text), width; left > 0; text += width, left -= width) {
		uint32_t code = 0;
		const char *control = strchr(controls, *text);

		width = utf8_decode(text, left, &code);
		if (width == 0)
			buffer_append(&out, text, width = 1);
		else if (control)
			buffer_printf(&out, "\\%c", letters[control - controls]);
		else if (strchr(style->backslashed, *text))
			buffer_printf(&out, "\\%c", *text);
		else if (style->ascii_only && code > 0xffff)
			buffer_printf(&out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
		else if (code < 0x20 || strchr(style->numbered, *text) || (style->ascii_only && width > 1))
			buffer_printf(&out, "\\u%04x", code);
		else
			buffer_append(&out, text, width);
	}
	return take_text(&out);
}

static char *escape_for_url(const char *text, const struct url_style *style)
{
	struct buffer out = BUFFER_UP_TO(SIZE_MAX / 2);

	for (; *text; text++) {
		if ((isascii(*text) && isalnum((uint8_t)*text)) || strchr(style->kept, *text))
			buffer_append_char(&out, *text);
		else if (*text == ' ' && style->plus_for_space)
			buffer_append_char(&out, '+');
		else
			buffer_printf(&out, style->lower_case ? "%%%02x" : "%%%02X", (uint8_t)*text);
	}
	return take_text(&out);
}

/* The digits that depend on `text` alone, when the first of them starts at bit `skipped` of it. */
static char *inner_base64(const char *text, size_t skipped)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t count = (strlen(text) * 8 - skipped) / 6;
	char *encoded = must_calloc(count + 1, 1);

	for (size_t i = 0, bit = skipped; i < count; i++, bit += 6) {
		unsigned pair = (unsigned)(uint8_t)text[bit / 8] << 8 | (uint8_t)text[bit / 8 + 1];

		encoded[i] = digits[pair >> (10 - bit % 8) & 0x3f];
	}
	return encoded;
}

static void add_if_new(struct strings *spellings, char *spelling)
{
	if (strings_contain(spellings, spelling))
		free(spelling);
	else
		strings_add_owned(spellings, spelling);
}

void secret_spellings(const char *value, struct strings *spellings)
{
	strings_add(spellings, value);
	for (size_t i = 0; i < COUNT_OF(json_styles); i++) {
		char *once = escape_for_json(value, &json_styles[i]);

		/* A tool call's arguments are JSON inside a JSON string. */
		add_if_new(spellings, escape_for_json(once, &json_styles[i]));
		add_if_new(spellings, once);
	}
	for (size_t i = 0; i < COUNT_OF(url_styles); i++)
		add_if_new(spellings, escape_for_url(value, &url_styles[i]));
	for (size_t skipped = 0; skipped < 6; skipped += 2)
		add_if_new(spellings, inner_base64(value, skipped));
}

char *percent_decode(const char *text)
{
	char *decoded = must_strdup(text), *next = decoded;

	for (; *text; text++) {
		if (text[0] == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
			*next++ = (char)strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		} else {
			*next++ = *text;
		}
	}
	*next = '\0';
	return decoded;
}
