#include "common/mention.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/table.h"

#define WORD_LENGTH_MAX 255

static const char hex_digits[] = "0123456789abcdef";

static const bool is_word_byte[256] = {
	['a' ... 'z'] = true, ['A' ... 'Z'] = true, ['0' ... '9'] = true,
	['.'] = true,         ['_'] = true,         ['-'] = true,
};

struct collection {
	struct table seen;
	struct buffer digits;
};

/* FNV-1a. It is part of the record's format. */
uint32_t mention_of(const char *word, size_t length)
{
	uint32_t hash = 0x811c9dc5;
	size_t at = 0;

	while (at < length && word[at] == '.')
		at++;
	for (; at < length; at++)
		hash = (hash ^ (uint32_t)tolower((uint8_t)word[at])) * 0x01000193;
	return hash;
}

static void add(struct collection *collection, const char *word, size_t length)
{
	uint32_t mention = mention_of(word, length);
	char digits[MENTION_DIGITS];

	if (collection->digits.overflowed || table_get(&collection->seen, mention))
		return;
	table_set(&collection->seen, mention, 1);
	for (size_t i = 0; i < sizeof(digits); i++)
		digits[i] = hex_digits[mention >> (28 - 4 * i) & 0xf];
	buffer_append(&collection->digits, digits, sizeof(digits));
}

static size_t find_byte(const char *text, size_t at, size_t length, char byte)
{
	const char *found = at < length ? memchr(text + at, byte, length - at) : NULL;

	return found ? (size_t)(found - text) : length;
}

/* The start of the word that reaches `at`, or of an escape before it, but no less than `least`. */
static size_t back_to_word(const char *text, size_t at, size_t least)
{
	while (at > least && is_word_byte[(uint8_t)text[at - 1]])
		at--;
	return at > least && text[at - 1] == '\\' ? at - 1 : at;
}

static void collect(struct collection *collection, const char *text, size_t length)
{
	size_t dot = find_byte(text, 0, length, '.'), slash = find_byte(text, 0, length, '/');
	size_t previous = 0, previous_end = 0;

	for (size_t at = 0; at < length;) {
		/* Only a word with a dot, or beside a slash, is a mention. Most words need no look. */
		if (at > MIN(dot, slash) + 1) {
			dot = dot < at ? find_byte(text, at, length, '.') : dot;
			slash = slash < at ? find_byte(text, at, length, '/') : slash;
			if (MIN(dot, slash) == length)
				return;
			at = back_to_word(text, MIN(dot, slash), at);
		}
		size_t start = at, first_dot = SIZE_MAX;

		for (; at < length && is_word_byte[(uint8_t)text[at]]; at++)
			if (text[at] == '.' && first_dot == SIZE_MAX)
				first_dot = at;
		size_t end = at;
		/* A sentence's full stop is no part of the word, nor is the letter of an escape part of the
		 * next. */
		while (end > start && text[end - 1] == '.')
			end--;
		if (at == start)
			at += text[at] == '\\' && at + 1 < length && strchr("nrt", text[at + 1]) ? 2 : 1;
		if (end == start || end - start > WORD_LENGTH_MAX)
			continue;
		if (first_dot < end)
			add(collection, text + start, end - start);
		if (previous_end > 0 && previous_end + 1 == start && text[previous_end] == '/')
			add(collection, text + previous, end - previous);
		previous = start;
		previous_end = end;
	}
}

bool mentions_put_redacted(struct json_writer *event, const char *key, const char *text, size_t length)
{
	struct collection collection = { .digits = BUFFER_UP_TO((size_t)MENTIONS_MAX * MENTION_DIGITS) };
	const struct redactor *redactor = event->redactor;

	collect(&collection, text, length);
	/* By chance, the digits may spell a short secret. */
	event->redactor = NULL;
	if (collection.digits.length > 0)
		json_put_bytes(event, key, collection.digits.data, collection.digits.length);
	event->redactor = redactor;

	bool is_whole = !collection.digits.overflowed;
	table_free(&collection.seen);
	buffer_free(&collection.digits);
	return is_whole;
}

bool mentions_put(struct json_writer *event, const char *key, const char *text, size_t length)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(SIZE_MAX / 2);

	if (redact(event->redactor, text, length, &redacted) > 0)
		return mentions_put_redacted(event, key, redacted.data, redacted.length);
	return mentions_put_redacted(event, key, text, length);
}

bool mentions_next(const char **digits, uint32_t *mention)
{
	*mention = 0;
	for (size_t i = 0; i < MENTION_DIGITS; i++, (*digits)++) {
		const char *digit = **digits ? strchr(hex_digits, **digits) : NULL;

		if (!digit)
			return false;
		*mention = *mention << 4 | (uint32_t)(digit - hex_digits);
	}
	return true;
}
