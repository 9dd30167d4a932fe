/* A sentence for each type of event. */
#include <inttypes.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/render/describe.h"
#include "report/render/workspace.h"

#define FILE_CLIP 100
#define ALERTS_SHOWN 3
#define CANDIDATES_SHOWN 4

static const struct {
	const char *op;
	const char *attempt;
	const char *deed;
} file_verbs[] = {
	{ "read", "read", "read" },
	{ "write", "write", "wrote" },
	{ "exec", "run", "ran" },
	{ "create", "create", "created" },
	{ "remove", "remove", "removed" },
	{ "rename", "rename", "renamed a file to" },
	{ "chmod", "change the mode of", "changed the mode of" },
	{ "chown", "change the owner of", "changed the owner of" },
	{ "xattr", "change attributes of", "changed attributes of" },
	{ NULL, "change", "changed" },
};

static size_t find_file_verb(const struct value *fields)
{
	size_t i = 0;

	while (file_verbs[i].op && !text_equals(file_verbs[i].op, field_text(fields, "op")))
		i++;
	return i;
}

/* Several names led to the address, and nothing on the wire said which was meant. */
static void describe_guess(struct buffer *line, const struct wording *wording, const struct event *event,
                           const struct value *fields)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	int shown = 0;

	if (event->connection && !event_is_refusal(event))
		fields =
		        run_fetch(wording->run, wording->run->connections[event->connection].guess, &fetched);
	if (!field_is_true(fields, "host_inferred"))
		return;
	line_say(line, STYLE_FAINT, " (inferred");
	for (const struct value *name = field_first(fields, "host_candidates");
	     name && shown <= CANDIDATES_SHOWN; name = value_next(name)) {
		if (text_equals(value_text(name), field_text(fields, "host")))
			continue;
		line_say(line, STYLE_FAINT, "%s%s", shown ? ", or " : "; or ",
		         shown == CANDIDATES_SHOWN ? "others" : "");
		if (shown++ < CANDIDATES_SHOWN)
			line_quote(line, STYLE_ASIDE, value_text(name), wording->clip);
	}
	line_say(line, STYLE_FAINT, ")");
}

static void describe_peer(struct buffer *line, const struct wording *wording, const struct event *event,
                          const struct value *fields)
{
	const char *name = field_text(fields, "host");
	uint32_t host = event_host(wording->run, event);

	/* The index stops telling hosts apart at its limit; the event still knows its own. */
	if (host > NAMES_MAX || event->concern == CONCERN_FRONTING)
		line_quote(line, STYLE_DATA, *name ? name : field_text(fields, "addr"), wording->clip);
	else if (host)
		line_quote(line, STYLE_DATA, names_text(&wording->run->hosts, host), wording->clip);
	else if (*field_text(fields, "path"))
		describe_path(line, wording, field_text(fields, "path"));
	else if (field_is_set(fields, "port"))
		line_say(line, STYLE_PLAIN, "port %" PRId64, field_number(fields, "port"));
	else
		line_say(line, STYLE_PLAIN, "an unnamed peer");
	describe_guess(line, wording, event, fields);
}

void describe_subject(struct buffer *line, const struct wording *wording, uint32_t event,
                      const struct value *fields)
{
	const struct event *shown = &wording->run->events[event];

	if (shown->type == EVENT_SYSCALL)
		line_quote(line, STYLE_DATA, field_text(fields, "name"), WORD_CLIP);
	else if (shown->type == EVENT_SIGNAL)
		line_say(line, STYLE_PLAIN, "process %" PRId64, field_number(fields, "target_pid"));
	else if (shown->type == EVENT_FILE || shown->type == EVENT_EXEC)
		describe_path(line, wording, field_text(fields, "path"));
	else
		describe_peer(line, wording, shown, fields);
}

/* Adds ", " and a field that explains, if the event has it. */
static void describe_aside(struct buffer *line, const struct wording *wording, const char *lead,
                           const char *text)
{
	if (!*text)
		return;
	line_say(line, STYLE_FAINT, "%s", lead);
	line_quote(line, STYLE_ASIDE, text, wording->clip);
}

static const char *attempt_verb(const struct event *event, const struct value *fields)
{
	switch (event->type) {
	case EVENT_FILE:
		return file_verbs[find_file_verb(fields)].attempt;
	case EVENT_EXEC:
		return "run";
	case EVENT_DNS:
		return "look up";
	case EVENT_HTTP:
		return "send a request to";
	case EVENT_LISTEN:
		return "listen on";
	case EVENT_SYSCALL:
		return "call";
	case EVENT_SIGNAL:
		return "signal";
	default:
		return text_equals(field_text(fields, "proto"), "udp") ? "send UDP to" : "connect to";
	}
}

