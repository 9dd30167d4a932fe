/* These only sort text into lines for comparing. What they don't understand they keep or refuse, so
 * that nothing can hide from the comparison by confusing them. */
#include <string.h>

#include "common/cleanup.h"
#include "common/json_document.h"
#include "common/json_view.h"
#include "policy/settings.h"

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

struct flattening {
	struct document document;
	size_t comments_put;
	struct buffer path;
	struct buffer *out;
};

/* Parsers disagree on where a comment ends, so comments are kept, each as one line. */
static void put_comments_before(struct flattening *flat, const char *place)
{
	for (; flat->comments_put < flat->document.comment_count; flat->comments_put++) {
		struct excerpt comment = flat->document.comments[flat->comments_put];

		if (comment.bytes > place)
			return;
		for (const char *byte = comment.bytes; byte < comment.bytes + comment.length; byte++)
			buffer_append_char(flat->out, *byte == '\n' || *byte == '\0' ? ' ' : *byte);
		buffer_append_char(flat->out, '\n');
	}
}

/* The parser bounds the recursion. */
static bool flatten_value(struct flattening *flat, const struct value *value)
{
	size_t path_length = flat->path.length, index = 0;

	put_comments_before(flat, value->source.bytes);
	if (value->type != VALUE_OBJECT && value->type != VALUE_ARRAY)
		return buffer_printf(flat->out, "%s = %.*s\n", buffer_text(&flat->path),
		                     (int)value->source.length, value->source.bytes);
	for (const struct value *member = value_first(value); member; member = value_next(member)) {
		struct view key = view_at(member->start, member->source.bytes);
		bool named = member->key ? buffer_printf(&flat->path, "%s%.*s", path_length ? "." : "",
		                                         (int)key.length, key.bytes)
		                         : buffer_printf(&flat->path, "[%zu]", index++);

		if (!named || !flatten_value(flat, member))
			return false;
		buffer_truncate(&flat->path, path_length);
	}
	return true;
}

bool settings_flatten_json(const char *text, size_t length, struct buffer *out)
{
	struct flattening flat = { .document.allows_comments = true,
		                   .path = BUFFER_UP_TO(KEY_PATH_MAX),
		                   .out = out };
	const struct value *top = document_parse(&flat.document, text, length);
	bool is_flat = top && flatten_value(&flat, top);

	put_comments_before(&flat, text + length);
	document_free(&flat.document);
	buffer_free(&flat.path);
	return is_flat && !out->overflowed;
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
