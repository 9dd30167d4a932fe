/* Who hears of a refusal while the run goes on: the agent, through its view, and the user, through `notify`.
 */
#pragma once

#include "launcher/conversation/notifier.h"
#include "launcher/summary/summary.h"

struct conversation {
	int view;
	struct site site;
	struct notifier notifier;
};

#define CONVERSATION_NONE                                                                                    \
	{                                                                                                    \
		.view = -1                                                                                   \
	}

/* Call it once the plan is final, and before the command is released. */
int conversation_open(struct conversation *conversation, const struct plan *plan, struct summary *summary,
                      struct loop *loop, struct error *error);
void conversation_close(struct conversation *conversation);
