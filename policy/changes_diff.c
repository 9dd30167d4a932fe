/* One hunk, from the first line that differs to the last. */
#include <string.h>

#include "common/text.h"
#include "policy/changes.h"

static size_t count_lines(const char *bytes, size_t length)
{
	size_t count = length > 0 && bytes[length - 1] != '\n';

	for (size_t i = 0; i < length; i++)
		count += bytes[i] == '\n';
	return count;
}

static void append_lines(struct buffer *out, char mark, const char *bytes, size_t length)
{
	for (size_t at = 0; at < length && !out->overflowed;) {
		if (at == 0 || bytes[at - 1] == '\n')
			buffer_append_char(out, mark);
		size_t end = at;
		while (end < length && bytes[end] != '\n' && bytes[end] != '\t')
			end++;
		text_append_visible(out, bytes + at, end - at);
		if (end < length)
			buffer_append_char(out, bytes[end]);
		at = end + 1;
	}
	if (length > 0 && bytes[length - 1] != '\n')
		buffer_append_text(out, "\n\\ No newline at end of file\n");
}

static bool starts_line(const char *bytes, size_t at)
{
	return at == 0 || bytes[at - 1] == '\n';
}

void changes_diff(const char *path, const struct buffer *old, const struct buffer *new, struct buffer *out)
{
	static const char cut_mark[] = "\n(cut at the limit for a diff)\n";
	const char *a = buffer_text(old), *b = buffer_text(new);
	size_t shorter = old->length < new->length ? old->length : new->length, head = 0, tail = 0;

	while (head < shorter && a[head] == b[head])
		head++;
	while (!starts_line(a, head))
		head--;
	while (head + tail < shorter && a[old->length - tail - 1] == b[new->length - tail - 1])
		tail++;
	while (tail > 0 && !(starts_line(a, old->length - tail) && starts_line(b, new->length - tail)))
		tail--;

	size_t old_length = old->length - head - tail, new_length = new->length - head - tail;
	size_t skipped = count_lines(a, head);
	for (int side = 0; side < 2; side++) {
		buffer_append_text(out, side == 0 ? "--- " : "+++ ");
		text_append_visible(out, path, strlen(path));
		buffer_append_char(out, '\n');
	}
	buffer_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", skipped + (old_length > 0),
	              count_lines(a + head, old_length), skipped + (new_length > 0),
	              count_lines(b + head, new_length));
	append_lines(out, '-', a + head, old_length);
	append_lines(out, '+', b + head, new_length);
	if (out->overflowed && out->limit > sizeof(cut_mark)) {
		buffer_truncate(out, out->limit - sizeof(cut_mark));
		buffer_append_text(out, cut_mark);
	}
}
