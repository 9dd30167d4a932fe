/* Bodies, diffs and other long text of a record, as lines. */
#pragma once

#include "report/record/run.h"

#define BODY_MAX ((size_t)64 << 20)

/* A line for each of the text's own. Of more than `clip` bytes it keeps the start, and the end or a model
 * request's newest messages. Each cut is marked. */
void text_lay_out(struct strings *lines, const char *bytes, size_t length, size_t clip);
/* The same for a file that an event names; nothing for "". */
void stored_text_lay_out(struct strings *lines, const struct run *run, const char *name, size_t clip);
int stored_text_read(const struct run *run, const char *name, struct buffer *body);
