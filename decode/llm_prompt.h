#pragma once

#include "common/json_view.h"

/* Appends what the user said since the model last spoke. The APIs lay out a conversation alike: a string,
 * or a list of turns, each with a role and with a string or a list of parts. */
void llm_prompt_of(struct view conversation, struct buffer *out);
