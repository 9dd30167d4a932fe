/* The lines of events.jsonl, which may be growing, cut short or damaged. */
#pragma once

#include "common/buffer.h"

struct reader {
	int fd;
	/* What has been read from `offset` on; the first `taken` bytes are done with. */
	struct buffer window;
	uint64_t offset;
	size_t taken;
	/* Within a line longer than any writer makes. */
	bool skipping;
	uint64_t line_number;
};

struct raw_line {
	/* NULL if the line was too long. Valid until the next call. */
	const char *bytes;
	size_t length;
	uint64_t offset;
};

struct reader reader_of(int fd);
/* 1 with a whole line, 0 if there is none yet, or -errno. */
int reader_next(struct reader *reader, struct raw_line *line);
/* Whether bytes with no newline are left, once reader_next() has returned 0. */
bool reader_is_within_line(const struct reader *reader);
/* Closes the file too. */
void reader_free(struct reader *reader);

/* An RFC 3339 time from 1970 on, as microseconds. */
bool time_parse(const char *text, int64_t *time_us);
