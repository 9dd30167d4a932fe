#include "decode/llm_prompt.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/notice_marks.h"

/* Parts that an agent adds in the user's name. They stay in the request's body. */
static const struct {
	const char *start, *end;
} agent_notes[] = {
	{ "<system-reminder>", "</system-reminder>" },
	{ "<system-reminder>", "</system-reminder>\\n" },
	{ "<system-reminder>", "</system-reminder>\\n\\n" },
	{ "<environment_context>", "</environment_context>" },
	{ "<user_instructions>", "</user_instructions>" },
	{ "# AGENTS.md instructions", "</INSTRUCTIONS>" },
	{ "<session_context>", "</session_context>" },
};

/* Our own notice lists every allowed host. It would pass for the place where each was first seen. */
static void blank_notice(char *text, size_t length)
{
	char *start = memmem(text, length, NOTICE_START, strlen(NOTICE_START));
	char *end =
	        start ? memmem(start, length - (size_t)(start - text), NOTICE_END, strlen(NOTICE_END)) : NULL;

	if (end)
		memset(start, ' ', (size_t)(end - start));
}

static void add_text(struct view text, const struct llm_prompt *prompt)
{
	struct buffer *out = prompt->text;

	if (!view_is_string(text) || view_is(text, ""))
		return;
	for (size_t i = 0; i < COUNT_OF(agent_notes); i++)
		if (view_starts_with(text, agent_notes[i].start) && view_ends_with(text, agent_notes[i].end))
			out = prompt->notes;
	if (out->length > 0)
		buffer_append_char(out, '\n');
	size_t start = out->length;
	view_append_text(text, out);
	if (out == prompt->notes && out->length > start)
		blank_notice(out->data + start, out->length - start);
}

void llm_prompt_add_content(struct view content, const struct llm_prompt *prompt)
{
	add_text(content, prompt);
	for (struct view_entry part = { 0 }; view_is_array(content) && view_next(content, &part);) {
		struct view response = view_get(part.value, "functionResponse");

		add_text(view_get(part.value, "text"), prompt);
		if (view_is(view_get(part.value, "type"), "tool_result"))
			prompt->take_result(prompt->context,
			                    &(struct tool_result){ view_get(part.value, "tool_use_id"),
			                                           .content = view_get(part.value, "content"),
			                                           .is_error = view_is_true(view_get(
			                                                   part.value, "is_error")) });
		else if (view_is_object(response))
			prompt->take_result(
			        prompt->context,
			        &(struct tool_result){ view_get(response, "id"), view_get(response, "name"),
			                               view_get(response, "response"),
			                               view_get(response, "response.error").length > 0 });
	}
}

void llm_prompt_add_turn(struct view turn, const struct llm_prompt *prompt)
{
	struct view content = view_either(view_get(turn, "content"), view_get(turn, "parts"));
	struct view role = view_get(turn, "role");

	/* OpenAI's two APIs give a result a turn of its own. Gemini lets a lone turn go without a role. */
	if (view_is(role, "tool"))
		prompt->take_result(prompt->context, &(struct tool_result){ view_get(turn, "tool_call_id"),
		                                                            .content = content });
	else if (view_ends_with(view_get(turn, "type"), "_call_output"))
		prompt->take_result(prompt->context,
		                    &(struct tool_result){ view_get(turn, "call_id"),
		                                           .content = view_get(turn, "output") });
	else if (view_is(role, "user") || view_is(role, "function") ||
	         (role.length == 0 && view_get(turn, "parts").length > 0))
		llm_prompt_add_content(content, prompt);
}

static bool is_the_models(struct view turn)
{
	struct view role = view_get(turn, "role");

	if (role.length == 0)
		return view_ends_with(view_get(turn, "type"), "_call");
	return view_is(role, "assistant") || view_is(role, "model");
}

void llm_prompt_of(struct view conversation, const struct llm_prompt *prompt)
{
	struct view_entry turn = { 0 }, last_answer = { 0 };

	add_text(conversation, prompt);
	while (view_next(conversation, &turn))
		if (is_the_models(turn.value))
			last_answer = turn;
	for (turn = last_answer; view_next(conversation, &turn);)
		llm_prompt_add_turn(turn.value, prompt);
}
