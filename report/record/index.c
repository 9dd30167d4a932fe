/* What the index keeps of each event, and how it joins events to processes, connections and tool calls. */
#include <stdio.h>
#include <string.h>

#include "common/path.h"
#include "common/text.h"
#include "report/record/run.h"

#define NAMESAKES_MAX 64
#define ANCESTRY_MAX 256
#define TOOL_CALLS_PER_REPLY_MAX 1024
/* How far back the other half of a lookup is looked for. */
#define TWIN_DISTANCE 8

static uint32_t narrow(int64_t number)
{
	return number < UINT32_MAX ? (uint32_t)number : UINT32_MAX;
}

/* A start time of 0 is unknown, and matches the pid's latest holder. */
static uint32_t find_process(struct run *run, uint32_t pid, uint64_t pid_start)
{
	uint32_t number = table_get(&run->process_by_pid, hash_number(0, pid));

	for (int i = 0; number && i < NAMESAKES_MAX; i++, number = run->processes[number].namesake) {
		struct process *process = &run->processes[number];

		if (!process->pid_start)
			process->pid_start = pid_start;
		if (!pid_start || process->pid_start == pid_start)
			return number;
	}
	return 0;
}

static uint32_t meet_process(struct run *run, uint32_t pid, uint64_t pid_start, int64_t time)
{
	if (!pid || pid == field_number(run->start, "pid"))
		return 0;
	uint32_t number = find_process(run, pid, pid_start);
	if (!number) {
		uint64_t hash = hash_number(0, pid);

		number = ADD_NUMBERED(run->processes, run->process_count);
		run->processes[number] =
		        (struct process){ .first_time = time,
			                  .pid_start = pid_start,
			                  .pid = pid,
			                  .namesake = table_get(&run->process_by_pid, hash) };
		table_set(&run->process_by_pid, hash, number);
	}
	struct process *process = &run->processes[number];
	if (time < process->first_time)
		process->first_time = time;
	if (time > process->last_time)
		process->last_time = time;
	return number;
}

/* npm puts its arguments in its name. */
static uint32_t meet_command(struct run *run, const struct value *fields)
{
	const char *comm = field_text(fields, "comm");

	return names_add(&run->commands, text_after(comm, "npm ") ? "npm" : comm);
}

static void index_ancestry(struct run *run, const struct value *fields, const struct event *event)
{
	const struct value *item = field_first(fields, "ancestry");
	uint32_t child = event->process;

	for (int i = 0; item && child && i < ANCESTRY_MAX; i++, item = value_next(item)) {
		uint32_t parent = meet_process(run, narrow(field_number(item, "pid")),
		                               (uint64_t)field_number(item, "pid_start"), event->time);

		if (parent && !run->processes[parent].last_exec)
			run->processes[parent].name = meet_command(run, item);
		if (!run->processes[child].parent)
			run->processes[child].parent = parent;
		child = parent;
	}
}

static uint32_t meet_tool_call(struct run *run, const char *id)
{
	uint64_t hash = hash_text(0, id);
	uint32_t number = *id ? table_get(&run->tool_call_by_id, hash) : 0;

	if (!number) {
		number = ADD_NUMBERED(run->tool_calls, run->tool_call_count);
		run->tool_calls[number].key = hash;
		table_set(&run->tool_call_by_id, hash, number);
	}
	return number;
}

static void index_exec(struct run *run, const struct value *fields, const struct event *event)
{
	uint32_t parent = meet_process(run, narrow(field_number(fields, "ppid")),
	                               (uint64_t)field_number(fields, "ppid_start"), event->time);
	struct process *process = &run->processes[event->process];
	const char *id = field_text(fields, "tool_call");

	if (!process->first_exec || event->time < run->events[process->first_exec].time) {
		process->first_exec = run->event_count;
		if (parent)
			process->parent = parent;
	}
	if (event->time >= run->events[process->last_exec].time) {
		process->last_exec = run->event_count;
		process->name =
		        event->actor ?: names_add(&run->commands, path_name(field_text(fields, "path")));
	}
	if (!*id)
		return;
	process->tool_call = meet_tool_call(run, id);
	process->starts_tool_call = true;

	struct tool_call *call = &run->tool_calls[process->tool_call];
	if (!call->process) {
		call->process = event->process;
		call->is_inferred = !text_equals(field_text(fields, "link"), "exact");
	}
}

static void index_process(struct run *run, const struct value *fields, struct event *event)
{
	event->actor = meet_command(run, fields);
	/* The launcher's own events name whoever asked it, from outside the jail. */
	if (text_equals(field_text(fields, "source"), "launcher"))
		return;
	event->process = meet_process(run, narrow(field_number(fields, "pid")),
	                              (uint64_t)field_number(fields, "pid_start"), event->time);
	if (!event->process)
		return;

	struct process *process = &run->processes[event->process];
	if (event->actor && !process->last_exec)
		process->name = event->actor;
	if (event->type == EVENT_EXIT)
		process->exit = run->event_count;
	process->calls_model |= event->type == EVENT_LLM && !field_is_true(fields, "inbound");
	if (event->type == EVENT_EXEC)
		index_exec(run, fields, event);
	index_ancestry(run, fields, event);
}

