#include "policy/toml.h"

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"

#define BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* 3 or 1 at the start of a string, else 0. */
static size_t quote_length(const char *text)
{
	if (*text != '"' && *text != '\'')
		return 0;
	return text[1] == *text && text[2] == *text ? 3 : 1;
}

/* Each skip function returns what follows, or NULL if the text ends too soon. */
static const char *skip_string(const char *text)
{
	size_t quotes = quote_length(text);

	for (const char *at = text + quotes; *at; at++) {
		if (*text == '"' && *at == '\\' && at[1])
			at++;
		else if (strncmp(at, text, quotes) == 0 && (quotes == 1 || at[3] != *text))
			return at + quotes;
	}
	return NULL;
}

static const char *skip_value(const char *text)
{
	size_t depth = 0;

	while (text && *text && (depth > 0 || !strchr("#\r\n", *text))) {
		depth += strchr("[{", *text) ? 1 : depth > 0 && strchr("]}", *text) ? (size_t)-1 : 0;
		text = quote_length(text) ? skip_string(text)
		       : *text == '#'     ? strchrnul(text, '\n')
		                          : text + 1;
	}
	return depth == 0 ? text : NULL;
}

/* Moves *wanted past the parts that the key matches, or sets it to NULL if it does not. */
static const char *skip_key(const char *text, const char *const **wanted)
{
	for (;; text++) {
		text += strspn(text, " \t");
		size_t quotes = quote_length(text);
		const char *end = quotes ? skip_string(text) : text + strspn(text, BARE_KEY);
		if (!end || end == text)
			return NULL;

		size_t length = (size_t)(end - text) - 2 * quotes;
		const char *part = *wanted ? **wanted : NULL;
		*wanted = part && strlen(part) == length && memcmp(part, text + quotes, length) == 0
		                  ? *wanted + 1
		                  : NULL;
		text = end + strspn(end, " \t");
		if (*text != '.')
			return text;
	}
}

char *toml_find(const char *text, const char *const *path)
{
	const char *const *table = path;

	text = text_after(text, "\xef\xbb\xbf") ?: text;
	while (text && *(text += strspn(text, " \t\r\n"))) {
		if (*text == '[') {
			table = text[1] == '[' ? NULL : path;
			text = skip_key(text + strspn(text, "["), &table);
		} else if (*text != '#') {
			const char *const *wanted = table;
			const char *equals = skip_key(text, &wanted);

			if (!equals || *equals != '=')
				return NULL;
			const char *value = equals + 1 + strspn(equals + 1, " \t");
			if ((text = skip_value(value)) && wanted && !*wanted) {
				AUTO_FREE char *untrimmed = must_strndup(value, (size_t)(text - value));

				return must_strdup(text_trim(untrimmed));
			}
		}
		text = text ? strchrnul(text, '\n') : NULL;
	}
	return NULL;
}

void toml_list_strings(const char *value, size_t most, struct strings *list)
{
	while (value && *value && list->count < most) {
		size_t quotes = quote_length(value);
		const char *end = quotes          ? skip_string(value)
		                  : *value == '#' ? strchrnul(value, '\n')
		                                  : value + 1;

		if (quotes && end)
			strings_add_owned(list,
			                  must_strndup(value + quotes, (size_t)(end - value) - 2 * quotes));
		value = end;
	}
}

void toml_append_escaped(struct buffer *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '"' || text[i] == '\\')
			buffer_append_char(out, '\\');
		buffer_append_char(out, text[i]);
	}
}

void toml_append_content(struct buffer *out, const char *value)
{
	const char *end = quote_length(value) ? skip_string(value) : NULL;
	size_t quotes = end && !*end ? quote_length(value) : 0, length = strlen(value) - 2 * quotes;

	if (quotes && *value == '"')
		buffer_append(out, value + quotes, length);
	else
		toml_append_escaped(out, value + quotes, length);
}
