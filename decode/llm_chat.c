/* OpenAI's Chat Completions API, which most gateways and local servers speak too. */
#include <string.h>

#include "decode/llm.h"

/* Longer arguments are not looked over at each piece, and count as whole when the answer ends. */
#define EARLY_ARGUMENTS_MAX KIB(16)

static bool recognises(struct view message)
{
	struct view choice = view_first(view_get(message, "choices"));

	return view_starts_with(view_get(message, "object"), "chat.completion") ||
	       view_is_object(view_either(view_get(choice, "delta"), view_get(choice, "message")));
}

/* Some servers give no index, or the same one to every call. A new id then starts a new call. */
static struct llm_tool *tool_of(struct llm_call *call, struct view piece)
{
	struct view id = view_get(piece, "id");
	int64_t index = view_count(view_get(piece, "index"));
	struct llm_tool *tool = index >= 0 ? llm_find_tool(call, index) : NULL;

	if (index < 0 && call->tool_count > 0)
		tool = &call->tools[call->tool_count - 1];
	if (tool && (id.length <= 2 || tool->id.length == 0 || view_is(id, tool->id.data)))
		return tool;
	if (tool)
		tool->index = -1;
	return llm_tool(call, index >= 0 ? index : 0);
}

/* Nothing marks the end of one call's arguments, and clients run it as soon as they parse. */
static bool arguments_are_whole(const struct llm_tool *tool)
{
	const struct buffer *text = &tool->arguments;

	return text->length > 0 && text->data[text->length - 1] == '}' &&
	       view_is_closed(view_of(text->data, text->length));
}

static void read_tool_calls(struct llm_call *call, struct view pieces)
{
	for (struct view_entry piece = { 0 }; view_next(pieces, &piece);) {
		struct view function =
		        view_either(view_get(piece.value, "function"), view_get(piece.value, "custom"));
		struct llm_tool *tool = tool_of(call, piece.value);

		llm_name_tool(tool, view_get(piece.value, "id"), view_get(function, "name"));
		llm_add_arguments(call, tool,
		                  view_either(view_get(function, "arguments"), view_get(function, "input")));
		if (tool && !tool->complete && tool->arguments.length <= EARLY_ARGUMENTS_MAX &&
		    arguments_are_whole(tool))
			llm_complete_tool(call, tool);
	}
}

/* These take one pass over the members, since every token of an answer comes through them. */
static void read_content(struct llm_call *call, struct view content)
{
	for (struct view_entry entry = { 0 }; view_next(content, &entry);) {
		if (view_is(entry.key, "content") || view_is(entry.key, "refusal"))
			llm_add_reply(call, entry.value);
		else if (view_is(entry.key, "reasoning_content") || view_is(entry.key, "reasoning"))
			llm_add_thought(call, entry.value);
		else if (view_is(entry.key, "tool_calls"))
			read_tool_calls(call, entry.value);
	}
}

static void read_choice(struct llm_call *call, struct view choice)
{
	struct view reason = { 0 };

	if (view_count(view_get(choice, "index")) > 0)
		return;
	for (struct view_entry entry = { 0 }; view_next(choice, &entry);) {
		if (view_is(entry.key, "delta") || view_is(entry.key, "message"))
			read_content(call, entry.value);
		else if (view_is(entry.key, "finish_reason") && view_is_string(entry.value))
			reason = entry.value;
	}
	if (reason.length > 2) {
		llm_set_text(&call->stop_reason, reason);
		llm_complete_tools(call);
	}
}

static void read_usage(struct llm_call *call, struct view usage)
{
	llm_set_count(&call->usage.input, view_get(usage, "prompt_tokens"));
	llm_set_count(&call->usage.output, view_get(usage, "completion_tokens"));
	llm_set_count(&call->usage.cached, view_either(view_get(usage, "prompt_tokens_details.cached_tokens"),
	                                               view_get(usage, "prompt_cache_hit_tokens")));
	llm_set_count(&call->usage.cache_written,
	              view_get(usage, "prompt_tokens_details.cache_write_tokens"));
}

static void read_message(struct llm_call *call, struct view message)
{
	if (message.length == strlen("[DONE]") && memcmp(message.bytes, "[DONE]", message.length) == 0) {
		llm_complete_tools(call);
		call->finished = true;
	}
	for (struct view_entry entry = { 0 }; view_next(message, &entry);) {
		if (view_is(entry.key, "choices"))
			read_choice(call, view_first(entry.value));
		else if (view_is(entry.key, "usage"))
			read_usage(call, entry.value);
		else if (view_is(entry.key, "model") && view_is_string(entry.value))
			llm_set_text(&call->response_model, entry.value);
	}
}

const struct llm_api llm_chat = {
	.name = "openai-chat",
	.path = "/chat/completions",
	.conversation = "messages",
	.recognises = recognises,
	.read = read_message,
};