static uint32_t meet_host(struct run *run, const char *host, int64_t port)
{
	char text[NAME_LENGTH_MAX + 16];

	if (!*host || port == 0 || port == 80 || port == 443)
		return names_add(&run->hosts, host);
	snprintf(text, sizeof(text), strchr(host, ':') ? "[%.*s]:%u" : "%.*s:%u", NAME_LENGTH_MAX, host,
	         narrow(port));
	return names_add(&run->hosts, text);
}

static void count_bytes(struct connection *connection, const struct value *fields, const struct event *event,
                        uint32_t number)
{
	if (event->type == EVENT_CONNECT && field_is_set(fields, "bytes_sent")) {
		connection->sent = (uint64_t)field_number(fields, "bytes_sent");
		connection->received = (uint64_t)field_number(fields, "bytes_received");
		connection->closing = number;
	} else if (event->type == EVENT_HTTP && !connection->closing) {
		connection->sent += (uint64_t)field_number(fields, "request_bytes");
		connection->received += (uint64_t)field_number(fields, "response_bytes");
	}
}

static void index_connection(struct run *run, const struct value *fields, struct event *event, bool is_named)
{
	const char *cookie = field_text(fields, "conn");
	uint64_t hash = hash_text(0, cookie);

	if (*cookie)
		event->connection = table_get(&run->connection_by_cookie, hash);
	else if (event->type != EVENT_CONNECT || event->outcome == OUTCOME_DENY)
		return;
	if (!event->connection) {
		event->connection = ADD_NUMBERED(run->connections, run->connection_count);
		table_set(&run->connection_by_cookie, hash, event->connection);
	}

	struct connection *connection = &run->connections[event->connection];
	bool is_first_decision =
	        event->type == EVENT_CONNECT && event->outcome && !run->events[connection->opening].outcome;
	if (!connection->opening || is_first_decision)
		connection->opening = run->event_count;
	/* The name that TLS gives settles a guess. */
	bool settles = connection->guess && event->type == EVENT_TLS && is_named;
	if (event->host && (settles || !connection->host ||
	                    (is_named && (is_first_decision || !connection->host_is_name)))) {
		connection->host = event->host;
		connection->host_is_name = is_named;
		connection->guess = field_is_true(fields, "host_inferred") ? run->event_count : 0;
	}
	/* A later refusal, of a second request on it, does not undo what the first sent. */
	if (is_first_decision)
		connection->is_refused = event->outcome == OUTCOME_DENY;
	count_bytes(connection, fields, event, run->event_count);
}

/* A resolver asks for a name's IPv4 and IPv6 addresses at once. To a reader that is one attempt. */
static void pair_lookups(struct run *run, const struct value *fields, struct event *event)
{
	event->asks_ipv6 =
	        text_equals(field_text(fields, "qtype"), "AAAA") || field_number(fields, "qtype") == 28;
	for (uint32_t back = 1; back <= TWIN_DISTANCE && back < run->event_count; back++) {
		const struct event *earlier = event - back;

		if (earlier->type != EVENT_DNS || earlier->target != event->target ||
		    earlier->process != event->process)
			continue;
		if (earlier->count == event->count && earlier->asks_ipv6 != event->asks_ipv6)
			event->count = 0;
		return;
	}
}

static void index_network(struct run *run, const struct value *fields, struct event *event)
{
	const char *name = field_text(fields, "host");

	event->host = meet_host(run, *name ? name : field_text(fields, "addr"), field_number(fields, "port"));
	event->failed = field_is_set(fields, "error") || field_number(fields, "status") >= 400;
	event->latency_us = narrow(field_number(fields, "first_byte_us"));
	if (event->host)
		event->target = hash_text(0, *name ? name : names_text(&run->hosts, event->host));
	if (event->type == EVENT_DNS)
		pair_lookups(run, fields, event);
	else if (event->concern != CONCERN_WIDENED)
		index_connection(run, fields, event, *name != '\0');
}

static struct sum *tally_add(struct run *run, struct tally *tally, const char *name, uint64_t count)
{
	uint32_t number = names_add(&tally->names, *name ? name : "unknown");

	if (number > tally->count) {
		number = ADD_NUMBERED(tally->sums, tally->count);
		tally->sums[number].first_event = run->event_count;
	}
	tally->sums[number].count += count;
	return &tally->sums[number];
}