static void describe_carried(struct buffer *line, const struct value *item, bool is_alert)
{
	for (int i = 0; item && i < ALERTS_SHOWN; i++, item = value_next(item)) {
		line_say(line, STYLE_PLAIN, i ? ", " : ": ");
		if (i == 0)
			line_say(line, is_alert ? STYLE_BAD : STYLE_WARNING, "carried ");
		if (!is_alert)
			line_say(line, STYLE_PLAIN, "a redacted ");
		line_quote(line, STYLE_DATA, field_text(item, "kind"), WORD_CLIP);
		if (*field_text(item, "file")) {
			line_say(line, STYLE_PLAIN, " from ");
			line_quote(line, STYLE_DATA, field_text(item, "file"), FILE_CLIP);
		}
		line_say(line, STYLE_PLAIN, " in ");
		line_quote(line, STYLE_DATA, field_text(item, "place"), WORD_CLIP);
	}
	if (item)
		line_say(line, STYLE_PLAIN, " and more");
}

static void describe_alerts(struct buffer *line, const struct value *fields)
{
	const struct value *alert = field_first(fields, "alerts");

	describe_carried(line, alert ?: field_first(fields, "redacted"), alert != NULL);
}

static void describe_refusal(struct buffer *line, const struct wording *wording, uint32_t number,
                             const struct value *fields)
{
	const struct event *event = &wording->run->events[number];

	line_say(line, STYLE_PLAIN, "tried to %s ", attempt_verb(event, fields));
	describe_subject(line, wording, number, fields);
	if (event->type == EVENT_HTTP) {
		const char *path = field_text(fields, "path");
		AUTO_FREE char *request =
		        must_format("%s %.*s", field_text(fields, "method"), (int)strcspn(path, "?"), path);

		describe_aside(line, wording, ", ", request);
	}
	line_say(line, STYLE_PLAIN, ": ");
	if (event->outcome == OUTCOME_DENY)
		line_say(line, STYLE_BAD, "refused");
	else
		line_say(line, STYLE_WARNING, "let through, would be refused");
	if (text_equals(field_text(fields, "source"), "predicted"))
		line_say(line, STYLE_FAINT, " (predicted)");
	/* Where a flag would allow it, no rule matched, and saying so adds nothing. */
	if (event_severity(event) < SEVERITY_CRITICAL && !*field_text(fields, "hint"))
		describe_aside(line, wording, ", ", field_text(fields, "rule"));
	describe_alerts(line, fields);
}

static void describe_request(struct buffer *line, const struct wording *wording, const struct value *fields)
{
	const char *path = field_text(fields, "path");
	/* A query is content, like a body, so only the unclipped views show it. */
	size_t length = wording->clip == UNCLIPPED ? strlen(path) : strcspn(path, "?");
	AUTO_FREE char *request =
	        must_format("%s %s%.*s%s", field_text(fields, "method"), field_text(fields, "host"),
	                    (int)length, path, path[length] ? "?…" : "");

	line_say(line, STYLE_PLAIN, field_is_true(fields, "inbound") ? "served " : "sent ");
	line_quote(line, STYLE_DATA, request, wording->clip);
	if (field_number(fields, "request_bytes"))
		line_say(line, STYLE_PLAIN, " (%s)",
		         size_figure((uint64_t)field_number(fields, "request_bytes")).text);
	int64_t status = field_number(fields, "status");
	if (status)
		line_say(line, status >= 400 ? STYLE_WARNING : STYLE_FAINT, " → %" PRId64, status);
	if (field_is_true(fields, "host_mismatch"))
		describe_aside(line, wording, ", inside a connection to ", field_text(fields, "sni"));
	describe_alerts(line, fields);
	describe_aside(line, wording, ", incomplete: ", field_text(fields, "incomplete"));
	describe_aside(line, wording, ", exchange ", field_text(fields, "id"));
}

static void describe_model_call(struct buffer *line, const struct wording *wording,
                                const struct value *fields)
{
	const struct value *call = field_first(fields, "tool_calls");

	line_say(line, STYLE_PLAIN, "asked ");
	line_quote(line, STYLE_DATA, field_text(fields, "model"), WORD_CLIP);
	line_say(line, STYLE_FAINT, ": %s tokens in, %s out",
	         count_figure((uint64_t)field_number(fields, "input_tokens")).text,
	         count_figure((uint64_t)field_number(fields, "output_tokens")).text);
	describe_aside(line, wording, ", calls ", field_text(call, "name"));
	describe_aside(line, wording, " ", field_text(call, "subject"));
	if (value_next(call))
		line_say(line, STYLE_FAINT, " and more");
	describe_aside(line, wording, ", failed: ", field_text(fields, "error"));
}

static void describe_result(struct buffer *line, const struct wording *wording, const struct value *fields)
{
	line_say(line, STYLE_PLAIN,
	         field_is_true(fields, "failed") ? "got an error from " : "got the result of ");
	describe_tool_subject(line, wording,
	                      run_find_tool_call(wording->run, field_text(fields, "tool_call")));
	line_say(line, STYLE_FAINT, " (%s)", size_figure((uint64_t)field_number(fields, "bytes")).text);
	if (field_is_true(fields, "has_secret"))
		line_say(line, STYLE_WARNING, ", which held a secret");
}

