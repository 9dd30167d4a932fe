/* Events in words. Each function adds to a line. */
#pragma once

#include "report/line.h"
#include "report/run.h"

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
/* The tool's name and its command or arguments. */
void describe_tool_call(struct buffer *line, const struct wording *wording, uint32_t tool_call);
/* "exit 0", from the fields of `exit` or `end`. */
void describe_status(struct buffer *line, const struct value *fields);
void describe_repeats(struct buffer *line, uint64_t count);
