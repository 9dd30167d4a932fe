#include "common/secret_spellings.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/text.h"

/* Shorter stretches than these would turn up by chance. */
#define CUT_MATCH_MIN 6
#define BASE64_REST_MIN 10
#define HEX_REST_MIN 13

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

static char *in_hex(const char *text, const char *digits)
{
	size_t length = strlen(text);
	char *encoded = must_calloc(length + 1, 2);

	for (size_t i = 0; i < length; i++) {
		encoded[2 * i] = digits[(uint8_t)text[i] >> 4];
		encoded[2 * i + 1] = digits[text[i] & 0xf];
	}
	return encoded;
}

static bool is_same(const struct spelling *spelling, const char *text, enum encoding encoding)
{
	if (encoding != ENCODING_HEX || spelling->encoding != encoding)
		return text_equals(spelling->text, text);
	return strncmp(spelling->text, text, SPELLING_ANCHOR) == 0 && strcasecmp(spelling->text, text) == 0;
}

/* Takes `text`. */
static void add_if_new(struct spellings *spellings, char *text, enum encoding encoding)
{
	for (size_t i = 0; i < spellings->count; i++) {
		if (is_same(&spellings->items[i], text, encoding)) {
			free(text);
			return;
		}
	}
	spellings->items = must_grow(spellings->items, spellings->count, sizeof(*spellings->items));
	spellings->items[spellings->count++] = (struct spelling){ text, strlen(text), encoding };
}

/* A line may end within the anchor, or a digit of it be escaped. So the rest counts by itself too. */
static void add_encoded(struct spellings *spellings, char *text, enum encoding encoding)
{
	const char *rest = text + SPELLING_ANCHOR;

	while (*rest && strcspn(rest, "+/") < SPELLING_ANCHOR)
		rest++;
	if (strlen(rest) >= (encoding == ENCODING_HEX ? HEX_REST_MIN : BASE64_REST_MIN))
		add_if_new(spellings, must_strdup(rest), encoding);
	add_if_new(spellings, text, encoding);
}

void secret_spellings(const char *value, struct spellings *spellings)
{
	char *hex = in_hex(value, "0123456789abcdef");

	add_if_new(spellings, must_strdup(value), ENCODING_TEXT);
	for (size_t i = 0; i < COUNT_OF(json_styles); i++) {
		char *once = escape_for_json(value, &json_styles[i]);

		/* A tool call's arguments are JSON inside a JSON string. */
		add_if_new(spellings, escape_for_json(once, &json_styles[i]), ENCODING_TEXT);
		add_if_new(spellings, once, ENCODING_TEXT);
	}
	for (size_t i = 0; i < COUNT_OF(url_styles); i++)
		add_if_new(spellings, escape_for_url(value, &url_styles[i]), ENCODING_TEXT);
	for (size_t skipped = 0; skipped < 6; skipped += 2)
		add_encoded(spellings, inner_base64(value, skipped), ENCODING_BASE64);
	/* As od(1) writes it. The later spaces are skipped like line ends. */
	add_if_new(spellings,
	           must_join((const char *[]){ (char[]){ hex[0], hex[1], ' ', 0 }, hex + 2, NULL }),
	           ENCODING_HEX);
	add_encoded(spellings, hex, ENCODING_HEX);
	add_encoded(spellings, in_hex(value, "0123456789ABCDEF"), ENCODING_HEX);
}

void spellings_free(struct spellings *spellings)
{
	for (size_t i = 0; i < spellings->count; i++)
		free(spellings->items[i].text);
	free(spellings->items);
	*spellings = (struct spellings){ 0 };
}

size_t spelling_reach(const struct spelling *spelling)
{
	return spelling->encoding == ENCODING_TEXT ? spelling->length : 2 * spelling->length + 16;
}

/* How many bytes at the start are one of the forms, which end with NULL; 0 if none is there. */
static size_t take_form(const char *bytes, size_t length, const char *const *forms)
{
	for (; *forms; forms++)
		if (**forms == *bytes && strlen(*forms) <= length &&
		    memcmp(bytes, *forms, strlen(*forms)) == 0)
			return strlen(*forms);
	return 0;
}

static size_t take_digit(const char *bytes, size_t length, char digit, enum encoding encoding)
{
	static const char *const pluses[] = { "-", "%2B", "%2b", "\\u002B", NULL };
	static const char *const slashes[] = { "_", "%2F", "%2f", "\\/", NULL };

	if (*bytes == digit || (encoding == ENCODING_HEX && digit > '9' && (*bytes ^ 0x20) == digit))
		return 1;
	return digit == '+' || digit == '/' ? take_form(bytes, length, digit == '+' ? pluses : slashes) : 0;
}

static size_t match_encoded(const struct spelling *spelling, const char *bytes, size_t length, bool cut)
{
	static const char *const breaks[] = { "\n",  "\r",    " ",   ".",   ":",   "\\n",
		                              "\\r", "\\\\n", "%0A", "%0a", "%0D", NULL };
	size_t limit = MIN(length, spelling_reach(spelling)), at = 0;

	for (size_t matched = 0; matched < spelling->length;) {
		if (at == limit)
			return cut && at == length && matched >= CUT_MATCH_MIN ? at : 0;
		size_t step = take_digit(bytes + at, limit - at, spelling->text[matched], spelling->encoding);

		matched += step > 0;
		if (!step &&
		    (matched < SPELLING_ANCHOR || !(step = take_form(bytes + at, limit - at, breaks))))
			return 0;
		at += step;
	}
	return at;
}

size_t spelling_match(const struct spelling *spelling, const char *bytes, size_t length, bool cut)
{
	if (spelling->encoding != ENCODING_TEXT)
		return match_encoded(spelling, bytes, length, cut);
	size_t wanted = cut && length >= CUT_MATCH_MIN ? MIN(spelling->length, length) : spelling->length;
	return wanted <= length && memcmp(bytes, spelling->text, wanted) == 0 ? wanted : 0;
}

static int fold_for_name(char byte)
{
	return byte == '+' || byte == '/' || byte == '_' ? '-' : tolower((uint8_t)byte);
}

size_t spelling_match_in_name(const struct spelling *spelling, const char *name)
{
	size_t at = 0;

	for (const char *next = spelling->text; *next; next++, at++) {
		at += at > 0 && name[at] == '.' && *next != '.';
		if (fold_for_name(name[at]) != fold_for_name(*next))
			return 0;
	}
	return at;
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
