/* TOML's syntax, without its rules on defining a table twice: the tool applies those to the copy. */
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/tools/cleaner.h"
#include "policy/tools/secrets.h"

#define BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct toml {
	struct cleaner *cleaner;
	const char *next;
	/* Of the value being read. */
	struct buffer key;
};

enum outcome {
	MALFORMED,
	LEFT_OUT,
	WRITTEN,
};

static bool skip(struct toml *toml, const char *token)
{
	const char *rest = text_after(toml->next, token);

	toml->next = rest ? rest : toml->next;
	return rest;
}

static void skip_blanks(struct toml *toml)
{
	toml->next += strspn(toml->next, " \t");
}

static void skip_lines(struct toml *toml)
{
	while (*(toml->next += strspn(toml->next, " \t\r\n")) == '#')
		toml->next += strcspn(toml->next, "\n");
}

static bool read_escape(struct toml *toml, bool is_long, struct buffer *out)
{
	if (!is_long || !*toml->next || !strchr(" \t\r\n", *toml->next))
		return append_unescaped(out, &toml->next);
	toml->next += strspn(toml->next, " \t\r\n");
	return true;
}

static bool read_string(struct toml *toml, struct buffer *out)
{
	char quote = *toml->next;
	const char *triple = quote == '"' ? "\"\"\"" : "'''";
	bool is_long = skip(toml, triple);

	if (!is_long)
		toml->next++;
	else if (!skip(toml, "\n"))
		skip(toml, "\r\n");
	for (;;) {
		/* Of four or five quotes, the last three close. */
		if (is_long ? text_after(toml->next, triple) && toml->next[3] != quote : *toml->next == quote)
			return skip(toml, is_long ? triple : triple + 2);
		if (!*toml->next || (*toml->next == '\n' && !is_long))
			return false;
		char byte = *toml->next++;
		if (byte == '\\' && quote == '"' ? !read_escape(toml, is_long, out)
		                                 : !buffer_append_char(out, byte))
			return false;
	}
}

/* Adds a dotted key to toml->key, and copies it. */
static bool read_key(struct toml *toml)
{
	const char *start = toml->next;

	do {
		skip_blanks(toml);
		size_t length = strspn(toml->next, BARE_KEY);

		if (toml->key.length > 0)
			buffer_append_char(&toml->key, '.');
		buffer_append(&toml->key, toml->next, length);
		toml->next += length;
		if (length == 0 &&
		    ((*toml->next != '"' && *toml->next != '\'') || !read_string(toml, &toml->key)))
			return false;
		skip_blanks(toml);
	} while (skip(toml, "."));
	buffer_append(&toml->cleaner->copy, start, (size_t)(toml->next - start));

	AUTO_FREE char *plain = urls_without_logins(buffer_text(&toml->key));
	return !toml->key.overflowed && strlen(plain) == toml->key.length && !value_holds_secret(plain);
}

static enum outcome read_scalar(struct toml *toml)
{
	AUTO(buffer_free) struct buffer value = BUFFER_UP_TO(SETTINGS_SIZE_MAX);
	const char *start = toml->next;

	if (*start == '"' || *start == '\'') {
		if (!read_string(toml, &value))
			return MALFORMED;
	} else {
		/* A date may have a space before its time. */
		toml->next += strspn(start, BARE_KEY "+.: ");
		while (toml->next > start && toml->next[-1] == ' ')
			toml->next--;
		if (toml->next == start)
			return MALFORMED;
		buffer_append(&value, start, (size_t)(toml->next - start));
	}
	const char *given = buffer_text(&value),
	           *kept = cleaner_judge(toml->cleaner, buffer_text(&toml->key), given);
	if (kept == given)
		buffer_append(&toml->cleaner->copy, start, (size_t)(toml->next - start));
	else if (kept)
		append_quoted(&toml->cleaner->copy, kept);
	return kept ? WRITTEN : LEFT_OUT;
}

static enum outcome read_value(struct toml *toml, unsigned depth);

/* `before` is written first, unless the pair is left out. SETTING_DEPTH_MAX bounds the recursion. */
static enum outcome read_pair(struct toml *toml, const char *before, unsigned depth)
{
	struct buffer *copy = &toml->cleaner->copy;
	size_t key_length = toml->key.length, copy_length = copy->length;

	buffer_append_text(copy, before);
	if (!read_key(toml) || !skip(toml, "="))
		return MALFORMED;
	buffer_append_text(copy, "= ");
	skip_blanks(toml);
	enum outcome outcome = read_value(toml, depth);
	if (outcome == LEFT_OUT)
		buffer_truncate(copy, copy_length);
	buffer_truncate(&toml->key, key_length);
	return outcome;
}

/* An array goes whole if an item does, since the rest of a command line would mean something else.
 * SETTING_DEPTH_MAX bounds the recursion. */
static enum outcome read_value(struct toml *toml, unsigned depth)
{
	struct cleaner *cleaner = toml->cleaner;
	bool is_table = skip(toml, "{"), is_whole = true, has_items = false;
	const char *closer = is_table ? "}" : "]";
	size_t outer_group = cleaner->group;

	if (!is_table && !skip(toml, "["))
		return read_scalar(toml);
	if (depth == SETTING_DEPTH_MAX)
		return MALFORMED;
	if (is_table)
		cleaner->group = ++cleaner->group_count;
	buffer_append_char(&cleaner->copy, is_table ? '{' : '[');
	for (skip_lines(toml); !skip(toml, closer); skip_lines(toml)) {
		const char *before = has_items ? ", " : "";

		buffer_append_text(&cleaner->copy, is_table ? "" : before);
		enum outcome outcome =
		        is_table ? read_pair(toml, before, depth + 1) : read_value(toml, depth + 1);
		skip_lines(toml);
		if (outcome == MALFORMED || (!skip(toml, ",") && *toml->next != *closer))
			return MALFORMED;
		has_items |= outcome == WRITTEN;
		is_whole &= outcome == WRITTEN;
	}
	buffer_append_text(&cleaner->copy, closer);
	cleaner->group = outer_group;
	return is_table || is_whole ? WRITTEN : LEFT_OUT;
}

static bool read_statement(struct toml *toml)
{
	struct cleaner *cleaner = toml->cleaner;
	bool is_array = skip(toml, "[[");

	if (!is_array && !skip(toml, "["))
		return read_pair(toml, "\n", 0) != MALFORMED;
	cleaner->group = ++cleaner->group_count;
	buffer_truncate(&toml->key, 0);
	buffer_append_text(&cleaner->copy, is_array ? "\n[[" : "\n[");
	return read_key(toml) && skip(toml, is_array ? "]]" : "]") &&
	       buffer_append_text(&cleaner->copy, is_array ? "]]" : "]");
}

bool clean_toml(struct cleaner *cleaner, char *text)
{
	struct toml toml = { cleaner, text, BUFFER_UP_TO(SETTING_KEY_MAX) };
	bool is_understood = true;

	while (is_understood && !cleaner->is_over_limit && (skip_lines(&toml), *toml.next)) {
		is_understood = read_statement(&toml);
		skip_blanks(&toml);
		is_understood &= strchr("#\r\n", *toml.next) != NULL;
	}
	buffer_append_char(&cleaner->copy, '\n');
	buffer_free(&toml.key);
	for (cleaner->line = 1; text < toml.next; text++)
		cleaner->line += *text == '\n';
	return is_understood;
}
