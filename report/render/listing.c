#include "common/cleanup.h"
#include "report/render/views.h"

char *event_lead(const struct run *run, uint32_t event)
{
	const struct event *shown = &run->events[event];
	char pid[16] = "";

	if (shown->process)
		snprintf(pid, sizeof(pid), "%u", run->processes[shown->process].pid);
	return said(STYLE_FAINT, "%8s %7s %-7s ", offset_figure(shown->time - run->first_time).text, pid,
	            event_type_names[shown->type]);
}

char *event_text(const struct wording *wording, uint32_t event, struct fetched *fetched)
{
	struct buffer line = NEW_LINE;

	describe_actor(&line, wording->run, &wording->run->events[event]);
	line_say(&line, STYLE_PLAIN, " ");
	describe_event(&line, wording, event, run_fetch(wording->run, event, fetched));
	describe_repeats(&line, wording->run->events[event].count);
	return line.data;
}

static void put_with_run(struct json_writer *json, const struct run *run, uint32_t event,
                         const struct value *fields)
{
	static const char *const added[] = { "", "run", "labels", "severity" };
	enum severity severity = event_severity(&run->events[event]);

	json_open_object(json, NULL);
	for (const struct value *field = value_first(fields); field; field = value_next(field))
		if (!name_position(added, COUNT_OF(added), field->key))
			value_put_json(field, json, field->key);
	json_put_string(json, "run", run->id);
	json_open_object(json, "labels");
	for (const struct value *label = field_first(run->start, "labels"); label && label->key;
	     label = value_next(label))
		value_put_json(label, json, label->key);
	json_close_object(json);
	json_put_string(json, "severity", severity ? severity_names[severity] : NULL);
	json_close_object(json);
}

void print_event(const struct view *view, uint32_t event, struct fetched *fetched)
{
	if (view->as_json) {
		struct json_writer json = JSON_STREAM;

		if (view->names_run)
			put_with_run(&json, view->run, event, run_fetch(view->run, event, fetched));
		else
			value_put_json(run_fetch(view->run, event, fetched), &json, NULL);
		json_finish(&json, view->printer.out);
		return;
	}
	if (view->run->events[event].count == 0)
		return;
	AUTO_FREE char *lead = event_lead(view->run, event);
	AUTO_FREE char *text = event_text(&(struct wording){ view->run, view->clip }, event, fetched);
	print_line(&view->printer, lead, text);
}
