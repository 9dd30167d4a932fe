#include "report/export/spans.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/record.h"
#include "common/text.h"
#include "report/export/protobuf.h"
#include "report/render/views.h"

#define NAME_CLIP 120
#define LIST_MAX 256
#define TITLES_MAX 20

/* Field numbers, from opentelemetry-proto. */
enum {
	REQUEST_RESOURCE_SPANS = 1,
	RESOURCE_SPANS_RESOURCE = 1,
	RESOURCE_SPANS_SCOPE_SPANS = 2,
	RESOURCE_ATTRIBUTES = 1,
	SCOPE_SPANS_SCOPE = 1,
	SCOPE_SPANS_SPANS = 2,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	SPAN_TRACE_ID = 1,
	SPAN_ID = 2,
	SPAN_PARENT_ID = 4,
	SPAN_NAME = 5,
	SPAN_KIND = 6,
	SPAN_START = 7,
	SPAN_END = 8,
	SPAN_ATTRIBUTES = 9,
	SPAN_STATUS = 15,
	STATUS_MESSAGE = 2,
	STATUS_CODE = 3,
	PAIR_KEY = 1,
	PAIR_VALUE = 2,
	ANY_STRING = 1,
	ANY_INT = 3,
	ANY_ARRAY = 5,
	ARRAY_VALUES = 1,
};

enum {
	KIND_INTERNAL = 1,
	KIND_CLIENT = 3,
	STATUS_ERROR = 2,
};

enum origin {
	OF_TRACE,
	OF_RUN,
	OF_TOOL_CALL,
	OF_PROCESS,
	OF_CONNECTION,
	OF_EVENT,
};

struct outline {
	uint64_t id;
	uint64_t parent;
	const char *name;
	bool is_client;
	int64_t start;
	int64_t end;
};

/* A record's field, and the attribute that it becomes. A list ends with NULL. */
struct mapping {
	const char *field;
	const char *attribute;
};

static uint64_t id_of(const struct spans *spans, enum origin origin, uint32_t number)
{
	const char *run = spans->run->id;
	const uint64_t parts[] = { origin, number, text_hash(run, strlen(run)),
		                   (uint64_t)spans->run->events[1].time };

	return text_hash(parts, sizeof(parts)) ?: 1;
}

static uint64_t id_of_owner(const struct spans *spans, uint32_t process)
{
	return id_of(spans, process ? OF_PROCESS : OF_RUN, process);
}

static size_t open_span(struct spans *spans, struct outline outline)
{
	const uint64_t trace[] = { id_of(spans, OF_TRACE, 0), id_of(spans, OF_TRACE, 1) };
	struct buffer *out = &spans->out;
	size_t opened = protobuf_open(out, SCOPE_SPANS_SPANS);

	protobuf_put_bytes(out, SPAN_TRACE_ID, trace, sizeof(trace));
	protobuf_put_bytes(out, SPAN_ID, &outline.id, sizeof(outline.id));
	if (outline.parent)
		protobuf_put_bytes(out, SPAN_PARENT_ID, &outline.parent, sizeof(outline.parent));
	protobuf_put_string(out, SPAN_NAME, outline.name, NAME_LENGTH_MAX);
	protobuf_put_number(out, SPAN_KIND, outline.is_client ? KIND_CLIENT : KIND_INTERNAL);
	protobuf_put_fixed64(out, SPAN_START, (uint64_t)outline.start * 1000);
	protobuf_put_fixed64(out, SPAN_END,
	                     (uint64_t)(outline.end > outline.start ? outline.end : outline.start) * 1000);
	spans->count++;
	return opened;
}

struct pair {
	size_t whole;
	size_t value;
};

static struct pair open_pair(struct buffer *out, unsigned field, const char *key)
{
	struct pair pair = { .whole = protobuf_open(out, field) };

	protobuf_put_string(out, PAIR_KEY, key, NAME_LENGTH_MAX);
	pair.value = protobuf_open(out, PAIR_VALUE);
	return pair;
}

static void close_pair(struct buffer *out, struct pair pair)
{
	protobuf_close(out, pair.value);
	protobuf_close(out, pair.whole);
}

static void put_text_pair(struct buffer *out, unsigned field, const char *key, const char *text, size_t limit)
{
	if (!*text)
		return;
	struct pair pair = open_pair(out, field, key);
	protobuf_put_string(out, ANY_STRING, text, limit);
	close_pair(out, pair);
}

static void put_text(struct spans *spans, const char *key, const char *text)
{
	put_text_pair(&spans->out, SPAN_ATTRIBUTES, key, text, spans->value_limit);
}

