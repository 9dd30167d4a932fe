#include "decode/llm_body.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "decode/aws_frames.h"
#include "decode/llm.h"
#include "decode/sse.h"

enum format {
	FORMAT_UNDECIDED,
	FORMAT_JSON,
	FORMAT_EVENTS,
	/* Not read, or not any more. */
	FORMAT_OTHER,
};

struct llm_body {
	struct llm_call *call;
	struct buffer request, response;
	enum format request_format, response_format;
	struct sse sse;
	/* While the response may be in frames, and if it is: what has come of the next one. */
	struct buffer frame;
	enum likeness is_framed;
	bool reported;
};

struct llm_body *llm_body_new(struct connection *connection, const char *http_id, const struct target *target,
                              int64_t started_us)
{
	struct llm_body *body = must_calloc(1, sizeof(*body));

	body->request = BUFFER_UP_TO(MESSAGE_BYTES_MAX);
	body->response = BUFFER_UP_TO(MESSAGE_BYTES_MAX);
	body->frame = BUFFER_UP_TO(2 * MESSAGE_BYTES_MAX);
	body->is_framed = LIKENESS_MAYBE;
	body->sse = SSE_READER(MESSAGE_BYTES_MAX);
	body->call = llm_call_new(connection, http_id, target->host.name, target->path ? target->path : "",
	                          started_us, &body->response);
	return body;
}

static struct budget *memory_of(const struct llm_body *body)
{
	return &body->call->connection->memory;
}

void llm_body_free(struct llm_body *body)
{
	if (!body)
		return;
	budget_release(memory_of(body), &body->request);
	budget_release(memory_of(body), &body->response);
	budget_release(memory_of(body), &body->frame);
	sse_free(&body->sse);
	llm_call_free(body->call);
	free(body);
}

/* By the first byte, since gateways are careless with Content-Type. */
static enum format format_of(const char *bytes, size_t length)
{
	struct view start = view_of(bytes, length);

	if (start.length == 0)
		return FORMAT_UNDECIDED;
	return view_is_object(start) || view_is_array(start) ? FORMAT_JSON : FORMAT_EVENTS;
}

void llm_body_end_request(struct llm_body *body, bool whole)
{
	if (body->request_format == FORMAT_OTHER)
		return;
	body->request_format = FORMAT_OTHER;
	body->call->request_cut = !whole;
	llm_read_request(body->call, view_of(body->request.data, body->request.length));
	budget_release(memory_of(body), &body->request);
}

void llm_body_add_request(struct llm_body *body, const char *bytes, size_t length)
{
	size_t fitting = MIN(length, MESSAGE_BYTES_MAX - body->request.length);

	if (body->request_format == FORMAT_UNDECIDED)
		body->request_format = format_of(bytes, length);
	if (body->request_format == FORMAT_JSON &&
	    (!budget_append(memory_of(body), &body->request, bytes, fitting) || fitting < length))
		llm_body_end_request(body, false);
}

static void report(struct llm_body *body, int status, enum cut cut)
{
	if (!body->reported)
		llm_report(body->call, status, cut);
	body->reported = true;
}

static void release_response(struct llm_body *body, struct store *store, bool whole)
{
	llm_blot_secrets(body->call, whole);
	store_write(store, body->response.data, body->response.length);
	budget_release(memory_of(body), &body->response);
	body->response_format = FORMAT_OTHER;
}

static void read_events(struct llm_body *body, struct store *store, bool final)
{
	struct llm_call *call = body->call;
	struct view data;

	while (sse_next(&body->sse, &body->response, final, &data)) {
		/* The stream may have stopped within its last event. */
		bool torn = final && view_is_object(data) && !view_is_closed(data), finished = call->finished;

		llm_read_message(call, data);
		if (torn)
			call->finished = finished;
		call->stream |= call->api != NULL;
		if (call->api && call->finished && !call->api->has_no_last_event)
			report(body, 0, CUT_NONE);
		if (body->sse.event_start > HELD_STREAM_MAX) {
			llm_blot_secrets(call, false);
			store_write(store, body->response.data, body->sse.event_start);
			sse_consume(&body->sse, &body->response);
		}
	}
}

