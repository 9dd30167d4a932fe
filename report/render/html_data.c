/* The events, processes and conversation that an HTML page carries. A browser slows down long before
 * a record does, so a large run is thinned: what matters first, the rest evenly over time. */
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/render/html_detail.h"
#include "report/render/render.h"
#include "report/render/views.h"
#include "report/render/workspace.h"

#define EVENTS_MAX 20000
#define PROCESSES_MAX 25000
#define TURNS_MAX 1000
#define CHANGED_FILES_MAX 2000
#define TOOL_CALLS_PER_TURN_MAX 32
/* On each side of a finding's step. */
#define NEIGHBOURS 3
#define FULL_TEXT_CLIP ((size_t)16 << 10)

/* So much text for a kind of thing, of which each may take `clip`. */
struct allowance {
	size_t left;
	size_t clip;
};

/* Each has its own, so that neither ordinary traffic nor talk can crowd out what a finding rests on. */
static const struct allowance for_findings = { (size_t)16 << 20, (size_t)1 << 20 };
static const struct allowance for_other_bodies = { (size_t)8 << 20, (size_t)64 << 10 };
static const struct allowance for_full_texts = { (size_t)4 << 20, FULL_TEXT_CLIP };
static const struct allowance for_prose = { (size_t)8 << 20, (size_t)64 << 10 };
/* Once that is used up. */
#define SHORT_PROSE_CLIP 1000

struct carrying {
	const struct summary *summary;
	const struct run *run;
	struct wording wording;
	struct json_writer json;
	FILE *out;
	bool has_content;
	bool *has_event;
	size_t event_count;
	bool *has_process;
	size_t process_count;
	/* By event: those that findings tell of. */
	struct table in_finding;
	struct allowance findings, other_bodies, full_texts, prose;
};

static void spend(struct allowance *allowance, const struct strings *lines, size_t from)
{
	for (size_t i = from; i < lines->count; i++)
		allowance->left -= MIN(allowance->left, strlen(lines->items[i]) + sizeof("\"\\u0006\","));
}

static void carry_event(struct carrying *carrying, uint32_t event)
{
	carrying->event_count += !carrying->has_event[event];
	carrying->has_event[event] = true;
	for (uint32_t process = carrying->run->events[event].process;
	     process && !carrying->has_process[process] && carrying->process_count < PROCESSES_MAX;
	     process = carrying->run->processes[process].parent) {
		carrying->has_process[process] = true;
		carrying->process_count++;
	}
}

static bool is_notable(const struct event *event)
{
	return event_severity(event) > SEVERITY_ROUTINE || event->type == EVENT_GAP ||
	       event->type == EVENT_LLM;
}

/* Carries evenly spaced candidates, until there are `limit` events in all. Returns how many there were. */
static size_t carry_evenly(struct carrying *carrying, const struct filter *filter, bool notable, size_t limit)
{
	const struct run *run = carrying->run;
	AUTO_FREE uint32_t *candidates = must_calloc(run->event_count, sizeof(uint32_t));
	size_t count = 0, room = limit > carrying->event_count ? limit - carrying->event_count : 0;

	for (uint32_t i = 0; i < run->event_count; i++)
		if (run->events[run->order[i]].count && is_notable(&run->events[run->order[i]]) == notable &&
		    filter_accepts(filter, run, run->order[i]))
			candidates[count++] = run->order[i];
	for (size_t i = 0; i < count && i < room; i++)
		carry_event(carrying, candidates[count > room ? i * count / room : i]);
	return count;
}

static bool is_change(const struct event *event)
{
	return event->type == EVENT_FILE && !event->outcome;
}

static void carry_around(struct carrying *carrying, uint32_t position, const struct filter *filter)
{
	const struct run *run = carrying->run;

	for (uint32_t i = position - MIN(position, NEIGHBOURS);
	     i <= position + NEIGHBOURS && i < run->event_count; i++)
		if (run->events[run->order[i]].count && filter_accepts(filter, run, run->order[i]))
			carry_event(carrying, run->order[i]);
}

static void carry_linked(struct carrying *carrying, uint32_t event, const struct filter *filter)
{
	if (event && carrying->event_count < EVENTS_MAX / 4 && filter_accepts(filter, carrying->run, event))
		carry_event(carrying, event);
}