static void put_number(struct spans *spans, const char *key, uint64_t number)
{
	struct pair pair = open_pair(&spans->out, SPAN_ATTRIBUTES, key);

	protobuf_put_number(&spans->out, ANY_INT, number);
	close_pair(&spans->out, pair);
}

/* Frees the list. */
static void put_list(struct spans *spans, const char *key, struct strings *texts)
{
	if (texts->count == 0)
		return;
	struct pair pair = open_pair(&spans->out, SPAN_ATTRIBUTES, key);
	size_t array = protobuf_open(&spans->out, ANY_ARRAY);
	for (size_t i = 0; i < texts->count; i++) {
		size_t item = protobuf_open(&spans->out, ARRAY_VALUES);

		protobuf_put_string(&spans->out, ANY_STRING, texts->items[i], spans->value_limit);
		protobuf_close(&spans->out, item);
	}
	protobuf_close(&spans->out, array);
	close_pair(&spans->out, pair);
	strings_free(texts);
}

static void put_fields(struct spans *spans, const struct value *fields, const struct mapping *mappings)
{
	for (; mappings->field; mappings++) {
		const struct value *value = value_get(fields, mappings->field);
		struct strings texts = { 0 };

		if (value && value->type == VALUE_NUMBER)
			put_number(spans, mappings->attribute, (uint64_t)value->number);
		put_text(spans, mappings->attribute, value_text(value));
		for (const struct value *item = value_first(value); item && texts.count < LIST_MAX;
		     item = value_next(item))
			strings_add(&texts, value_text(item));
		put_list(spans, mappings->attribute, &texts);
	}
}

static void put_error(struct spans *spans, const char *type, const char *message)
{
	put_text(spans, "error.type", type);
	size_t status = protobuf_open(&spans->out, SPAN_STATUS);
	protobuf_put_string(&spans->out, STATUS_MESSAGE, message, NAME_LENGTH_MAX);
	protobuf_put_number(&spans->out, STATUS_CODE, STATUS_ERROR);
	protobuf_close(&spans->out, status);
}

static const char *provider_of(const struct value *fields)
{
	static const struct mapping providers[] = {
		{ "anthropic", "anthropic" },
		{ "gemini", "gcp.gemini" },
		{ "openai", "openai" },
	};
	const char *api = field_text(fields, "api");

	for (size_t i = 0; i < COUNT_OF(providers); i++)
		if (strstr(api, providers[i].field))
			return providers[i].attribute;
	return api;
}

static void put_findings(struct spans *spans, const struct summary *summary)
{
	struct strings titles = { 0 }, gaps = { 0 };

	for (uint32_t i = 1; i <= summary->findings.count && i <= TITLES_MAX; i++) {
		AUTO_FREE char *title = finding_title(summary, &summary->findings.items[i], NAME_CLIP);

		strings_add_owned(&titles, line_plain(title));
	}
	if (titles.count) {
		enum severity worst = summary->findings.items[1].severity;

		put_text(spans, "agentjail.severity", severity_names[worst]);
		if (worst >= SEVERITY_HIGH)
			put_error(spans, "agentjail.finding", titles.items[0]);
	}
	put_list(spans, "agentjail.findings", &titles);
	for (size_t i = 0; i < summary->gaps.count && i < TITLES_MAX; i++)
		strings_add_owned(&gaps, line_plain(summary->gaps.items[i]));
	put_list(spans, "agentjail.gaps", &gaps);
	put_number(spans, "agentjail.refused", summary->refused);
	put_number(spans, "agentjail.would_refuse", summary->would_refuse);
	put_number(spans, "agentjail.folded", summary->folded);
	put_number(spans, "agentjail.alerts", summary->alerts);
}

void span_of_run(struct spans *spans, const struct summary *summary)
{
	static const struct mapping at_start[] = { { "run", "gen_ai.conversation.id" },
		                                   { "layers", "agentjail.layers" },
		                                   { NULL, NULL } };
	static const struct mapping at_end[] = { { "status", "process.exit.code" }, { NULL, NULL } };
	static const struct mapping content[] = { { "argv", "process.command_args" }, { NULL, NULL } };
	const struct run *run = spans->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const char *agent = field_text(run->start, "agent");
	const char *command = value_text(field_first(run->start, "argv"));

	if (!*agent)
		agent = strrchr(command, '/') ? strrchr(command, '/') + 1 : command;
	AUTO_FREE char *name = must_format("invoke_agent%s%s", *agent ? " " : "", agent);
	size_t span = open_span(spans, (struct outline){ id_of(spans, OF_RUN, 0), 0, name, false,
	                                                 run->first_time, run->last_time });
	put_text(spans, "gen_ai.operation.name", "invoke_agent");
	put_text(spans, "gen_ai.agent.name", agent);
	if (run->models.count)
		put_text(spans, "gen_ai.provider.name",
		         provider_of(run_fetch(run, run->models.sums[1].first_event, &fetched)));
	put_fields(spans, run->start, at_start);
	put_fields(spans, run->end, at_end);
	if (spans->has_content)
		put_fields(spans, run->start, content);
	put_findings(spans, summary);
	protobuf_close(&spans->out, span);
}

