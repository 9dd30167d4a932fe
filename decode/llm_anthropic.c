/* Anthropic's Messages API. */
#include <sys/param.h>

#include "decode/llm.h"

/* As for one count, so that no sum overflows. */
#define COUNT_MAX INT64_C(999999999999999)

static bool recognises(struct view message)
{
	struct view type = view_get(message, "type");

	return view_starts_with(type, "message_") || view_starts_with(type, "content_block_") ||
	       (view_is(type, "message") && view_is(view_get(message, "role"), "assistant"));
}

/* The outer counts leave out a compaction and an advisor's turns. All that is billed is in the iterations. */
static void read_count(int64_t *count, struct view usage, const char *name)
{
	struct view iterations = view_get(usage, "iterations");
	int64_t sum = -1;

	for (struct view_entry iteration = { 0 }; view_next(iterations, &iteration);) {
		int64_t part = view_count(view_get(iteration.value, name));

		if (part >= 0)
			sum = MIN(MAX(sum, 0) + part, COUNT_MAX);
	}
	llm_set_count(count, view_get(usage, name));
	*count = MAX(*count, sum);
}

static void read_usage(struct llm_call *call, struct view usage)
{
	read_count(&call->usage.input, usage, "input_tokens");
	read_count(&call->usage.output, usage, "output_tokens");
	read_count(&call->usage.cached, usage, "cache_read_input_tokens");
	read_count(&call->usage.cache_written, usage, "cache_creation_input_tokens");
}

static void start_block(struct llm_call *call, int64_t index, struct view block)
{
	struct view type = view_get(block, "type"), input = view_get(block, "input");

	if (view_is(type, "text"))
		llm_add_reply(call, view_get(block, "text"));
	if (!view_ends_with(type, "tool_use"))
		return;
	struct llm_tool *tool = llm_tool(call, index);
	llm_name_tool(tool, view_get(block, "id"), view_get(block, "name"));
	/* In a stream the input starts as {}, and the deltas replace that. */
	if (view_next(input, &(struct view_entry){ 0 }))
		llm_add_arguments(call, tool, input);
}

static void read_delta(struct llm_call *call, struct view event)
{
	struct view delta = view_get(event, "delta"), type = view_get(delta, "type");

	if (view_is(type, "text_delta"))
		llm_add_reply(call, view_get(delta, "text"));
	else if (view_is(type, "thinking_delta"))
		llm_add_thought(call, view_get(delta, "thinking"));
	else if (view_is(type, "input_json_delta"))
		llm_add_arguments(call, llm_find_tool(call, view_count(view_get(event, "index"))),
		                  view_get(delta, "partial_json"));
}

static void read_whole(struct llm_call *call, struct view message)
{
	struct view content = view_get(message, "content");
	int64_t index = 0;

	llm_set_text(&call->response_model, view_get(message, "model"));
	llm_set_text(&call->stop_reason, view_get(message, "stop_reason"));
	read_usage(call, view_get(message, "usage"));
	for (struct view_entry block = { 0 }; view_next(content, &block);)
		start_block(call, index++, block.value);
}

static void read_message(struct llm_call *call, struct view message)
{
	struct view type = view_get(message, "type");

	if (view_is(type, "content_block_delta")) {
		read_delta(call, message);
	} else if (view_is(type, "content_block_start")) {
		start_block(call, view_count(view_get(message, "index")), view_get(message, "content_block"));
	} else if (view_is(type, "content_block_stop")) {
		llm_complete_tool(call, llm_find_tool(call, view_count(view_get(message, "index"))));
	} else if (view_is(type, "message_start")) {
		read_whole(call, view_get(message, "message"));
	} else if (view_is(type, "message_delta")) {
		llm_set_text(&call->stop_reason, view_get(message, "delta.stop_reason"));
		read_usage(call, view_get(message, "usage"));
	} else if (view_is(type, "message") || view_is(type, "message_stop")) {
		read_whole(call, message);
		llm_complete_tools(call);
		call->finished = true;
	}
}

const struct llm_api llm_anthropic = {
	.name = "anthropic-messages",
	.path = "/messages",
	.conversation = "messages",
	.recognises = recognises,
	.read = read_message,
	.counts_cache_apart = true,
};
