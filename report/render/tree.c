#include "common/cleanup.h"
#include "report/render/views.h"

/* Deeper processes are drawn at this depth. */
#define DRAWN_DEPTH_MAX 24
#define HELPER_NAMES_MAX 8

/* A process by its number, or past those a tool call that started none. */
struct node {
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t refusals;
	uint32_t connections;
	bool is_wanted;
};

void describe_origin(struct buffer *line, const struct wording *wording, uint32_t process)
{
	const struct run *run = wording->run;
	const struct process *shown = &run->processes[process];

	if (shown->starts_tool_call) {
		line_say(line, STYLE_FAINT,
		         run->tool_calls[shown->tool_call].is_inferred ? "probably tool call "
		                                                       : "tool call ");
		describe_tool_call(line, wording, shown->tool_call, 0);
	} else if (run->captured_model_calls && !shown->tool_call && !shown->is_agent &&
	           shown->branch == process) {
		line_say(line, STYLE_FAINT, "unexplained");
	}
}

static void add_first_child(struct node *nodes, uint32_t parent, uint32_t child)
{
	nodes[child].parent = parent;
	nodes[child].next_sibling = nodes[parent].first_child;
	nodes[parent].first_child = child;
}

static struct node *build_nodes(const struct run *run, const struct filter *filter, bool folds,
                                bool with_calls)
{
	struct node *nodes = must_calloc(run->process_count + run->tool_call_count + 1, sizeof(struct node));

	for (uint32_t number = 1; number <= run->event_count; number++) {
		const struct event *event = &run->events[number];

		if (event_is_refusal(event) && event_severity(event) > SEVERITY_ROUTINE)
			nodes[event->process].refusals += event->count;
		else if (run->connections[event->connection].opening == number && !event_is_refusal(event))
			nodes[event->process].connections += event->count;
		if (filter_accepts(filter, run, number) &&
		    !(folds && process_is_quiet_helper(run, event->process)))
			for (uint32_t at = event->process; at && !nodes[at].is_wanted;
			     at = run->processes[at].parent)
				nodes[at].is_wanted = true;
	}
	for (uint32_t process = run->process_count, call = with_calls ? run->tool_call_count : 0;
	     process || call;) {
		const struct event *reply = &run->events[run->tool_calls[call].request];

		if (call && (!process || reply->time >= run->processes[process].first_time)) {
			if (!run->tool_calls[call].process)
				add_first_child(nodes, nodes[reply->process].is_wanted ? reply->process : 0,
				                run->process_count + call);
			call--;
		} else {
			if (nodes[process].is_wanted)
				add_first_child(nodes, run->processes[process].parent, process);
			process--;
		}
	}
	return nodes;
}

static void print_process_json(const struct view *view, const struct node *node, uint32_t number,
                               size_t depth)
{
	const struct run *run = view->run;
	const struct process *process = &run->processes[number];
	AUTO(fetched_free) struct fetched fetched = { 0 };
	struct json_writer json = JSON_STREAM;

	json_open_object(&json, NULL);
	json_put_int(&json, "pid", process->pid);
	json_put_int(&json, "ppid", run->processes[process->parent].pid);
	json_put_int(&json, "depth", (int64_t)depth);
	json_put_string(&json, "comm", names_text(&run->commands, process->name));
	value_put_json(value_get(run_fetch(run, process->last_exec, &fetched), "argv"), &json, "argv");
	value_put_json(value_get(run_fetch(run, process->exit, &fetched), "status"), &json, "status");
	value_put_json(value_get(run_fetch_tool_call(run, process->tool_call, &fetched), "id"), &json,
	               "tool_call");
	json_put_int(&json, "refused", node->refusals);
	json_put_int(&json, "connections", node->connections);
	json_close_object(&json);
	json_finish(&json, view->printer.out);
}

/* A shell's arguments are the model's command again, inside a long wrapper. */
static bool repeats_its_tool_call(const struct wording *wording, const struct process *process)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };

	return wording->clip != UNCLIPPED && process->starts_tool_call &&
	       !wording->run->tool_calls[process->tool_call].is_inferred &&
	       *tool_call_input(run_fetch_tool_call(wording->run, process->tool_call, &fetched));
}

