#include "report/record/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/record.h"
#include "common/text.h"

/* About 7 GiB of index, and far beyond any record that a disk would be left to hold. */
#define EVENTS_MAX 100000000

const char *const event_type_names[EVENT_TYPE_COUNT] = {
	"",       "start", "end",     "exec",    "exit",        "dns",        "connect",
	"listen", "file",  "syscall", "signal",  "tls",         "http",       "ws",
	"llm",    "gap",   "mode",    "secrets", "tool_result", "checkpoint", "answer",
};

const char *const outcome_names[OUTCOME_COUNT] = { "", "allow", "deny", "would-deny" };

uint8_t name_position(const char *const *names, size_t count, const char *name)
{
	for (size_t i = 1; i < count; i++)
		if (names[i][0] == name[0] && text_equals(names[i], name))
			return (uint8_t)i;
	return 0;
}

int run_open(struct run *run, const char *folder, struct error *error)
{
	AUTO_FREE char *path = path_join(folder, RECORD_EVENTS_FILE);
	struct stat status;

	*run = (struct run){
		.folder = must_strdup(folder),
		.id = "",
		.home = "",
		.workspace = "",
		.events = must_calloc(1, sizeof(struct event)),
		.processes = must_calloc(1, sizeof(struct process)),
		.connections = must_calloc(1, sizeof(struct connection)),
		.tool_calls = must_calloc(1, sizeof(struct tool_call)),
	};
	run->reader = reader_of(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
	if (run->reader.fd < 0 && errno == ENOENT)
		return FAIL(error, ENOENT, "%s is not a run folder: it has no " RECORD_EVENTS_FILE, folder);
	if (run->reader.fd < 0 || fstat(run->reader.fd, &status) < 0)
		return FAIL_ERRNO(error, "cannot open %s", path);
	return S_ISREG(status.st_mode) ? 0 : FAIL(error, EINVAL, "%s is not a plain file", path);
}

static int keep_start(struct run *run, const struct raw_line *line, struct error *error)
{
	run->start = document_parse(&run->start_document, line->bytes, line->length);
	run->id = field_text(run->start, "run");
	run->home = field_text(run->start, "home");
	run->workspace = field_text(run->start, "workspace");

	int64_t format = field_number(run->start, "format");
	if (format > RECORD_FORMAT)
		return FAIL(error, EPROTO,
		            "%s is a record of format %" PRId64 ", and this agentjail (" AGENTJAIL_VERSION
		            ") reads up to format %d: open it with a newer one",
		            run->folder, format, RECORD_FORMAT);
	return 0;
}

static int take_line(struct run *run, struct document *document, const struct raw_line *line,
                     struct error *error)
{
	const struct value *fields = line->bytes ? document_parse(document, line->bytes, line->length) : NULL;
	const char *type = field_text(fields, "type");
	struct event event = { .offset = line->offset, .length = (uint32_t)line->length };

	event.type = name_position(event_type_names, EVENT_TYPE_COUNT, type);
	/* Before the time is looked at, which a newer format may spell in another way. */
	if (event.type == EVENT_START && !run->start) {
		int r = keep_start(run, line, error);
		if (r < 0)
			return r;
	}
	if (!*type || !time_parse(field_text(fields, "time"), &event.time)) {
		if (run->damaged_lines++ == 0)
			run->first_damaged_line = run->reader.line_number;
		return 0;
	}
	if (event.type == EVENT_END)
		run->end = document_parse(&run->end_document, line->bytes, line->length);
	if (run->event_count == EVENTS_MAX)
		return FAIL(error, EFBIG, "%s holds more than %d events", run->folder, EVENTS_MAX);
	event.is_by_agent = text_equals(field_text(fields, "source"), "agent");
	/* The agent's own account comes last, and counts only where nothing better is to be had. */
	if (event.is_by_agent &&
	    (run->captured_model_calls || (event.type != EVENT_LLM && event.type != EVENT_TOOL_RESULT)))
		return 0;
	run->captured_model_calls += event.type == EVENT_LLM && !event.is_by_agent;
	run->type_counts[event.type]++;
	if (event.type != EVENT_UNKNOWN)
		index_event(run, fields, event);
	return 0;
}

int run_read(struct run *run, uint64_t limit, struct error *error)
{
	AUTO(document_free) struct document document = { 0 };
	uint64_t lines = 0;

	for (struct raw_line line; lines < limit; lines++) {
		int r = reader_next(&run->reader, &line);

		if (r < 0)
			return FAIL(error, -r, "cannot read the record in %s: %s", run->folder, strerror(-r));
		if (r == 0)
			break;
		if (line.length > 0 || !line.bytes)
			r = take_line(run, &document, &line, error);
		if (r < 0)
			return r;
	}
	return lines > 0;
}

void run_check_seal(struct run *run)
{
	seal_free(&run->seal);
	seal_check(run->folder, NULL, &run->seal);
	run->has_checked_seal = true;
}

static void tally_free(struct tally *tally)
{
	names_free(&tally->names);
	free(tally->sums);
}

void run_free(struct run *run)
{
	if (!run->folder)
		return;
	free(run->folder);
	reader_free(&run->reader);
	seal_free(&run->seal);
	document_free(&run->start_document);
	document_free(&run->end_document);
	free(run->events);
	free(run->processes);
	free(run->connections);
	free(run->tool_calls);
	free(run->order);
	names_free(&run->commands);
	names_free(&run->hosts);
	tally_free(&run->models);
	tally_free(&run->gaps);
	tally_free(&run->undecoded);
	table_free(&run->process_by_pid);
	table_free(&run->connection_by_cookie);
	table_free(&run->tool_call_by_id);
	table_free(&run->result_by_id);
	table_free(&run->changed_paths);
	table_free(&run->writers);
	*run = (struct run){ 0 };
}

const struct value *run_fetch(const struct run *run, uint32_t event, struct fetched *fetched)
{
	const struct event *wanted = &run->events[event];

	if (event == fetched->event)
		return fetched->fields;
	fetched->event = event;
	fetched->fields = NULL;
	fetched->line = must_resize(fetched->line, wanted->length, 1);
	if (event && pread(run->reader.fd, fetched->line, wanted->length, (off_t)wanted->offset) ==
	                     (ssize_t)wanted->length)
		fetched->fields = document_parse(&fetched->document, fetched->line, wanted->length);
	return fetched->fields;
}

const struct value *run_fetch_tool_call(const struct run *run, uint32_t tool_call, struct fetched *fetched)
{
	const struct tool_call *call = &run->tool_calls[tool_call];
	const struct value *item = field_first(run_fetch(run, call->request, fetched), "tool_calls");

	for (uint32_t i = 0; i < call->position; i++)
		item = value_next(item);
	return item;
}

uint32_t run_find_tool_call(const struct run *run, const char *id)
{
	return *id ? table_get(&run->tool_call_by_id, hash_text(0, id)) : 0;
}

uint32_t run_find_result(const struct run *run, uint32_t tool_call)
{
	return table_get(&run->result_by_id, run->tool_calls[tool_call].key);
}

void fetched_free(struct fetched *fetched)
{
	document_free(&fetched->document);
	free(fetched->line);
}

bool event_is_refusal(const struct event *event)
{
	return event->outcome == OUTCOME_DENY || event->outcome == OUTCOME_WOULD_DENY;
}

enum severity event_severity(const struct event *event)
{
	return concern_kinds[event->concern].severity;
}

uint32_t event_host(const struct run *run, const struct event *event)
{
	uint32_t host = run->connections[event->connection].host;

	return host && !event_is_refusal(event) ? host : event->host;
}

bool run_is_observed(const struct run *run)
{
	return field_is_true(run->start, "observe") || run->type_counts[EVENT_EXEC] > 0;
}

bool run_has_layer(const struct run *run, const char *layer)
{
	for (const struct value *item = field_first(run->start, "layers"); item; item = value_next(item))
		if (text_equals(value_text(item), layer))
			return true;
	return false;
}

const char *run_state(const struct run *run)
{
	return run->end ? "ended" : run->is_live ? "live" : "cut";
}

int64_t run_duration(const struct run *run)
{
	if (field_is_set(run->end, "duration_us"))
		return field_number(run->end, "duration_us");
	return (run->is_live && !run->end ? time_now_us() : run->last_time) - run->first_time;
}
