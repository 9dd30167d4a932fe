#include "launcher/conversation/conversation.h"

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/conversation/view.h"

static void hear(void *context, const struct incident *incident)
{
	struct conversation *conversation = context;
	const char *verdict = field_text(incident->fields, "verdict"),
	           *hint = field_text(incident->fields, "hint");
	bool is_alert = concern_kinds[incident->concern].is_alert, is_refused = text_equals(verdict, "deny");

	if (!is_refused && !is_alert)
		return;
	AUTO_FREE char *target = event_target(incident->fields, conversation->site);
	AUTO_FREE char *what = must_format("%s: %s %.1000s", field_text(incident->fields, "comm"),
	                                   event_action(incident->fields), target);
	AUTO_FREE char *for_agent =
	        must_format("%s (%s%s)", what, *hint ? "the user can allow it with " : "",
	                    *hint                                     ? hint
	                    : incident->concern == CONCERN_CREDENTIAL ? "a credential"
	                                                              : field_text(incident->fields, "rule"));
	AUTO_FREE char *for_user = must_format("%s%s%s%s%s", is_alert ? "alert, " : "",
	                                       is_alert ? concern_kinds[incident->concern].name : "",
	                                       is_alert ? ": " : "", is_refused ? "refused " : "", what);

	/* The count of a repeated refusal comes late, and would be blamed on another command. */
	if (is_refused && !field_is_set(incident->fields, "count"))
		view_add_refusal(conversation->view, for_agent);
	if (incident->is_new)
		notifier_send(&conversation->notifier, is_alert, for_user, incident->line, incident->length);
}

int conversation_open(struct conversation *conversation, const struct plan *plan, struct summary *summary,
                      struct loop *loop, struct error *error)
{
	if (plan->view_file && (conversation->view = view_create(plan, error)) < 0)
		return conversation->view;
	int r = notifier_start(&conversation->notifier, plan, error);
	if (r < 0 || (!plan->has_hook && conversation->notifier.pid <= 0))
		return r;
	conversation->site = summary->site;
	r = summary_listen(summary, loop, (struct listener){ hear, conversation }, error);

	/* The agent's hook is a courtesy, but the user asked for notify. */
	return conversation->notifier.pid > 0 ? r : 0;
}

void conversation_close(struct conversation *conversation)
{
	close_fd(&conversation->view);
	notifier_finish(&conversation->notifier);
}