void span_of_tool_call(struct spans *spans, uint32_t tool_call)
{
	static const struct mapping identity[] = { { "name", "gen_ai.tool.name" },
		                                   { "id", "gen_ai.tool.call.id" },
		                                   { NULL, NULL } };
	const struct run *run = spans->run;
	const struct tool_call *call = &run->tool_calls[tool_call];
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *fields = run_fetch_tool_call(run, tool_call, &fetched);
	AUTO_FREE char *name = must_format("execute_tool%s%s", fields ? " " : "", field_text(fields, "name"));
	struct outline outline = { id_of(spans, OF_TOOL_CALL, tool_call),
		                   id_of(spans, OF_RUN, 0),
		                   name,
		                   false,
		                   run->processes[call->process].first_time,
		                   run->processes[call->process].last_time };

	if (!call->process)
		outline.start = run->events[call->request].time + field_number(fetched.fields, "duration_us");
	size_t span = open_span(spans, outline);
	put_text(spans, "gen_ai.operation.name", "execute_tool");
	put_fields(spans, fields, identity);
	if (call->process)
		put_text(spans, "agentjail.link", call->is_inferred ? "inferred" : "exact");
	if (spans->has_content)
		put_text(spans, "gen_ai.tool.call.arguments", field_text(fields, "arguments"));
	protobuf_close(&spans->out, span);
}

void span_of_process(struct spans *spans, uint32_t process)
{
	static const struct mapping at_exec[] = { { "path", "process.executable.path" }, { NULL, NULL } };
	static const struct mapping content[] = { { "argv", "process.command_args" }, { NULL, NULL } };
	static const struct mapping at_exit[] = { { "status", "process.exit.code" }, { NULL, NULL } };
	const struct run *run = spans->run;
	const struct process *shown = &run->processes[process];
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const char *name = names_text(&run->commands, shown->name);
	uint64_t parent = shown->starts_tool_call ? id_of(spans, OF_TOOL_CALL, shown->tool_call)
	                                          : id_of_owner(spans, shown->parent);
	size_t span = open_span(spans, (struct outline){ id_of(spans, OF_PROCESS, process), parent,
	                                                 *name ? name : "process", false, shown->first_time,
	                                                 shown->last_time });

	put_number(spans, "process.pid", shown->pid);
	put_text(spans, "process.executable.name", name);
	put_fields(spans, run_fetch(run, shown->last_exec, &fetched), at_exec);
	if (spans->has_content)
		put_fields(spans, fetched.fields, content);
	put_fields(spans, run_fetch(run, shown->exit, &fetched), at_exit);
	protobuf_close(&spans->out, span);
}

void span_of_connection(struct spans *spans, uint32_t connection)
{
	static const struct mapping peer[] = {
		{ "host", "server.address" },       { "port", "server.port" },
		{ "addr", "network.peer.address" }, { "proto", "network.transport" },
		{ "conn", "agentjail.conn" },       { NULL, NULL }
	};
	const struct run *run = spans->run;
	const struct connection *shown = &run->connections[connection];
	const struct event *opening = &run->events[shown->opening];
	AUTO(fetched_free) struct fetched fetched = { 0 };
	AUTO_FREE char *name = must_format("connect %s", names_text(&run->hosts, shown->host));

	if (shown->is_refused || !shown->host)
		return;
	size_t span = open_span(spans, (struct outline){ id_of(spans, OF_CONNECTION, connection),
	                                                 id_of_owner(spans, opening->process), name, true,
	                                                 opening->time, run->events[shown->closing].time });
	put_fields(spans, run_fetch(run, shown->opening, &fetched), peer);
	if (shown->closing) {
		put_number(spans, "agentjail.bytes_sent", shown->sent);
		put_number(spans, "agentjail.bytes_received", shown->received);
	}
	if (opening->failed && opening->type == EVENT_CONNECT)
		put_error(spans, "connect", field_text(fetched.fields, "error"));
	protobuf_close(&spans->out, span);
}

