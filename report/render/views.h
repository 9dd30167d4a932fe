/* Looking closer than a summary does: single events, the process tree, one exchange. */
#pragma once

#include "report/render/render.h"
#include "report/render/stored_text.h"

struct view {
	const struct run *run;
	struct printer printer;
	bool as_json;
	size_t clip;
	/* Each line of JSON also says whose run it is, and how grave the event: for a log that many runs
	 * feed. */
	bool names_run;
};

/* The time, pid and type of an event, as a lead for the line that says what it was. */
char *event_lead(const struct run *run, uint32_t event);
char *event_text(const struct wording *wording, uint32_t event, struct fetched *fetched);
/* One line of text, or the event's own JSON. */
void print_event(const struct view *view, uint32_t event, struct fetched *fetched);

/* With a filter, only the processes that have such events, and their ancestors. */
void print_tree(const struct view *view, const struct filter *filter);
/* The tool call that started the process, or that there is none where one was due. */
void describe_origin(struct buffer *line, const struct wording *wording, uint32_t process);

/* The `http` event with that `id`, with its headers, bodies and WebSocket messages. */
int print_exchange(const struct view *view, const char *id, struct error *error);
void exchange_lay_out(struct strings *lines, const struct run *run, uint32_t event, size_t body_clip);