static void read_json(struct llm_body *body)
{
	struct view whole = view_of(body->response.data, body->response.length);

	if (view_is_object(whole))
		llm_read_message(body->call, whole);
	/* Without alt=sse, Gemini streams one array. */
	for (struct view_entry item = { 0 }; view_is_array(whole) && view_next(whole, &item);)
		llm_read_message(body->call, item.value);
}

static bool may_be_a_call(const struct llm_call *call)
{
	return call->has_conversation || call->has_prompt || call->request_cut || call->expected;
}

static void add_text(struct llm_body *body, struct store *store, const char *bytes, size_t length)
{
	struct llm_call *call = body->call;

	if (body->response_format == FORMAT_UNDECIDED)
		body->response_format = may_be_a_call(call) ? format_of(bytes, length) : FORMAT_OTHER;
	if (body->response_format != FORMAT_OTHER &&
	    !budget_append(memory_of(body), &body->response, bytes, length)) {
		call->cut = body->response.overflowed ? CUT_BY_MESSAGE_LIMIT : CUT_BY_MEMORY_LIMIT;
		release_response(body, store, false);
	}
	if (body->response_format == FORMAT_OTHER)
		store_write(store, bytes, length);
	else if (body->response_format == FORMAT_EVENTS)
		read_events(body, store, false);
}

/* It was no frame after all. */
static void release_frame(struct llm_body *body, struct store *store)
{
	body->is_framed = LIKENESS_NO;
	if (body->frame.length > 0)
		add_text(body, store, body->frame.data, body->frame.length);
	budget_release(memory_of(body), &body->frame);
}

static void read_frames(struct llm_body *body, struct store *store)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(4 * MESSAGE_BYTES_MAX);
	size_t taken = 0, whole_text = 0;
	int64_t size;

	for (; (size = aws_frames_take(body->frame.data + taken, body->frame.length - taken, &text)) > 0;
	     whole_text = text.length)
		taken += (size_t)size;
	buffer_consume(&body->frame, taken);
	if (whole_text > 0)
		add_text(body, store, text.data, whole_text);
	if (size < 0)
		body->call->cut = store->cut = CUT_BY_BAD_EVENT_FRAME;
}

void llm_body_add_response(struct llm_body *body, struct store *store, const char *bytes, size_t length)
{
	struct llm_call *call = body->call;

	call->answered_us = call->connection->now_us;
	if (length == 0)
		return;
	/* A frame starts with its length, which is under 16 MiB. */
	if (body->is_framed == LIKENESS_MAYBE && body->frame.length == 0 &&
	    (bytes[0] != '\0' || !may_be_a_call(call)))
		body->is_framed = LIKENESS_NO;
	if (body->is_framed == LIKENESS_NO) {
		add_text(body, store, bytes, length);
		return;
	}
	if (call->cut || !budget_append(memory_of(body), &body->frame, bytes, length)) {
		call->cut = store->cut = call->cut ?: CUT_BY_MEMORY_LIMIT;
		return;
	}
	if (body->is_framed == LIKENESS_MAYBE)
		body->is_framed = aws_frames_likeness(body->frame.data, body->frame.length);
	if (body->is_framed == LIKENESS_YES)
		read_frames(body, store);
	else if (body->is_framed == LIKENESS_NO)
		release_frame(body, store);
}

bool llm_body_end_response(struct llm_body *body, struct store *store, int status, enum cut cut)
{
	struct llm_call *call = body->call;

	if (body->is_framed == LIKENESS_MAYBE)
		release_frame(body, store);
	bool streamed = body->response_format == FORMAT_EVENTS;
	llm_body_end_request(body, false);
	if (streamed)
		read_events(body, store, true);
	else if (body->response_format == FORMAT_JSON)
		read_json(body);
	/* What was read of a document that stops short does not make it whole. */
	if (cut && !streamed)
		call->finished = false;
	release_response(body, store, call->finished || !cut);
	report(body, status, call->cut ? call->cut : cut);
	return call->finished;
}
