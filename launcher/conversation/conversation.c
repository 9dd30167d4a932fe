#include "launcher/conversation/conversation.h"

#include "common/cleanup.h"
#include "launcher/conversation/view.h"

int conversation_open(struct conversation *conversation, const struct plan *plan, struct error *error)
{
	if (plan->view_file && (conversation->view = view_create(plan, error)) < 0)
		return conversation->view;
	return notifier_start(&conversation->notifier, plan, error);
}

void conversation_close(struct conversation *conversation)
{
	close_fd(&conversation->view);
	notifier_finish(&conversation->notifier);
}
