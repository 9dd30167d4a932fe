/* The rules of `agentjail allow --save`. */
#include "common/cleanup.h"
#include "plan/remembered.h"
#include "plan/standing.h"
#include "policy/profile.h"

int plan_merge_saved(struct plan *plan, const struct profile_source *source, struct error *error)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	AUTO_FREE char *path = remembered_path(&plan->places, REMEMBERED_RULES, plan->workspace);
	size_t first = plan->policy.count;

	/* In the header's place, so that origins name the file's own lines. */
	for (int i = 0; i < REMEMBERED_HEADER_LINES; i++)
		buffer_append_char(&text, '\n');
	int r = remembered_read(path, plan->workspace, &text, error);
	if (r <= 0 || (r = policy_merge_text(&plan->policy, path, &text, source, error)) < 0)
		return r;

	/* A host that was saved long ago must not stop a run that has no host rules at all. */
	for (size_t i = plan->policy.count; !plan->layers[LAYER_GATE] && i-- > first;)
		if (plan->policy.rules[i]->key == KEY_HOST)
			policy_skip(&plan->policy, i, "the run has no gate");
	return 0;
}
