/* inih finds the sections, keys and comments. It is fed each line only up to its "=": builds of inih
 * differ in how long a line may be and in what they take for a comment or a continuation, and each
 * of those would change a path without a word. */
#include "policy/profile.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/keys.h"

struct reader {
	/* What is left of a private copy of the text. */
	char *rest;
	unsigned line;
	/* What followed the "=" on the current line. */
	char *value;
	struct entries *entries;
	struct error *error;
	bool failed;
};

static char *cut_line(struct reader *reader)
{
	char *line = reader->rest;
	size_t length = strcspn(line, "\r\n");

	reader->rest += length + (text_after(line + length, "\r\n") ? 2 : line[length] ? 1 : 0);
	line[length] = '\0';
	reader->line++;
	return text_trim(line);
}

static bool is_blank_or_comment(const char *text)
{
	text += strspn(text, " \t");
	return *text == '\0' || *text == ';' || *text == '#';
}

static int shorten_line(struct reader *reader, char *line, char *out, size_t size)
{
	size_t length = strcspn(line, line[0] == '[' ? "]" : "=:");

	if (is_blank_or_comment(line)) {
		stpcpy(out, "\n");
		return 0;
	}
	if (!line[length] || length + 4 > size || (line[0] == '[' && !is_blank_or_comment(line + length + 1)))
		return FAIL(reader->error, EINVAL, "expected [section], key = value, or a comment");
	reader->value = line + length + 1;
	line[length] = '\0';
	if (line[0] == '[')
		stpcpy(stpcpy(stpcpy(out, "["), text_trim(line + 1)), "]\n");
	else
		stpcpy(stpcpy(out, line), "=\n");
	return 0;
}

static char *next_line(char *out, int size, void *context)
{
	struct reader *reader = context;

	if (reader->failed || *reader->rest == '\0')
		return NULL;
	reader->failed = shorten_line(reader, cut_line(reader), out, (size_t)size) < 0;
	return reader->failed ? NULL : out;
}

static char *find_trailing_comment(char *value)
{
	for (char *at = value; *at; at++)
		if ((*at == ';' || *at == '#') && (at == value || at[-1] == ' ' || at[-1] == '\t'))
			return at;
	return NULL;
}

static int take_value(char *text, struct profile_entry *entry, struct error *error)
{
	enum value_type type = key_table[entry->key].type;

	text = text_trim(text);
	entry->optional = text[0] == '?';
	text = text_trim(text + entry->optional);
	if (text[0] == '"' || text[0] == '\'') {
		char *end = strchr(text + 1, text[0]);

		if (!end || !is_blank_or_comment(end + 1))
			return FAIL(error, EINVAL, "a quoted value must end with its closing quote");
		*end = '\0';
		entry->is_quoted = true;
		text++;
		if (text[0] == '?') {
			entry->optional = true;
			text++;
		}
	} else {
		char *comment = find_trailing_comment(text);
		bool is_free_text = type == VALUE_PATH || type == VALUE_SOCKET || type == VALUE_ASSIGNMENT ||
		                    type == VALUE_LABEL || type == VALUE_TEXT;

		if (comment && is_free_text && comment > text)
			return FAIL(error, EINVAL,
			            "'%c' may start a comment or belong to the value; quote the value",
			            *comment);
		if (comment)
			*comment = '\0';
		text = text_trim(text);
	}
	entry->value = must_strdup(text);
	return 0;
}

static int add_entry(void *context, const char *section, const char *name, const char *empty)
{
	struct reader *reader = context;
	struct entries *entries = reader->entries;
	struct profile_entry entry = { .line = reader->line };

	(void)empty;
	if (key_find(section, name, &entry.key, reader->error) < 0 ||
	    take_value(reader->value, &entry, reader->error) < 0) {
		reader->failed = true;
		return 0;
	}
	entries->items = must_grow(entries->items, entries->count, sizeof(entry));
	entries->items[entries->count++] = entry;
	return 1;
}

static unsigned line_of(const char *text, const char *place)
{
	unsigned line = 1;

	for (; text < place; text++)
		line += *text == '\n';
	return line;
}

int profile_parse(const char *name, const char *text, size_t length, struct entries *entries,
                  struct error *error)
{
	const char *nul = memchr(text, '\0', length);

	if (length > PROFILE_SIZE_MAX)
		return FAIL(error, EFBIG, "%s:%u: the profile passes its limit of 1 MiB here", name,
		            line_of(text, text + PROFILE_SIZE_MAX));
	if (nul)
		return FAIL(error, EINVAL, "%s:%u: a NUL byte; save the profile as UTF-8 text", name,
		            line_of(text, nul));

	AUTO_FREE char *copy = must_strndup(text, length);
	struct reader reader = { .rest = copy, .entries = entries, .error = error };
	if (text_after(copy, "\xef\xbb\xbf"))
		reader.rest += 3;
	int bad_line = ini_parse_stream(next_line, &reader, add_entry, &reader);
	if (!reader.failed && bad_line == 0)
		return 0;
	if (!reader.failed || (bad_line > 0 && (unsigned)bad_line < reader.line))
		return FAIL(error, EINVAL, "%s:%d: expected [section], key = value, or a comment", name,
		            bad_line);
	error_prefix(error, "%s:%u", name, reader.line);
	return -EINVAL;
}

void entries_free(struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++)
		free(entries->items[i].value);
	free(entries->items);
	*entries = (struct entries){ 0 };
}