static void open_part(struct json_writer *json, const char *type)
{
	json_open_object(json, NULL);
	json_put_string(json, "type", type);
}

static void put_messages(struct spans *spans, const char *key, const struct value *fields, bool is_reply)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(8 * RECORD_LINE_MAX);
	const char *text = field_text(fields, is_reply ? "reply" : "user_text");

	if (!*text && !is_reply)
		return;
	json_open_array(&json, NULL);
	json_open_object(&json, NULL);
	json_put_string(&json, "role", is_reply ? "assistant" : "user");
	json_open_array(&json, "parts");
	if (*text) {
		open_part(&json, "text");
		json_put_string(&json, "content", text);
		json_close_object(&json);
	}
	for (const struct value *call = field_first(fields, "tool_calls"); is_reply && call;
	     call = value_next(call)) {
		open_part(&json, "tool_call");
		json_put_string(&json, "id", field_text(call, "id"));
		json_put_string(&json, "name", field_text(call, "name"));
		json_put_string(&json, "arguments", field_text(call, "arguments"));
		json_close_object(&json);
	}
	json_close_array(&json);
	if (is_reply)
		json_put_string(&json, "finish_reason", field_text(fields, "stop_reason"));
	json_close_object(&json);
	json_close_array(&json);
	put_text(spans, key, buffer_text(&json.out));
}

static void put_model_call(struct spans *spans, struct outline outline, const struct value *fields)
{
	static const struct mapping usage[] = {
		{ "input_tokens", "gen_ai.usage.input_tokens" },
		{ "output_tokens", "gen_ai.usage.output_tokens" },
		{ "cached_tokens", "gen_ai.usage.cache_read.input_tokens" },
		{ "cache_write_tokens", "gen_ai.usage.cache_write.input_tokens" },
		/* The same, under the name that the conventions first gave it. */
		{ "cache_write_tokens", "gen_ai.usage.cache_creation.input_tokens" },
		{ "response_model", "gen_ai.response.model" },
		{ "host", "server.address" },
		{ "pid", "process.pid" },
		{ NULL, NULL },
	};
	const char *operation = text_equals(provider_of(fields), "gcp.gemini") ? "generate_content" : "chat";
	/* Older records have only `model`. */
	const char *model =
	        field_text(fields, field_is_set(fields, "request_model") ? "request_model" : "model");
	AUTO_FREE char *name = must_format("%s %s", operation, model);
	struct strings reasons = { 0 };

	outline.name = name;
	size_t span = open_span(spans, outline);
	put_text(spans, "gen_ai.operation.name", operation);
	put_text(spans, "gen_ai.provider.name", provider_of(fields));
	put_text(spans, "gen_ai.conversation.id", spans->run->id);
	put_text(spans, "gen_ai.request.model", model);
	put_fields(spans, fields, usage);
	if (*field_text(fields, "stop_reason"))
		strings_add(&reasons, field_text(fields, "stop_reason"));
	put_list(spans, "gen_ai.response.finish_reasons", &reasons);
	if (spans->has_content) {
		put_messages(spans, "gen_ai.input.messages", fields, false);
		put_messages(spans, "gen_ai.output.messages", fields, true);
	}
	if (field_is_set(fields, "error"))
		put_error(spans, "_OTHER", field_text(fields, "error"));
	protobuf_close(&spans->out, span);
}

static void put_request(struct spans *spans, const struct value *fields)
{
	static const struct mapping exchange[] = {
		{ "method", "http.request.method" },
		{ "status", "http.response.status_code" },
		{ "request_bytes", "http.request.body.size" },
		{ "response_bytes", "http.response.body.size" },
		{ "id", "agentjail.exchange" },
		{ NULL, NULL },
	};
	const char *path = field_text(fields, "path");
	AUTO_FREE char *url = must_format(
	        "%s://%s%.*s", *field_text(fields, "scheme") ? field_text(fields, "scheme") : "https",
	        field_text(fields, "host"), (int)strcspn(path, spans->has_content ? "" : "?"), path);

	put_fields(spans, fields, exchange);
	put_text(spans, "url.full", url);
}

