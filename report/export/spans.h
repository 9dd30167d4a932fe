/* A run as a trace, in OTLP's protobuf and OpenTelemetry's semantic conventions.
 *
 *   invoke_agent            the run
 *     chat                  a model call
 *     execute_tool          a tool call
 *       process             with its children
 *         refusal, connection, request
 *
 * Ids follow from the record, so exporting a run twice gives the same trace. */
#pragma once

#include "report/analysis/summary.h"

struct spans {
	const struct run *run;
	/* Prompts, replies, arguments and queries. */
	bool has_content;
	size_t value_limit;
	/* The `spans` fields of a ScopeSpans. */
	struct buffer out;
	size_t count;
};

void span_of_run(struct spans *spans, const struct summary *summary);
void span_of_tool_call(struct spans *spans, uint32_t tool_call);
void span_of_process(struct spans *spans, uint32_t process);
void span_of_connection(struct spans *spans, uint32_t connection);
/* Adds none for most. `model_call` is the latest `llm` event before it. */
void span_of_event(struct spans *spans, uint32_t event, uint32_t model_call);

/* Moves the spans into an ExportTraceServiceRequest. `resource` is keys and values, the first winning. */
void spans_take_request(struct spans *spans, const struct strings *resource, struct buffer *request);