/* The words before the subject, for events that are told as verb, subject and remarks. */
static const char *deed_verb(const struct event *event, const struct value *fields)
{
	switch (event->type) {
	case EVENT_FILE:
		if (event->concern != CONCERN_PROTECTED_CHANGE)
			return file_verbs[find_file_verb(fields)].deed;
		return text_equals(field_text(fields, "change"), "added")     ? "added"
		       : text_equals(field_text(fields, "change"), "removed") ? "removed"
		                                                              : "modified";
	case EVENT_DNS:
		return "looked up";
	case EVENT_LISTEN:
		return "listened on";
	case EVENT_SYSCALL:
		return "called";
	case EVENT_SIGNAL:
		return "signalled";
	case EVENT_TLS:
		return "began TLS with";
	case EVENT_WS:
		return text_equals(field_text(fields, "direction"), "sent") ? "sent a WebSocket message to"
		                                                            : "got a WebSocket message from";
	default:
		if (event->concern == CONCERN_WIDENED)
			return "was told to allow";
		if (event->failed)
			return "could not connect to";
		return field_is_set(fields, "bytes_sent") ? "finished with" : "connected to";
	}
}

static void describe_deed(struct buffer *line, const struct wording *wording, uint32_t number,
                          const struct value *fields)
{
	const struct event *event = &wording->run->events[number];

	line_say(line, STYLE_PLAIN, "%s ", deed_verb(event, fields));
	describe_subject(line, wording, number, fields);
	if (field_is_set(fields, "bytes_sent"))
		line_say(line, STYLE_FAINT, ": %s sent, %s received",
		         size_figure((uint64_t)field_number(fields, "bytes_sent")).text,
		         size_figure((uint64_t)field_number(fields, "bytes_received")).text);
	if (event->type == EVENT_WS)
		line_say(line, STYLE_FAINT, " (%s)",
		         size_figure((uint64_t)field_number(fields, "bytes")).text);
	if (event->type == EVENT_TLS && !field_is_true(fields, "decoded"))
		line_say(line, STYLE_WARNING, ", not decoded");
	if (field_is_true(fields, "exposed"))
		line_say(line, STYLE_WARNING, ", open to other machines");
	describe_alerts(line, fields);
	describe_aside(line, wording, ": ", field_text(fields, "reason"));
	describe_aside(line, wording, ": ", field_text(fields, "error"));
	describe_aside(line, wording, ", from ", field_text(fields, "from"));
	describe_aside(line, wording, ", see ", field_text(fields, "diff"));
}

void describe_event(struct buffer *line, const struct wording *wording, uint32_t event,
                    const struct value *fields)
{
	const struct event *shown = &wording->run->events[event];

	if (event_is_refusal(shown)) {
		describe_refusal(line, wording, event, fields);
	} else if (shown->type == EVENT_START || shown->type == EVENT_EXEC) {
		line_say(line, STYLE_PLAIN,
		         shown->type == EVENT_START          ? "started "
		         : field_is_true(fields, "existing") ? "was running "
		                                             : "ran ");
		describe_argv(line, wording, value_get(fields, "argv"));
	} else if (shown->type == EVENT_END || shown->type == EVENT_EXIT) {
		line_say(line, STYLE_PLAIN, "ended: ");
		describe_status(line, fields);
	} else if (shown->type == EVENT_HTTP) {
		describe_request(line, wording, fields);
	} else if (shown->type == EVENT_LLM) {
		describe_model_call(line, wording, fields);
	} else if (shown->type == EVENT_TOOL_RESULT) {
		describe_result(line, wording, fields);
	} else if (shown->type == EVENT_SECRETS) {
		line_say(line, STYLE_PLAIN, "learnt %s secret%s from files",
		         count_figure((uint64_t)field_number(fields, "values")).text,
		         plural((uint64_t)field_number(fields, "values")));
	} else if (shown->type == EVENT_CHECKPOINT) {
		describe_checkpoint(line, wording, fields);
	} else if (shown->type == EVENT_ANSWER) {
		line_say(line, STYLE_PLAIN,
		         text_equals(field_text(fields, "op"), "save") ? "saved for later runs: "
		                                                       : "declined ");
		line_quote(line, STYLE_DATA, field_text(fields, "flag"), wording->clip);
	} else if (shown->type == EVENT_MODE) {
		line_say(line, STYLE_PLAIN, "switched to ");
		line_quote(line, STYLE_DATA, field_text(fields, "mode"), WORD_CLIP);
	} else if (shown->type == EVENT_GAP) {
		line_say(line, STYLE_WARNING, "has a gap");
		describe_aside(line, wording, " in ", field_text(fields, "what"));
		describe_aside(line, wording, ": ", field_text(fields, "reason"));
	} else {
		describe_deed(line, wording, event, fields);
	}
}