static void put_attempt(struct spans *spans, const struct event *event, const struct value *fields)
{
	static const struct mapping attempt[] = {
		{ "host", "server.address" },   { "port", "server.port" },
		{ "pid", "process.pid" },       { "verdict", "agentjail.verdict" },
		{ "rule", "agentjail.rule" },   { "source", "agentjail.source" },
		{ "count", "agentjail.count" }, { NULL, NULL },
	};

	put_fields(spans, fields, attempt);
	if (event->type == EVENT_HTTP)
		put_request(spans, fields);
	else
		put_text(spans, "file.path", field_text(fields, "path"));
	if (event->concern) {
		put_text(spans, "agentjail.kind", concern_kinds[event->concern].name);
		put_text(spans, "agentjail.severity", severity_names[event_severity(event)]);
	}
	if (event_is_refusal(event) || concern_kinds[event->concern].is_alert) {
		put_error(spans, concern_kinds[event->concern].name, field_text(fields, "rule"));
	} else if (event->failed) {
		AUTO_FREE char *status = must_format("%d", (int)field_number(fields, "status"));

		put_error(spans, status, "");
	}
}

void span_of_event(struct spans *spans, uint32_t event, uint32_t model_call)
{
	const struct run *run = spans->run;
	const struct event *shown = &run->events[event];
	AUTO(fetched_free) struct fetched fetched = { 0 };

	if (event_severity(shown) <= SEVERITY_ROUTINE && shown->type != EVENT_LLM &&
	    shown->type != EVENT_HTTP && shown->type != EVENT_GAP)
		return;
	if (shown->count == 0)
		return;
	const struct value *fields = run_fetch(run, event, &fetched);
	struct outline outline = { id_of(spans, OF_EVENT, event),
		                   id_of_owner(spans, shown->process),
		                   field_text(fields, "method"),
		                   shown->type == EVENT_LLM || shown->type == EVENT_HTTP,
		                   shown->time,
		                   shown->time + field_number(fields, "duration_us") };
	if (shown->type == EVENT_LLM && field_is_true(fields, "inbound"))
		return;
	if (shown->type == EVENT_LLM) {
		outline.parent = id_of(spans, OF_RUN, 0);
		put_model_call(spans, outline, fields);
		return;
	}

	AUTO_FREE char *text = event_text(&(struct wording){ run, NAME_CLIP }, event, &fetched);
	AUTO_FREE char *name = line_plain(text);
	uint32_t inferred = run->processes[shown->process].tool_call || !model_call
	                            ? 0
	                            : infer_tool_call(run, event, model_call);
	if (shown->concern || shown->type != EVENT_HTTP)
		outline.name = name;
	if (inferred)
		outline.parent = id_of(spans, OF_TOOL_CALL, inferred);
	size_t span = open_span(spans, outline);
	put_attempt(spans, shown, fields);
	put_text(spans, "agentjail.link", inferred ? "inferred" : "");
	protobuf_close(&spans->out, span);
}

static void put_resource(struct buffer *out, const struct run *run, const struct strings *given)
{
	AUTO(strings_free) struct strings keys = { 0 };
	size_t resource = protobuf_open(out, RESOURCE_SPANS_RESOURCE);

	for (size_t i = 0; i < given->count; i += 2)
		if (!strings_contain(&keys, given->items[i])) {
			strings_add(&keys, given->items[i]);
			put_text_pair(out, RESOURCE_ATTRIBUTES, given->items[i], given->items[i + 1],
			              SIZE_MAX);
		}
	if (!strings_contain(&keys, "service.name"))
		put_text_pair(out, RESOURCE_ATTRIBUTES, "service.name", "agentjail", SIZE_MAX);
	put_text_pair(out, RESOURCE_ATTRIBUTES, "agentjail.run", run->id, NAME_LENGTH_MAX);
	for (const struct value *label = field_first(run->start, "labels"); label && label->key;
	     label = value_next(label)) {
		AUTO_FREE char *key = must_format("agentjail.label.%s", label->key);

		put_text_pair(out, RESOURCE_ATTRIBUTES, key, value_text(label), NAME_LENGTH_MAX);
	}
	protobuf_close(out, resource);
}

void spans_take_request(struct spans *spans, const struct strings *resource, struct buffer *request)
{
	size_t resource_spans = protobuf_open(request, REQUEST_RESOURCE_SPANS);

	put_resource(request, spans->run, resource);
	size_t scope_spans = protobuf_open(request, RESOURCE_SPANS_SCOPE_SPANS);
	size_t scope = protobuf_open(request, SCOPE_SPANS_SCOPE);
	protobuf_put_string(request, SCOPE_NAME, "agentjail", SIZE_MAX);
	protobuf_put_string(request, SCOPE_VERSION, AGENTJAIL_VERSION, SIZE_MAX);
	protobuf_close(request, scope);
	buffer_append(request, spans->out.data, spans->out.length);
	protobuf_close(request, scope_spans);
	protobuf_close(request, resource_spans);
	request->overflowed |= spans->out.overflowed;
	buffer_truncate(&spans->out, 0);
	spans->count = 0;
}
