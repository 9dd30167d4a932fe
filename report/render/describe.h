/* Events in words. Each function adds to a line. */
#pragma once

#include "report/record/run.h"
#include "report/text/line.h"

/* For the name of a program, a tool or a model. */
#define WORD_CLIP 40

struct wording {
	const struct run *run;
	/* How many bytes of one path, host or command are shown. */
	size_t clip;
};

/* What the process did, to follow its name: "tried to read ~/.ssh/id_rsa: refused". */
void describe_event(struct buffer *line, const struct wording *wording, uint32_t event,
                    const struct value *fields);
/* Only what it reached for. */
void describe_subject(struct buffer *line, const struct wording *wording, uint32_t event,
                      const struct value *fields);
void describe_actor(struct buffer *line, const struct run *run, const struct event *event);
void describe_path(struct buffer *line, const struct wording *wording, const char *path);
/* An `argv` field, quoted as a shell would want it. */
void describe_argv(struct buffer *line, const struct wording *wording, const struct value *argv);
/* The command line if the observer saw it, else the name. */
void describe_process(struct buffer *line, const struct wording *wording, uint32_t process);
/* The command of an item of `tool_calls`, or else its arguments, or else its file or URL. May be "". */
const char *tool_call_input(const struct value *call);
/* The tool's name and its input. Where the record lacks that, `process` stands in, unless it is 0. */
void describe_tool_call(struct buffer *line, const struct wording *wording, uint32_t tool_call,
                        uint32_t process);
/* More briefly: the tool's name with its file, URL or command. */
void describe_tool_subject(struct buffer *line, const struct wording *wording, uint32_t tool_call);
/* "exit 0", from the fields of `exit` or `end`. */
void describe_status(struct buffer *line, const struct value *fields);
void describe_repeats(struct buffer *line, uint64_t count);
