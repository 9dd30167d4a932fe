/* When each span is sent. A span cannot be amended, so one of a live run waits until it is complete. */
#include <string.h>

#include "common/cleanup.h"
#include "report/export/export.h"
#include "report/export/spans.h"
#include "report/record/store.h"

/* Receivers commonly take 4 MiB in a request. */
#define BATCH_BYTES ((size_t)1 << 20)
#define REQUEST_MAX ((size_t)256 << 20)

struct tracing {
	struct otlp_client *client;
	struct spans spans;
	/* Events up to here are a round old: what other writers had to add about them has arrived. */
	uint32_t settled;
	uint32_t events_sent;
	uint32_t model_call;
	/* A byte for each, set once it is sent. */
	struct buffer processes_sent;
	struct buffer tool_calls_sent;
	struct buffer connections_sent;
};

static int send_batch(struct tracing *tracing, struct error *error)
{
	AUTO(buffer_free) struct buffer request = BUFFER_UP_TO(REQUEST_MAX);
	size_t count = tracing->spans.count;

	if (count == 0)
		return 0;
	spans_take_request(&tracing->spans, &tracing->client->resource, &request);
	int r = otlp_client_send(tracing->client, &request, error);
	if (r >= 0)
		tracing->client->spans_sent += count;
	return r;
}

static int send_if_full(struct tracing *tracing, struct error *error)
{
	bool is_full = tracing->spans.count >= tracing->client->batch_size ||
	               tracing->spans.out.length >= BATCH_BYTES;

	return is_full ? send_batch(tracing, error) : 0;
}

/* True the first time that it is asked of something whose last event has settled. */
static bool is_due(const struct tracing *tracing, struct buffer *sent, uint32_t number, uint32_t last_event)
{
	while (sent->length <= number)
		buffer_append_char(sent, 0);
	if (sent->data[number] ||
	    (tracing->spans.run->is_live && (!last_event || last_event > tracing->settled)))
		return false;
	sent->data[number] = 1;
	return true;
}

static int send_events(struct tracing *tracing, struct error *error)
{
	const struct run *run = tracing->spans.run;
	int r = 0;

	for (uint32_t i = 0; r >= 0 && i < run->event_count; i++) {
		uint32_t event = run->order[i];

		if (event <= tracing->events_sent || event > tracing->settled)
			continue;
		span_of_event(&tracing->spans, event, tracing->model_call);
		if (run->events[event].type == EVENT_LLM)
			tracing->model_call = event;
		r = send_if_full(tracing, error);
	}
	tracing->events_sent = tracing->settled;
	return r;
}

static int send_complete_spans(struct tracing *tracing, struct error *error)
{
	const struct run *run = tracing->spans.run;
	int r = send_events(tracing, error);

	for (uint32_t i = 1; r >= 0 && i <= run->connection_count; i++, r = send_if_full(tracing, error))
		if (is_due(tracing, &tracing->connections_sent, i,
		           run_is_observed(run) ? run->connections[i].closing : run->connections[i].opening))
			span_of_connection(&tracing->spans, i);
	for (uint32_t i = 1; r >= 0 && i <= run->process_count; i++, r = send_if_full(tracing, error))
		if (is_due(tracing, &tracing->processes_sent, i, run->processes[i].exit))
			span_of_process(&tracing->spans, i);
	for (uint32_t i = 1; r >= 0 && i <= run->tool_call_count; i++, r = send_if_full(tracing, error)) {
		const struct tool_call *call = &run->tool_calls[i];
		/* One that started no process is over when the model is next called. */
		uint32_t last = call->process                         ? run->processes[call->process].exit
		                : tracing->model_call > call->request ? tracing->model_call
		                                                      : 0;

		if (is_due(tracing, &tracing->tool_calls_sent, i, call->request ? last : 0))
			span_of_tool_call(&tracing->spans, i);
	}
	return r;
}

static int send_while_live(struct tracing *tracing, struct run *run, struct error *error)
{
	while (run->is_live) {
		int r = send_complete_spans(tracing, error);

		if (r < 0 || (r = send_batch(tracing, error)) < 0)
			return r;
		tracing->settled = run->event_count;
		for (uint64_t waited = 0; run->is_live && waited <= tracing->client->delay_ms * 1000;
		     waited += FOLLOW_INTERVAL_US) {
			usleep(FOLLOW_INTERVAL_US);
			if ((r = run_catch_up(run, error)) < 0)
				return r;
		}
		if (run->event_count > tracing->settled)
			run_link(run);
	}
	return 0;
}

static int send_run(struct tracing *tracing, struct run *run, struct error *error)
{
	AUTO(summary_free) struct summary summary = { 0 };
	int r = send_while_live(tracing, run, error);

	tracing->settled = run->event_count;
	if (r < 0 || (r = send_complete_spans(tracing, error)) < 0)
		return r;
	summary_make(&summary, run, false);
	span_of_run(&tracing->spans, &summary);
	return send_batch(tracing, error);
}

int export_trace(struct otlp_client *client, struct run *run, bool content, struct error *error)
{
	struct tracing tracing = {
		.client = client,
		.spans = { run, content, client->value_limit, BUFFER_UP_TO(REQUEST_MAX), 0 },
		.processes_sent = BUFFER_UP_TO(UINT32_MAX),
		.tool_calls_sent = BUFFER_UP_TO(UINT32_MAX),
		.connections_sent = BUFFER_UP_TO(UINT32_MAX),
	};

	if (run->event_count == 0)
		return FAIL(error, ENODATA, "the record in %s has no events", run->folder);
	int r = send_run(&tracing, run, error);
	buffer_free(&tracing.spans.out);
	buffer_free(&tracing.processes_sent);
	buffer_free(&tracing.tool_calls_sent);
	buffer_free(&tracing.connections_sent);
	return r;
}