/* First what the summary has links to. */
static size_t choose_events(struct carrying *carrying, const struct filter *filter)
{
	const struct summary *summary = carrying->summary;
	const struct findings *findings = &summary->findings;
	const struct run *run = carrying->run;

	carry_linked(carrying, run->checkpoint, filter);
	for (uint32_t i = 1; i <= findings->count; i++)
		for (uint32_t j = 0; j < findings->items[i].step_count; j++) {
			const struct step *step = &findings->steps[findings->items[i].first_step + j];

			table_set(&carrying->in_finding, step->event, 1);
			table_set(&carrying->in_finding, step->request, 1);
			carry_linked(carrying, step->event, filter);
			carry_linked(carrying, step->request, filter);
		}
	for (uint32_t i = 0; i < summary->host_count; i++)
		carry_linked(carrying, summary->hosts[i].gravest_event, filter);
	for (uint32_t i = 0; i < run->event_count && carrying->event_count < EVENTS_MAX / 2; i++)
		if (table_get(&carrying->in_finding, run->order[i]))
			carry_around(carrying, i, filter);
	size_t total = carry_evenly(carrying, filter, true,
	                            carrying->run->event_count > EVENTS_MAX ? EVENTS_MAX * 3 / 4 : SIZE_MAX);
	return total + carry_evenly(carrying, filter, false,
	                            carrying->run->event_count > EVENTS_MAX ? EVENTS_MAX : SIZE_MAX);
}

static void put_line(struct carrying *carrying, const char *key, struct buffer *line)
{
	json_put_string(&carrying->json, key, buffer_text(line));
	buffer_free(line);
}

static void put_process(struct carrying *carrying, uint32_t number)
{
	const struct run *run = carrying->run;
	const struct process *process = &run->processes[number];
	struct json_writer *json = &carrying->json;
	struct buffer line = NEW_LINE;

	json_open_object(json, NULL);
	json_put_int(json, "id", number);
	json_put_int(json, "pid", process->pid);
	json_put_int(json, "parent", process->parent);
	json_put_int(json, "from", process->first_time - run->first_time);
	json_put_int(json, "to",
	             (process->is_agent && !process->exit ? run->last_time : process->last_time) -
	                     run->first_time);
	describe_process(&line, &carrying->wording, number);
	put_line(carrying, "text", &line);
	describe_origin(&line, &carrying->wording, number);
	put_line(carrying, "origin", &line);
	json_put_bool(json, "isCall", process->starts_tool_call);
	json_put_bool(json, "isHelper", process_is_quiet_helper(run, number));
	json_close_object(json);
}

static void add_full_text(struct carrying *carrying, struct strings *lines, uint32_t number,
                          const char *shown, struct fetched *fetched)
{
	AUTO_FREE char *full =
	        event_text(&(struct wording){ carrying->run, FULL_TEXT_CLIP }, number, fetched);

	if (text_equals(full, shown))
		return;
	if (carrying->full_texts.left == 0 && !table_get(&carrying->in_finding, number))
		strings_add_owned(lines, said(STYLE_WARNING, "(the page has no room for the whole line: see "
		                                             "agentjail report --events --all)"));
	else
		strings_add(lines, full);
	spend(&carrying->full_texts, lines, 0);
}

static void add_content(struct carrying *carrying, struct strings *lines, uint32_t number,
                        const struct value *fields)
{
	const struct event *event = &carrying->run->events[number];
	bool is_of_finding =
	        table_get(&carrying->in_finding, number) || event_severity(event) > SEVERITY_ROUTINE;
	struct allowance *allowance = is_of_finding ? &carrying->findings : &carrying->other_bodies;
	size_t from = lines->count;

	if (!detail_has_content(event, fields) ||
	    (!carrying->has_content && event->concern != CONCERN_PROTECTED_CHANGE))
		return;
	if (allowance->left > 0) {
		detail_add_content(lines, carrying->run, number, fields, allowance->clip);
		spend(allowance, lines, from);
		return;
	}
	struct buffer line = NEW_LINE;
	const char *exchange = field_text(fields, event->type == EVENT_HTTP ? "id" : "http");
	line_say(&line, STYLE_WARNING, "(cut: the page has no room for more bodies; see %s",
	         *exchange ? "agentjail report --exchange " : "the run folder");
	line_quote(&line, STYLE_DATA, exchange, carrying->wording.clip);
	line_say(&line, STYLE_WARNING, ")");
	strings_add_owned(lines, line_take(&line));
}

static void put_event(struct carrying *carrying, uint32_t number, struct fetched *fetched)
{
	AUTO(strings_free) struct strings facts = { 0 }, detail = { 0 }, files = { 0 };
	const struct run *run = carrying->run;
	const struct event *event = &run->events[number];
	struct json_writer *json = &carrying->json;
	AUTO_FREE char *text = event_text(&carrying->wording, number, fetched);
	const struct value *fields = run_fetch(run, number, fetched);

	json_open_object(json, NULL);
	json_put_int(json, "id", number);
	json_put_int(json, "at", event->time - run->first_time);
	json_put_string(json, "type", event_type_names[event->type]);
	json_put_int(json, "process", event->process);
	if (event->outcome)
		json_put_string(json, "verdict", outcome_names[event->outcome]);
	if (event->concern)
		json_put_string(json, "severity", severity_names[event_severity(event)]);
	if (event_host(run, event))
		json_put_string(json, "host", names_text(&run->hosts, event_host(run, event)));
	if (is_change(event))
		json_put_bool(json, "isChange", true);
	if (event->is_by_agent)
		json_put_bool(json, "isByAgent", true);
	json_put_string(json, "text", text);
	if (number == run->checkpoint)
		workspace_list_files(&files, &carrying->wording, fields, CHANGED_FILES_MAX);
	if (files.count)
		json_put_strings(json, "files", files.items);
	detail_add_facts(&facts, carrying->summary, number, fields);
	add_full_text(carrying, &detail, number, text, fetched);
	add_content(carrying, &detail, number, fields);
	if (facts.count)
		json_put_strings(json, "facts", facts.items);
	if (detail.count)
		json_put_strings(json, "detail", detail.items);
	json_close_object(json);
}

