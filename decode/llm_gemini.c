/* Google's Gemini API. Each message of a stream has the shape of a whole answer. */
#include <sys/param.h>

#include "decode/llm.h"

/* Code Assist, which a Google login uses, wraps the answer. */
static struct view unwrapped(struct view message)
{
	return view_either(view_get(message, "response"), message);
}

static bool recognises(struct view message)
{
	struct view answer = unwrapped(message);

	return view_is_object(view_get(view_first(view_get(answer, "candidates")), "content")) ||
	       view_is_object(
	               view_either(view_get(answer, "usageMetadata"), view_get(answer, "promptFeedback")));
}

static void read_part(struct llm_call *call, struct view part)
{
	struct view function = view_get(part, "functionCall");

	if (view_is_true(view_get(part, "thought")))
		llm_add_thought(call, view_get(part, "text"));
	else
		llm_add_reply(call, view_get(part, "text"));
	if (!view_is_object(function))
		return;
	struct llm_tool *tool = llm_tool(call, (int64_t)call->tool_count);
	llm_name_tool(tool, view_get(function, "id"), view_get(function, "name"));
	llm_set_arguments(call, tool, view_get(function, "args"));
	llm_complete_tool(call, tool);
}

static void read_usage(struct llm_call *call, struct view usage)
{
	int64_t answer = view_count(view_get(usage, "candidatesTokenCount"));
	int64_t thoughts = view_count(view_get(usage, "thoughtsTokenCount"));
	int64_t prompt = view_count(view_get(usage, "promptTokenCount"));

	/* What built-in tools gave back to the model is input too, and is counted apart. */
	if (prompt >= 0)
		call->usage.input = prompt + MAX(view_count(view_get(usage, "toolUsePromptTokenCount")), 0);
	llm_set_count(&call->usage.cached, view_get(usage, "cachedContentTokenCount"));
	/* The other APIs count reasoning as output, and all of them bill it so. */
	if (answer >= 0 || thoughts >= 0)
		call->usage.output = MAX(answer, 0) + MAX(thoughts, 0);
}

static void read_message(struct llm_call *call, struct view message)
{
	struct view answer = unwrapped(message), candidate = view_first(view_get(answer, "candidates"));
	struct view parts = view_get(candidate, "content.parts");

	for (struct view_entry part = { 0 }; view_next(parts, &part);)
		read_part(call, part.value);
	read_usage(call, view_get(answer, "usageMetadata"));
	llm_set_text(&call->response_model, view_get(answer, "modelVersion"));
	llm_set_text(&call->stop_reason, view_either(view_get(candidate, "finishReason"),
	                                             view_get(answer, "promptFeedback.blockReason")));
	call->finished |= call->stop_reason.length > 0;
}

const struct llm_api llm_gemini = {
	.name = "gemini",
	.path = "generateContent",
	.conversation = "contents",
	.recognises = recognises,
	.read = read_message,
	.has_no_last_event = true,
};
