#include <inttypes.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/render/views.h"

static void add_message(struct strings *lines, const struct run *run, const struct value *headers,
                        const char *body, size_t clip)
{
	for (const struct value *header = value_first(headers); header; header = value_next(header)) {
		struct buffer line = NEW_LINE;

		line_quote(&line, STYLE_ASIDE, value_text(value_first(header)), UNCLIPPED);
		line_say(&line, STYLE_FAINT, ": ");
		line_quote(&line, STYLE_DATA, value_text(value_next(value_first(header))), UNCLIPPED);
		strings_add_owned(lines, line_take(&line));
	}
	if (*body)
		strings_add(lines, "");
	stored_text_lay_out(lines, run, body, clip);
}

void exchange_lay_out(struct strings *lines, const struct run *run, uint32_t event, size_t body_clip)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *fields = run_fetch(run, event, &fetched);
	AUTO_FREE char *request =
	        must_format("%s %s://%s%s", field_text(fields, "method"),
	                    *field_text(fields, "scheme") ? field_text(fields, "scheme") : "https",
	                    field_text(fields, "host"), field_text(fields, "path"));
	struct buffer line = NEW_LINE;

	line_say(&line, STYLE_STRONG, "→ ");
	line_quote(&line, STYLE_ACTOR, request, UNCLIPPED);
	strings_add_owned(lines, line_take(&line));
	add_message(lines, run, value_get(fields, "request_headers"), field_text(fields, "request_body"),
	            body_clip);
	strings_add(lines, "");
	if (field_number(fields, "status"))
		strings_add_owned(lines,
		                  said(STYLE_STRONG, "← %" PRId64 " after %s", field_number(fields, "status"),
		                       duration_figure(field_number(fields, "duration_us")).text));
	else
		strings_add_owned(lines, said(STYLE_WARNING, "← no response was seen"));
	add_message(lines, run, value_get(fields, "response_headers"), field_text(fields, "response_body"),
	            body_clip);
}

static void print_lines(const struct view *view, struct strings *lines)
{
	struct printer unwrapped = view->printer;

	unwrapped.width = 0;
	for (size_t i = 0; i < lines->count; i++)
		print_line(&unwrapped, "", lines->items[i]);
	strings_free(lines);
}

static void put_body(struct json_writer *json, const struct run *run, const char *key, const char *name)
{
	AUTO(buffer_free) struct buffer body = BUFFER_UP_TO(BODY_MAX);

	if (*name && stored_text_read(run, name, &body) == 0)
		json_put_bytes(json, key, buffer_text(&body), body.length);
}

static void print_with_bodies_as_json(const struct view *view, const struct value *fields)
{
	struct json_writer json = JSON_STREAM;

	json_open_object(&json, NULL);
	for (const struct value *field = value_first(fields); field; field = value_next(field))
		value_put_json(field, &json, field->key);
	put_body(&json, view->run, "request_text", field_text(fields, "request_body"));
	put_body(&json, view->run, "response_text", field_text(fields, "response_body"));
	put_body(&json, view->run, "text", field_text(fields, "body"));
	json_close_object(&json);
	json_finish(&json, view->printer.out);
}

static void print_with_bodies(const struct view *view, uint32_t event, struct fetched *fetched)
{
	const struct value *fields = run_fetch(view->run, event, fetched);
	struct strings lines = { 0 };

	if (view->as_json) {
		print_with_bodies_as_json(view, fields);
		return;
	}
	print_event(view, event, fetched);
	if (view->run->events[event].type == EVENT_HTTP) {
		strings_add(&lines, "");
		exchange_lay_out(&lines, view->run, event, BODY_MAX);
	} else {
		text_lay_out(&lines, field_text(fields, "text"), strlen(field_text(fields, "text")),
		             BODY_MAX);
		stored_text_lay_out(&lines, view->run, field_text(fields, "body"), BODY_MAX);
	}
	print_lines(view, &lines);
}

int print_exchange(const struct view *view, const char *id, struct error *error)
{
	const struct run *run = view->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	bool is_found = false;

	for (uint32_t i = 0; i < run->event_count; i++) {
		uint32_t event = run->order[i];
		uint8_t type = run->events[event].type;

		if ((type != EVENT_HTTP && type != EVENT_WS) ||
		    !text_equals(
		            field_text(run_fetch(run, event, &fetched), type == EVENT_HTTP ? "id" : "http"),
		            id))
			continue;
		print_with_bodies(view, event, &fetched);
		is_found = true;
	}
	if (is_found)
		return 0;
	return FAIL(error, ENOENT, "this run has no exchange \"%s\": %s", id,
	            run_is_observed(run) ? "--type http lists those it has"
	                                 : "requests are recorded only with --observe");
}