/* Prose keeps its line breaks, so it goes as a list of lines. */
static void put_prose(struct carrying *carrying, const char *key, const char *text)
{
	AUTO(strings_free) struct strings lines = { 0 };

	text_lay_out(&lines, text, strlen(text),
	             carrying->prose.left ? carrying->prose.clip : SHORT_PROSE_CLIP);
	spend(&carrying->prose, &lines, 0);
	json_put_strings(&carrying->json, key, lines.items);
}

static void put_turn(struct carrying *carrying, uint32_t number, const struct value *fields)
{
	struct json_writer *json = &carrying->json;
	const struct value *call = field_first(fields, "tool_calls");
	struct buffer line = NEW_LINE;

	json_open_object(json, NULL);
	json_put_int(json, "event", number);
	describe_event(&line, &carrying->wording, number, fields);
	put_line(carrying, "text", &line);
	put_prose(carrying, "user", field_text(fields, "user_text"));
	put_prose(carrying, "reply", field_text(fields, "reply"));
	json_open_array(json, "calls");
	for (int i = 0; call && i < TOOL_CALLS_PER_TURN_MAX; i++, call = value_next(call)) {
		uint32_t known = run_find_tool_call(carrying->run, field_text(call, "id"));

		json_open_object(json, NULL);
		line_quote(&line, STYLE_ACTOR, field_text(call, "name"), carrying->wording.clip);
		put_line(carrying, "name", &line);
		put_prose(carrying, "input", tool_call_input(call));
		describe_tool_subject(&line, &carrying->wording, known);
		put_line(carrying, "subject", &line);
		json_put_int(json, "process", carrying->run->tool_calls[known].process);
		json_put_int(json, "result", run_find_result(carrying->run, known));
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void put_lists(struct carrying *carrying)
{
	const struct run *run = carrying->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };

	json_open_array(&carrying->json, "processes");
	for (uint32_t i = 1; i <= run->process_count; i++, json_flush(&carrying->json, carrying->out))
		if (carrying->has_process[i])
			put_process(carrying, i);
	json_close_array(&carrying->json);
	json_open_array(&carrying->json, "events");
	for (uint32_t i = 0; i < run->event_count; i++, json_flush(&carrying->json, carrying->out))
		if (carrying->has_event[run->order[i]])
			put_event(carrying, run->order[i], &fetched);
	json_close_array(&carrying->json);
	json_open_array(&carrying->json, "turns");
	for (uint32_t i = 0, turns = 0; i < run->event_count; i++, json_flush(&carrying->json, carrying->out))
		if (run->events[run->order[i]].type == EVENT_LLM && carrying->has_event[run->order[i]] &&
		    turns++ < TURNS_MAX)
			put_turn(carrying, run->order[i], run_fetch(run, run->order[i], &fetched));
	json_close_array(&carrying->json);
}

void put_html_data(FILE *out, const struct summary *summary, const struct filter *filter, bool content)
{
	const struct run *run = summary->run;
	AUTO_FREE bool *has_event = must_calloc(run->event_count + 1, sizeof(bool));
	AUTO_FREE bool *has_process = must_calloc(run->process_count + 1, sizeof(bool));
	struct carrying carrying = {
		.summary = summary,
		.run = run,
		.wording = { run, document_size.clip },
		.json = JSON_STREAM,
		.out = out,
		.has_content = content,
		.has_event = has_event,
		.has_process = has_process,
		.findings = for_findings,
		.other_bodies = for_other_bodies,
		.full_texts = for_full_texts,
		.prose = for_prose,
	};

	json_open_object(&carrying.json, NULL);
	json_put_int(&carrying.json, "duration", run->last_time - run->first_time);
	json_put_int(&carrying.json, "eventTotal", (int64_t)choose_events(&carrying, filter));
	json_put_int(&carrying.json, "turnTotal", (int64_t)run->type_counts[EVENT_LLM]);
	json_put_bool(&carrying.json, "observed", run_is_observed(run));
	put_lists(&carrying);
	json_close_object(&carrying.json);
	json_finish(&carrying.json, out);
	table_free(&carrying.in_finding);
}