static void index_model_call(struct run *run, const struct value *fields)
{
	struct sum *sum = tally_add(run, &run->models, field_text(fields, "model"), 1);
	const struct value *item = field_first(fields, "tool_calls");

	sum->errors += field_is_set(fields, "error");
	sum->input_tokens += (uint64_t)field_number(fields, "input_tokens");
	sum->output_tokens += (uint64_t)field_number(fields, "output_tokens");
	sum->cached_tokens += (uint64_t)field_number(fields, "cached_tokens");
	sum->duration_us += (uint64_t)field_number(fields, "duration_us");
	for (uint32_t i = 0; item && i < TOOL_CALLS_PER_REPLY_MAX; i++, item = value_next(item)) {
		uint32_t number = meet_tool_call(run, field_text(item, "id"));

		run->tool_calls[number].request = run->event_count;
		run->tool_calls[number].position = i;
		run->tool_calls[number].is_shell = field_is_true(item, "shell");
		if (i == 0)
			run->events[run->event_count].first_tool_call = number;
	}
}

static struct sum *tally_pair(struct run *run, struct tally *tally, const char *subject, const char *reason,
                              uint64_t count)
{
	char text[NAME_LENGTH_MAX];

	snprintf(text, sizeof(text), "%.100s%s%.190s", subject, *subject && *reason ? ": " : "", reason);
	return tally_add(run, tally, text, count);
}

/* As opposed to git's own files, caches and the agent's state. */
static bool is_work_file(const struct run *run, const char *path)
{
	const char *inside = text_after(path, run->workspace);

	return inside && *inside == '/' && !strstr(inside, "/.git/");
}

static void index_totals(struct run *run, const struct value *fields, const struct event *event)
{
	/* A gateway in the jail sees each call twice: as it comes in, and as it goes on. */
	if (event->type == EVENT_LLM && !field_is_true(fields, "inbound"))
		index_model_call(run, fields);
	else if (event->type == EVENT_TOOL_RESULT)
		table_set(&run->result_by_id, hash_text(0, field_text(fields, "tool_call")),
		          run->event_count);
	else if (event->type == EVENT_SECRETS)
		run->secrets = run->event_count;
	else if (event->type == EVENT_CHECKPOINT)
		run->checkpoint = run->event_count;
	else if (event->type == EVENT_GAP)
		tally_pair(run, &run->gaps, field_text(fields, "what"), field_text(fields, "reason"),
		           event->count)
		        ->bytes += (uint64_t)field_number(fields, "bytes");
	else if (event->type == EVENT_TLS && !field_is_true(fields, "decoded"))
		tally_pair(run, &run->undecoded, field_text(fields, "comm"), field_text(fields, "reason"), 1);
	else if (event->type == EVENT_FILE && !event->outcome && !event->concern &&
	         is_work_file(run, field_text(fields, "path")))
		table_set(&run->changed_paths, hash_text(0, field_text(fields, "path")), run->event_count);
}

static uint64_t hash_target(const struct value *fields)
{
	uint64_t hash = hash_text(hash_text(0, field_text(fields, "op")), field_text(fields, "path"));

	return hash_number(hash_text(hash, field_text(fields, "name")),
	                   (uint64_t)field_number(fields, "port"));
}

static bool reaches_network(const struct event *event)
{
	return event->type == EVENT_DNS || event->type == EVENT_CONNECT || event->type == EVENT_TLS ||
	       event->type == EVENT_HTTP || event->type == EVENT_WS || event->type == EVENT_LLM;
}

/* A changed protected file is found when the run ends. It belongs to the process that changed it last. */
static void index_change(struct run *run, const struct value *fields, struct event *event)
{
	uint64_t path = hash_text(0, field_text(fields, "path"));
	const struct event *writer = &run->events[table_get(&run->writers, path)];

	if (event->concern != CONCERN_PROTECTED_CHANGE && event->process) {
		table_set(&run->writers, path, run->event_count);
		if (field_is_set(fields, "from"))
			table_set(&run->writers, hash_text(0, field_text(fields, "from")), run->event_count);
	} else if (writer->process) {
		event->process = writer->process;
		event->actor = writer->actor;
		event->time = writer->time;
	}
}

void index_event(struct run *run, const struct value *fields, struct event event)
{
	uint32_t number = ADD_NUMBERED(run->events, run->event_count);
	struct event *added = &run->events[number];

	*added = event;
	added->outcome = name_position(outcome_names, OUTCOME_COUNT, field_text(fields, "verdict"));
	added->count = narrow(field_number(fields, "count")) ?: 1;
	added->concern = (uint8_t)concern_of(fields, (struct site){ run->home, run->workspace });
	added->has_secret = event.type == EVENT_TOOL_RESULT && field_is_true(fields, "has_secret");
	if (added->concern)
		added->target = hash_target(fields);
	if (number == 1 || event.time < run->first_time)
		run->first_time = event.time;
	if (event.time > run->last_time)
		run->last_time = event.time;
	if (event.type != EVENT_START && event.type != EVENT_END)
		index_process(run, fields, added);
	if (reaches_network(added) && !field_is_true(fields, "inbound"))
		index_network(run, fields, added);
	if (event.type == EVENT_FILE && !added->outcome)
		index_change(run, fields, added);
	index_totals(run, fields, added);
}
