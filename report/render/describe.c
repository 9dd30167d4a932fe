/* The words for paths, commands, processes and tool calls. describe_event.c makes sentences of them. */
#include "report/render/describe.h"

#include <inttypes.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"

#define PROCESSES_SEARCHED 1000

void describe_path(struct buffer *line, const struct wording *wording, const char *path)
{
	AUTO_FREE char *shown = path_abbreviate(path, *wording->run->home ? wording->run->home : NULL);

	line_quote(line, STYLE_DATA, shown, wording->clip);
}

static void append_shell_word(struct buffer *out, const char *word)
{
	if (*word && !word[strcspn(word, " \t\n'\"\\$`|&;<>()*?#")]) {
		buffer_append_text(out, word);
		return;
	}
	char quote = strchr(word, '\'') && !strpbrk(word, "\"\\$`") ? '"' : '\'';
	buffer_append_char(out, quote);
	for (; *word; word++)
		if (*word == quote)
			buffer_append_text(out, "'\\''");
		else
			buffer_append_char(out, *word);
	buffer_append_char(out, quote);
}

void describe_argv(struct buffer *line, const struct wording *wording, const struct value *argv)
{
	AUTO(buffer_free) struct buffer command = NEW_LINE;

	for (const struct value *word = value_first(argv); word; word = value_next(word)) {
		bool is_first = word == value_first(argv);
		bool drops_folder = is_first && wording->clip != UNCLIPPED;

		if (!is_first)
			buffer_append_char(&command, ' ');
		append_shell_word(&command, drops_folder ? path_name(value_text(word)) : value_text(word));
	}
	line_quote(line, STYLE_DATA, buffer_text(&command), wording->clip);
}

void describe_process(struct buffer *line, const struct wording *wording, uint32_t process)
{
	const struct process *shown = &wording->run->processes[process];
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *argv = value_get(run_fetch(wording->run, shown->last_exec, &fetched), "argv");

	if (value_first(argv))
		describe_argv(line, wording, argv);
	else
		line_quote(line, STYLE_DATA,
		           shown->name ? names_text(&wording->run->commands, shown->name) : "?", WORD_CLIP);
}

const char *tool_call_input(const struct value *call)
{
	if (*field_text(call, "command"))
		return field_text(call, "command");
	return field_text(call, *field_text(call, "arguments") ? "arguments" : "subject");
}

void describe_tool_call(struct buffer *line, const struct wording *wording, uint32_t tool_call,
                        uint32_t process)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *call = run_fetch_tool_call(wording->run, tool_call, &fetched);
	const char *input = tool_call_input(call);

	if (call) {
		line_quote(line, STYLE_ACTOR, field_text(call, "name"), WORD_CLIP);
		line_say(line, STYLE_PLAIN, *input ? ": " : process ? " ran " : "");
	}
	if (*input)
		line_quote(line, STYLE_DATA, input, wording->clip);
	else if (process)
		describe_process(line, wording, process);
}

/* An agent's shell has the command somewhere in a long wrapper, and a login shell starts helpers first. */
static uint32_t find_main_process(const struct run *run, uint32_t tool_call)
{
	uint32_t first = run->tool_calls[tool_call].process, chosen = first;

	for (uint32_t number = first;
	     first && number <= run->process_count && number - first < PROCESSES_SEARCHED; number++) {
		if (run->processes[number].tool_call != tool_call || process_is_shell(run, number))
			continue;
		chosen = number;
		if (number == first)
			break;
	}
	return chosen;
}

void describe_tool_subject(struct buffer *line, const struct wording *wording, uint32_t tool_call)
{
	const struct run *run = wording->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *call = run_fetch_tool_call(run, tool_call, &fetched);
	const char *subject = field_text(call, "subject"), *command = field_text(call, "command");
	const char *inside = *run->workspace ? text_after(subject, run->workspace) : NULL;

	if (call)
		line_quote(line, STYLE_ACTOR, field_text(call, "name"), WORD_CLIP);
	else
		line_say(line, STYLE_PLAIN, "a tool call");
	if (*subject) {
		line_say(line, STYLE_PLAIN, " ");
		describe_path(line, wording, inside && *inside == '/' ? inside + 1 : subject);
	} else if (*command || run->tool_calls[tool_call].process) {
		line_say(line, STYLE_PLAIN, ": ");
		if (*command)
			line_quote(line, STYLE_DATA, command, wording->clip);
		else
			describe_process(line, wording, find_main_process(run, tool_call));
	}
}

void describe_actor(struct buffer *line, const struct run *run, const struct event *event)
{
	uint32_t name = event->actor ?: run->processes[event->process].name;

	if (name)
		line_quote(line, STYLE_ACTOR, names_text(&run->commands, name), WORD_CLIP);
	else if (event->is_by_agent)
		line_say(line, STYLE_PLAIN, "the agent, by its own account,");
	else if (event->concern == CONCERN_PROTECTED_CHANGE ||
	         (event->type == EVENT_CHECKPOINT && event->concern))
		line_say(line, STYLE_PLAIN, "the run");
	else
		line_say(line, STYLE_PLAIN,
		         event->process || event_is_refusal(event) ? "a process" : "agentjail");
}

void describe_status(struct buffer *line, const struct value *fields)
{
	int64_t signal = field_number(fields, "signal"), status = field_number(fields, "status");

	if (field_is_set(fields, "stopped_on"))
		line_say(line, STYLE_WARNING, "stopped by --stop-on");
	else if (field_is_true(fields, "timed_out"))
		line_say(line, STYLE_WARNING, "timed out");
	else if (signal)
		line_say(line, STYLE_WARNING, "killed by signal %" PRId64, signal);
	else if (!field_is_set(fields, "status"))
		line_quote(line, STYLE_ASIDE,
		           *field_text(fields, "reason") ? field_text(fields, "reason") : "ended", WORD_CLIP);
	else
		line_say(line, status ? STYLE_WARNING : STYLE_FAINT, "exit %" PRId64, status);
}

void describe_repeats(struct buffer *line, uint64_t count)
{
	if (count > 1)
		line_say(line, STYLE_FAINT, " ×%s", count_figure(count).text);
}
