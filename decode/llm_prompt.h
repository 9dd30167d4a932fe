#pragma once

#include "decode/tools.h"

struct llm_prompt {
	/* What the user said, and what the agent added in the user's name. */
	struct buffer *text, *notes;
	void (*take_result)(void *context, const struct tool_result *result);
	void *context;
};

/* Reads what is new since the model last spoke. The APIs lay out a conversation alike: a string, or a list
 * of turns, each with a role and with a string or a list of parts. */
void llm_prompt_of(struct view conversation, const struct llm_prompt *prompt);
/* The same for one turn. */
void llm_prompt_add_turn(struct view turn, const struct llm_prompt *prompt);
/* And for the content of a turn of the user's. */
void llm_prompt_add_content(struct view content, const struct llm_prompt *prompt);
