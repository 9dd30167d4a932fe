/* A line of styled text: what every format is made from.
 *
 * A line is a string of spans, each a style byte and then text. The style bytes are control
 * characters, and line_quote(), the only way in for a record's text, lets none through. So a renderer
 * knows which spans the agent wrote, and none of them can move a cursor or start a line. */
#pragma once

#include "common/buffer.h"

enum style {
	STYLE_PLAIN = 1,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_BAD,
	STYLE_WARNING,
	/* The rest are for text from the record. */
	STYLE_DATA,
	STYLE_ACTOR,
	STYLE_ASIDE,
	STYLE_COUNT,
};

#define NEW_LINE BUFFER_UP_TO((size_t)256 << 20)
#define UNCLIPPED SIZE_MAX

/* Our own words. */
__attribute__((format(printf, 3, 4))) void line_say(struct buffer *line, enum style style, const char *format,
                                                    ...);
/* Text from the record. Past `limit` bytes its middle is left out. */
void line_quote(struct buffer *line, enum style style, const char *text, size_t limit);
/* Adds a dot between two parts, unless the line is still empty. */
void line_separate(struct buffer *line);
void line_quote_bytes(struct buffer *line, enum style style, const char *bytes, size_t length);
/* Returns the line as a new string, and empties the buffer. */
char *line_take(struct buffer *line);
/* A new line of one span. */
__attribute__((format(printf, 2, 3))) char *said(enum style style, const char *format, ...);
/* A new string without the styles. */
char *line_plain(const char *line);

struct span {
	enum style style;
	const char *text;
	size_t length;
};

/* Takes the next span from the front of *line. */
bool span_next(const char **line, struct span *span);
/* In terminal columns. */
size_t line_width(const char *line);
/* How many of the bytes fit in *columns, which it lessens by those used. */
size_t text_fit(const char *text, size_t length, size_t *columns);

/* Quantities as people read them. */
struct figure {
	char text[32];
};

struct figure size_figure(uint64_t bytes);
struct figure count_figure(uint64_t count);
struct figure duration_figure(int64_t microseconds);
/* Since the run began: "1:02.5". */
struct figure offset_figure(int64_t microseconds);
const char *plural(uint64_t count);