static void print_process(const struct view *view, const struct node *node, uint32_t number,
                          const char *branches)
{
	const struct process *process = &view->run->processes[number];
	AUTO_FREE char *lead = said(STYLE_FAINT, "%7u %s", process->pid, branches);
	AUTO(fetched_free) struct fetched fetched = { 0 };
	AUTO(buffer_free) struct buffer line = NEW_LINE;
	AUTO(buffer_free) struct buffer origin = NEW_LINE;
	const struct value *ending = run_fetch(view->run, process->exit, &fetched);
	const struct wording wording = { view->run, view->clip };

	if (repeats_its_tool_call(&wording, process))
		line_quote(&line, STYLE_DATA, names_text(&view->run->commands, process->name), view->clip);
	else
		describe_process(&line, &wording, number);
	if (node->refusals)
		line_say(&line, STYLE_BAD, "  %s refused", count_figure(node->refusals).text);
	if (node->connections)
		line_say(&line, STYLE_WARNING, "  %s connection%s", count_figure(node->connections).text,
		         plural(node->connections));
	if (field_number(ending, "status") || field_number(ending, "signal")) {
		line_say(&line, STYLE_PLAIN, "  ");
		describe_status(&line, ending);
	}
	describe_origin(&origin, &wording, number);
	if (origin.length) {
		line_say(&line, STYLE_FAINT, "  ← ");
		buffer_append_text(&line, origin.data);
	}
	print_line(&view->printer, lead, buffer_text(&line));
}

static void print_tool_call(const struct view *view, uint32_t tool_call, const char *branches)
{
	const struct run *run = view->run;
	AUTO_FREE char *lead = said(STYLE_FAINT, "%7s %s", "", branches);
	AUTO(buffer_free) struct buffer line = NEW_LINE;

	line_say(&line, STYLE_FAINT, "tool call ");
	describe_tool_subject(&line, &(struct wording){ run, view->clip }, tool_call);
	if (run->events[run->tool_calls[tool_call].request].is_by_agent)
		line_say(&line, STYLE_FAINT, "  (the agent's account)");
	print_line(&view->printer, lead, buffer_text(&line));
}

static void print_node(const struct view *view, const struct node *nodes, uint32_t number, size_t depth,
                       bool *continues)
{
	AUTO(buffer_free) struct buffer branches = NEW_LINE;
	size_t drawn = depth < DRAWN_DEPTH_MAX ? depth : DRAWN_DEPTH_MAX;

	if (view->as_json) {
		print_process_json(view, &nodes[number], number, depth);
		return;
	}
	continues[drawn] = nodes[number].next_sibling != 0;
	for (size_t level = 1; level < drawn; level++)
		buffer_append_text(&branches, continues[level] ? "│  " : "   ");
	if (drawn > 0)
		buffer_append_text(&branches, continues[drawn] ? "├─ " : "└─ ");
	if (number > view->run->process_count)
		print_tool_call(view, number - view->run->process_count, buffer_text(&branches));
	else
		print_process(view, &nodes[number], number, buffer_text(&branches));
}

static void note_helpers(const struct view *view)
{
	const struct run *run = view->run;
	AUTO_FREE uint32_t *counts = must_calloc(run->commands.texts.count + 1, sizeof(uint32_t));
	AUTO(buffer_free) struct buffer line = NEW_LINE;
	size_t names = 0;

	for (uint32_t number = 1; number <= run->process_count; number++)
		counts[run->processes[number].name] += process_is_quiet_helper(run, number);
	for (uint32_t name = 0; name <= run->commands.texts.count; name++) {
		if (!counts[name] || names++ >= HELPER_NAMES_MAX)
			continue;
		line_say(&line, STYLE_FAINT, names > 1 ? ", " : "Folded the agent's uneventful helpers: ");
		line_quote(&line, STYLE_ASIDE, name ? names_text(&run->commands, name) : "?", view->clip);
		describe_repeats(&line, counts[name]);
	}
	line_say(&line, STYLE_FAINT, "%s (--all)", names > HELPER_NAMES_MAX ? " and others" : "");
	if (names)
		print_line(&view->printer, "", buffer_text(&line));
}

void print_tree(const struct view *view, const struct filter *filter)
{
	bool folds = !view->as_json && view->clip != UNCLIPPED && filter_is_empty(filter);
	AUTO_FREE struct node *nodes =
	        build_nodes(view->run, filter, folds, !view->as_json && filter_is_empty(filter));
	bool continues[DRAWN_DEPTH_MAX + 1] = { false };
	size_t depth = 0;

	for (uint32_t at = nodes[0].first_child; at;) {
		print_node(view, nodes, at, depth, continues);
		if (nodes[at].first_child) {
			at = nodes[at].first_child;
			depth++;
			continue;
		}
		for (; at && !nodes[at].next_sibling; depth--)
			at = nodes[at].parent;
		at = nodes[at].next_sibling;
	}
	if (folds)
		note_helpers(view);
	if (!view->as_json && !run_is_observed(view->run)) {
		AUTO_FREE char *note = said(
		        STYLE_FAINT,
		        "Without --observe, a process is known only if it or a descendant came to the gate.");

		print_line(&view->printer, "", note);
	}
}
