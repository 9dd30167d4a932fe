/* These only sort text into lines for comparing. What they don't understand they keep or refuse, so
 * that nothing can hide from the comparison by confusing them. */
#include <string.h>

#include "common/cleanup.h"
#include "policy/settings.h"

#define DEPTH_MAX 64
#define KEY_PATH_MAX 16384
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

struct scan {
	const char *next;
	const char *end;
	struct buffer *out;
};

static bool is_among(char byte, const char *set)
{
	return byte != '\0' && strchr(set, byte);
}

static bool skip_all(struct scan *scan, const char *set)
{
	const char *start = scan->next;

	while (scan->next < scan->end && is_among(*scan->next, set))
		scan->next++;
	return scan->next > start;
}

static bool skip(struct scan *scan, const char *text)
{
	size_t length = strlen(text);

	if ((size_t)(scan->end - scan->next) < length || memcmp(scan->next, text, length) != 0)
		return false;
	scan->next += length;
	return true;
}

static void skip_past(struct scan *scan, const char *text)
{
	while (scan->next < scan->end && !skip(scan, text))
		scan->next++;
}

/* A string on one line. Without one, nothing is skipped. */
static bool skip_string(struct scan *scan)
{
	struct scan ahead = *scan;

	if (!skip(&ahead, "\""))
		return false;
	while (!skip(&ahead, "\"")) {
		skip(&ahead, "\\");
		if (ahead.next == ahead.end || (unsigned char)*ahead.next++ < ' ')
			return false;
	}
	*scan = ahead;
	return true;
}

static void append_since(struct buffer *out, const char *start, const struct scan *scan)
{
	buffer_append(out, start, (size_t)(scan->next - start));
}

static void put_line(const struct scan *scan, const char *prefix, const char *separator, const char *start)
{
	buffer_append_text(scan->out, prefix);
	buffer_append_text(scan->out, separator);
	append_since(scan->out, start, scan);
	buffer_append_char(scan->out, '\n');
}

/* Parsers disagree on where a comment ends, so comments are kept, each as one line. */
static void skip_space_and_keep_comments(struct scan *scan)
{
	for (;;) {
		skip_all(scan, " \t\r\n");
		const char *start = scan->next;

		if (skip(scan, "//"))
			skip_past(scan, "\n");
		else if (skip(scan, "/*"))
			skip_past(scan, "*/");
		else
			return;
		for (; start < scan->next; start++)
			buffer_append_char(scan->out, *start == '\n' || *start == '\0' ? ' ' : *start);
		buffer_append_char(scan->out, '\n');
	}
}

static bool skip_token(struct scan *scan, const char *token)
{
	skip_space_and_keep_comments(scan);
	return skip(scan, token);
}

static bool read_member_name(struct scan *scan, struct buffer *path)
{
	const char *start = scan->next;

	if (!skip_string(scan))
		return false;
	if (path->length > 0)
		buffer_append_char(path, '.');
	append_since(path, start, scan);
	return skip_token(scan, ":");
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static bool flatten_value(struct scan *scan, struct buffer *path, unsigned depth)
{
	bool is_object = skip_token(scan, "{");
	const char *start = scan->next;
	size_t path_length = path->length;

	if (depth > DEPTH_MAX || path->overflowed)
		return false;
	if (!is_object && !skip(scan, "[")) {
		if (!skip_string(scan) && !skip_all(scan, WORD_CHARACTERS))
			return false;
		put_line(scan, buffer_text(path), " = ", start);
		return true;
	}
	const char *closer = is_object ? "}" : "]";
	for (size_t index = 0; !skip_token(scan, closer); index++) {
		bool named = is_object ? read_member_name(scan, path) : buffer_printf(path, "[%zu]", index);

		if (!named || !flatten_value(scan, path, depth + 1))
			return false;
		buffer_truncate(path, path_length);
		if (!skip_token(scan, ","))
			return skip(scan, closer);
	}
	return true;
}

bool settings_flatten_json(const char *text, size_t length, struct buffer *out)
{
	AUTO(buffer_free) struct buffer path = BUFFER_UP_TO(KEY_PATH_MAX);
	struct scan scan = { text, text + length, out };

	if (!flatten_value(&scan, &path, 0))
		return false;
	skip_space_and_keep_comments(&scan);
	return scan.next == scan.end && !out->overflowed;
}

static bool skip_toml_key(struct scan *line)
{
	const char *start = line->next;

	while (skip_all(line, WORD_CHARACTERS) || skip_string(line))
		continue;
	return line->next > start;
}

static bool only_a_comment_is_left(struct scan line)
{
	skip_all(&line, " \t\r");
	return line.next == line.end || *line.next == '#';
}

static bool read_table_header(struct scan line, struct buffer *table)
{
	if (!skip(&line, "["))
		return false;
	const char *start = line.next;
	if (!skip_toml_key(&line))
		return false;
	buffer_truncate(table, 0);
	append_since(table, start, &line);
	return buffer_append_char(table, '.') && !table->overflowed && skip(&line, "]") &&
	       only_a_comment_is_left(line);
}

static bool flatten_assignment(struct scan line, const struct buffer *table)
{
	const char *key = line.next;

	if (!skip_toml_key(&line))
		return false;
	struct scan after_key = line;
	skip_all(&line, " \t");
	if (!skip(&line, "="))
		return false;
	skip_all(&line, " \t");
	const char *value = line.next;
	if ((!skip_string(&line) && !skip_all(&line, WORD_CHARACTERS)) || !only_a_comment_is_left(line))
		return false;
	buffer_append_text(line.out, buffer_text(table));
	append_since(line.out, key, &after_key);
	put_line(&line, "", " = ", value);
	return true;
}

static bool has_long_quote(struct scan line)
{
	size_t length = (size_t)(line.end - line.next);

	return memmem(line.next, length, "\"\"\"", 3) || memmem(line.next, length, "'''", 3);
}

static void flatten_toml_line(struct scan line, struct buffer *table)
{
	skip_all(&line, " \t");
	bool plain = !has_long_quote(line);

	if (plain && (only_a_comment_is_left(line) || read_table_header(line, table) ||
	              flatten_assignment(line, table)))
		return;
	const char *start = line.next;
	line.next = line.end;
	put_line(&line, "? ", buffer_text(table), start);
	/* What seemed a header may have been inside a string or an array that ends here. */
	if (!plain || is_among(*start, "[],")) {
		buffer_truncate(table, 0);
		buffer_append_text(table, "? ");
	}
}

void settings_flatten_toml(const char *text, size_t length, struct buffer *out)
{
	AUTO(buffer_free) struct buffer table = BUFFER_UP_TO(KEY_PATH_MAX);
	const char *end = text + length;

	while (text < end) {
		const char *newline = memchr(text, '\n', (size_t)(end - text));

		flatten_toml_line((struct scan){ text, newline ? newline : end, out }, &table);
		text = newline ? newline + 1 : end;
	}
}
