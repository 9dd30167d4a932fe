#include "decode/sse.h"

#include <string.h>

#define DATA_FIELD "data:"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The first CR or LF from `at` on, or `end`. strcspn() relies on the NUL that follows a buffer's data. */
static size_t line_end(const struct buffer *text, size_t at, size_t end)
{
	while (at < end && (at += strcspn(text->data + at, "\r\n")) < end && text->data[at] == '\0')
		at++;
	return at < end ? at : end;
}

static bool skip_prefix(struct view *line, const char *prefix)
{
	size_t length = strlen(prefix);

	if (line->length < length || memcmp(line->bytes, prefix, length) != 0)
		return false;
	*line = (struct view){ line->bytes + length, line->length - length };
	return true;
}

static struct view data_of(struct sse *sse, const struct buffer *text, size_t end)
{
	struct view data = { 0 };
	size_t lines = 0;

	sse_free(sse);
	for (size_t at = sse->event_start, stop; at < end; at = stop + 1) {
		stop = line_end(text, at, end);
		struct view line = { text->data + at, stop - at };

		skip_prefix(&line, BYTE_ORDER_MARK);
		if (!skip_prefix(&line, DATA_FIELD))
			continue;
		skip_prefix(&line, " ");
		if (++lines == 1) {
			data = line;
			continue;
		}
		if (lines == 2)
			buffer_append(&sse->joined, data.bytes, data.length);
		buffer_append_char(&sse->joined, '\n');
		buffer_append(&sse->joined, line.bytes, line.length);
		data = (struct view){ sse->joined.data, sse->joined.length };
	}
	return view_of(data.bytes, data.length);
}

static bool take_event(struct sse *sse, const struct buffer *text, struct view *data)
{
	*data = data_of(sse, text, sse->scanned);
	sse->event_start = sse->line_start = sse->scanned;
	return true;
}

bool sse_next(struct sse *sse, const struct buffer *text, bool final, struct view *data)
{
	while (sse->scanned < text->length) {
		if (sse->after_carriage_return && text->data[sse->scanned] == '\n')
			sse->line_start = ++sse->scanned;
		sse->after_carriage_return = false;
		sse->scanned = line_end(text, sse->scanned, text->length);
		if (sse->scanned == text->length)
			break;

		bool blank = sse->scanned == sse->line_start;
		sse->after_carriage_return = text->data[sse->scanned] == '\r';
		sse->line_start = ++sse->scanned;
		if (blank)
			return take_event(sse, text, data);
	}
	return final && sse->event_start < text->length && take_event(sse, text, data);
}

void sse_consume(struct sse *sse, struct buffer *text)
{
	buffer_consume(text, sse->event_start);
	sse->line_start -= sse->event_start;
	sse->scanned -= sse->event_start;
	sse->event_start = 0;
}

void sse_free(struct sse *sse)
{
	buffer_free(&sse->joined);
}
