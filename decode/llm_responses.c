/* OpenAI's Responses API. Its events are the same over SSE and over WebSocket. */
#include "decode/llm.h"

static bool recognises(struct view message)
{
	return view_starts_with(view_get(message, "type"), "response.") ||
	       view_is(view_get(message, "object"), "response") ||
	       view_is(view_get(message, "object"), "response.compaction");
}

/* Items are found by their id, since not every server numbers them. */
static struct llm_tool *tool_of(struct llm_call *call, struct view item)
{
	struct view id = view_either(view_get(item, "call_id"), view_get(item, "id"));

	for (size_t i = 0; i < call->tool_count; i++)
		if (view_is(id, buffer_text(&call->tools[i].id)))
			return &call->tools[i];
	struct llm_tool *tool = llm_tool(call, (int64_t)call->tool_count);
	llm_name_tool(tool, id, view_either(view_get(item, "name"), view_get(item, "type")));
	return tool;
}

static void read_item(struct llm_call *call, struct view item)
{
	struct view type = view_get(item, "type");

	if (view_ends_with(type, "_call")) {
		struct llm_tool *tool = tool_of(call, item);

		llm_set_arguments(
		        call, tool,
		        view_either(view_get(item, "arguments"),
		                    view_either(view_get(item, "input"), view_get(item, "action"))));
		llm_complete_tool(call, tool);
	} else if (view_is(type, "message") && !call->reply_was_streamed) {
		struct view content = view_get(item, "content");

		for (struct view_entry part = { 0 }; view_next(content, &part);)
			llm_add_reply(call, view_either(view_get(part.value, "text"),
			                                view_get(part.value, "refusal")));
	}
}

static void read_whole(struct llm_call *call, struct view response)
{
	struct view usage = view_get(response, "usage"), output = view_get(response, "output");

	llm_set_text(&call->response_model, view_get(response, "model"));
	llm_set_text(&call->stop_reason, view_either(view_get(response, "incomplete_details.reason"),
	                                             view_get(response, "status")));
	llm_set_text(&call->error, view_get(response, "error.message"));
	llm_set_count(&call->usage.input, view_get(usage, "input_tokens"));
	llm_set_count(&call->usage.output, view_get(usage, "output_tokens"));
	llm_set_count(&call->usage.cached, view_get(usage, "input_tokens_details.cached_tokens"));
	llm_set_count(&call->usage.cache_written, view_get(usage, "input_tokens_details.cache_write_tokens"));
	/* A stream's last event may repeat every item, or leave them all out. */
	call->reply_was_streamed = call->reply.length > 0;
	for (struct view_entry item = { 0 }; view_next(output, &item);)
		read_item(call, item.value);
	call->finished = true;
}

static void read_message(struct llm_call *call, struct view message)
{
	struct view type = view_get(message, "type");

	if (view_is(type, "response.output_text.delta") || view_is(type, "response.refusal.delta")) {
		call->reply_was_streamed = true;
		llm_add_reply(call, view_get(message, "delta"));
	} else if (view_ends_with(type, ".delta")) {
		/* Arguments come again, whole, with their item. */
		llm_add_thought(call, view_get(message, "delta"));
	} else if (view_is(type, "response.output_item.done")) {
		read_item(call, view_get(message, "item"));
	} else if (view_is(type, "response.completed") || view_is(type, "response.incomplete") ||
	           view_is(type, "response.failed") || view_is(type, "response.done")) {
		read_whole(call, view_get(message, "response"));
	} else if (type.length == 0 && recognises(message)) {
		read_whole(call, message);
	}
}

const struct llm_api llm_responses = {
	.name = "openai-responses",
	.path = "/responses",
	.conversation = "input",
	.recognises = recognises,
	.read = read_message,
};
