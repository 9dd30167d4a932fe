/* Amazon Bedrock's Converse API. Its stream comes through aws_frames.c. */
#include "decode/llm.h"

static bool recognises(struct view message)
{
	return view_is_object(view_either(view_get(message, "messageStart"),
	                                  view_get(message, "contentBlockDelta"))) ||
	       view_is(view_get(message, "output.message.role"), "assistant");
}

static struct llm_tool *start_tool(struct llm_call *call, int64_t index, struct view use)
{
	struct llm_tool *tool = view_is_object(use) ? llm_tool(call, index) : NULL;

	llm_name_tool(tool, view_get(use, "toolUseId"), view_get(use, "name"));
	return tool;
}

static int64_t index_of(struct view event)
{
	return view_count(view_get(event, "contentBlockIndex"));
}

static void read_delta(struct llm_call *call, struct view event)
{
	for (struct view_entry entry = { 0 }; view_next(view_get(event, "delta"), &entry);) {
		if (view_is(entry.key, "text"))
			llm_add_reply(call, entry.value);
		else if (view_is(entry.key, "reasoningContent"))
			llm_add_thought(call, view_get(entry.value, "text"));
		else if (view_is(entry.key, "toolUse"))
			llm_add_arguments(call, llm_find_tool(call, index_of(event)),
			                  view_get(entry.value, "input"));
	}
}

static void read_content(struct llm_call *call, struct view content)
{
	int64_t index = 0;

	for (struct view_entry block = { 0 }; view_next(content, &block); index++) {
		struct view use = view_get(block.value, "toolUse");

		llm_add_reply(call, view_get(block.value, "text"));
		llm_set_arguments(call, start_tool(call, index, use), view_get(use, "input"));
	}
	llm_complete_tools(call);
}

static void read_usage(struct llm_call *call, struct view usage)
{
	llm_set_count(&call->usage.input, view_get(usage, "inputTokens"));
	llm_set_count(&call->usage.output, view_get(usage, "outputTokens"));
	llm_set_count(&call->usage.cached, view_get(usage, "cacheReadInputTokens"));
	llm_set_count(&call->usage.cache_written, view_get(usage, "cacheWriteInputTokens"));
}

static void read_members(struct llm_call *call, struct view message)
{
	for (struct view_entry entry = { 0 }; view_next(message, &entry);) {
		if (view_is(entry.key, "contentBlockDelta"))
			read_delta(call, entry.value);
		else if (view_is(entry.key, "contentBlockStart"))
			(void)start_tool(call, index_of(entry.value), view_get(entry.value, "start.toolUse"));
		else if (view_is(entry.key, "contentBlockStop"))
			llm_complete_tool(call, llm_find_tool(call, index_of(entry.value)));
		else if (view_is(entry.key, "output"))
			read_content(call, view_get(entry.value, "message.content"));
		else if (view_is(entry.key, "usage"))
			read_usage(call, entry.value);
		else if (view_is(entry.key, "stopReason"))
			llm_set_text(&call->stop_reason, entry.value);
	}
}

static void read_message(struct llm_call *call, struct view message)
{
	read_members(call, message);
	/* A stream's last two events hold what a whole answer has at its top. */
	read_members(call, view_either(view_get(message, "messageStop"), view_get(message, "metadata")));
	call->finished |= call->stop_reason.length > 0;
}

const struct llm_api llm_converse = {
	.name = "bedrock-converse",
	.path = "/converse",
	.conversation = "messages",
	.recognises = recognises,
	.read = read_message,
	.counts_cache_apart = true,
	.has_no_last_event = true,
};
