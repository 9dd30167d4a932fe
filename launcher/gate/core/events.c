#include "launcher/gate/core/events.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/gate/core/event_queue.h"

#define FIELDS_MAX ((size_t)256 << 10)
#define REPEAT_SLOTS 64
#define REPEAT_WINDOW_US 1000000

/* A refusal is written at once. The same one again within a second is only counted, and the count is
 * written when the second is over. */
struct repeat {
	const char *type;
	const char *source;
	struct buffer body;
	int64_t written_us;
	int64_t latest_us;
	int64_t count;
};

struct events {
	struct event_queue *queue;
	struct repeat repeats[REPEAT_SLOTS];
};

struct json_writer events_fields(const struct gate *gate)
{
	struct json_writer fields = JSON_WRITER_UP_TO(FIELDS_MAX);

	fields.redactor = gate->config.record->redactor;
	return fields;
}

bool audit_lifts(const struct gate *gate, const struct verdict *verdict)
{
	return gate->config.audit && !verdict->allowed && verdict_is_grantable(verdict);
}

static bool has_verdict(const struct decision *decision)
{
	return decision->verdict.rule || decision->verdict.reason;
}

static bool is_refusal(const struct decision *decision)
{
	return has_verdict(decision) && !decision->verdict.allowed;
}

static const char *hint_of(const struct decision *decision)
{
	return is_refusal(decision) && verdict_is_grantable(&decision->verdict) ? decision->hint : NULL;
}

static void append_fields(struct json_writer *json, const struct buffer *fields)
{
	if (json->out.length > 0)
		buffer_append_char(&json->out, ',');
	buffer_append(&json->out, fields->data, fields->length);
}

static void put_outcome(struct json_writer *json, const struct decision *decision)
{
	if (has_verdict(decision)) {
		json_put_string(json, "verdict",
		                decision->verdict.allowed ? "allow"
		                : decision->audited       ? "would-deny"
		                                          : "deny");
		verdict_put_json(&decision->verdict, json);
	}
	if (hint_of(decision))
		json_put_string(json, "hint", decision->hint);
	if (is_refusal(decision) && decision->is_credential)
		json_put_bool(json, "credential", true);
	if (is_refusal(decision) && !decision->action)
		json_put_bool(json, "incidental", true);
	if (decision->error)
		json_put_string(json, "error", strerror(decision->error));
}

static void send_line(struct events *events, struct json_writer *line, const struct buffer *body)
{
	append_fields(line, body);
	event_finish(line);
	event_queue_add(events->queue, line->out.data, line->out.length);
	json_writer_free(line);
}

static void write_count(struct events *events, struct repeat *repeat)
{
	if (repeat->count == 0)
		return;

	struct json_writer line = event_begin(NULL, repeat->latest_us, repeat->type, repeat->source);
	json_put_int(&line, "count", repeat->count);
	send_line(events, &line, &repeat->body);
	repeat->count = 0;
}

static bool count_as_repeat(struct gate *gate, const char *type, const char *source,
                            const struct buffer *body)
{
	struct repeat *repeat =
	        &gate->events->repeats[hash_bytes(0, body->data, body->length) % REPEAT_SLOTS];
	int64_t now = time_monotonic_us();

	if (repeat->type && now - repeat->written_us < REPEAT_WINDOW_US && text_equals(repeat->type, type) &&
	    text_equals(repeat->body.data, body->data)) {
		repeat->latest_us = time_now_us();
		repeat->count++;
		gate_start_ticking(gate);
		return true;
	}
	write_count(gate->events, repeat);
	buffer_free(&repeat->body);
	*repeat = (struct repeat){ type, source, BUFFER_UP_TO(body->length), .written_us = now };
	buffer_append(&repeat->body, body->data, body->length);
	return false;
}

void events_write(struct gate *gate, const struct decision *decision, struct json_writer *fields)
{
	AUTO(json_writer_free) struct json_writer body = events_fields(gate);
	const char *source = decision->source ? decision->source : "gate";

	if (gate->config.hook)
		gate->config.hook->see(gate->config.hook->context, decision);
	if (!gate->events) {
		gate->events = must_calloc(1, sizeof(*gate->events));
		gate->events->queue = event_queue_open(gate->config.record);
	}
	body.out.limit = RECORD_LINE_MAX / 2;
	append_fields(&body, &decision->who->fields.out);
	if (fields->out.length > 0)
		append_fields(&body, &fields->out);
	json_writer_free(fields);
	put_outcome(&body, decision);

	/* A connection that was made keeps an event of its own, for the observer's events to join. */
	if (!decision->verdict.allowed && !decision->audited &&
	    count_as_repeat(gate, decision->type, source, &body.out))
		return;

	struct json_writer line = event_begin(NULL, decision->time_us ? decision->time_us : time_now_us(),
	                                      decision->type, source);
	if (decision->conn)
		event_put_conn(&line, decision->conn);
	send_line(gate->events, &line, &body.out);
}

int events_refuse_unread(struct call *call, const char *type, int error)
{
	if (error != -EPERM && error != -EACCES)
		return error;

	struct json_writer fields = events_fields(call->gate);
	struct decision decision = {
		.type = type,
		.who = call_identity(call),
		.verdict.reason = "the gate cannot read this process, as when its program is execute-only or "
		                  "the gate is out of descriptors",
		.action = type,
		.target = "(unknown)",
	};
	events_write(call->gate, &decision, &fields);
	return -EACCES;
}

bool events_tick(struct gate *gate)
{
	int64_t now = time_monotonic_us();
	bool is_counting = false;

	for (size_t i = 0; gate->events && i < REPEAT_SLOTS; i++) {
		struct repeat *repeat = &gate->events->repeats[i];

		if (now - repeat->written_us >= REPEAT_WINDOW_US)
			write_count(gate->events, repeat);
		is_counting |= repeat->count > 0;
	}
	return is_counting;
}

void events_close(struct gate *gate)
{
	AUTO_FREE struct events *events = take_pointer(&gate->events);

	if (!events)
		return;
	for (size_t i = 0; i < REPEAT_SLOTS; i++) {
		write_count(events, &events->repeats[i]);
		buffer_free(&events->repeats[i].body);
	}
	event_queue_close(&events->queue);
}
