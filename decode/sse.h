/* Server-sent events, read from a buffer that grows. Only their data matters here. */
#pragma once

#include "common/json_view.h"

/* Start from SSE_READER. */
struct sse {
	/* Offsets of the event being read, of its current line, and of what has not been looked at. */
	size_t event_start, line_start, scanned;
	bool after_carriage_return;
	/* For an event with several data lines. */
	struct buffer joined;
};

#define SSE_READER(limit) ((struct sse){ .joined = BUFFER_UP_TO(limit) })

/* Finds the next whole event, whose data may be empty. With `final`, an event that lacks its blank line
 * counts too. The data lasts until the next call, or until `text` changes. */
bool sse_next(struct sse *sse, const struct buffer *text, bool final, struct view *data);
/* Drops from `text` the events that have been read. */
void sse_consume(struct sse *sse, struct buffer *text);
void sse_free(struct sse *sse);
