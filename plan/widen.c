/* The grants of a run under `learn`: nearly everything, but for what no rule can open. */
#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/plan.h"

static const char origin[] = "learn";
static const char *const never_written[] = { "/dev", "/etc", "/proc", "/sys", "/usr" };

static bool holds_hidden(const struct policy *policy, const char *folder)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_HIDE)
		if (path_is_beneath(rule->value, folder))
			return true;
	return false;
}

/* Hiding inside a writable tree takes mounts, so a tree that holds something hidden is granted in parts. */
static void grant_writing(struct plan *plan, const char *path)
{
	bool can_hide = plan->layers[LAYER_MOUNTS] && path_is_within(path, plan->places.home);

	for (size_t i = 0; i < COUNT_OF(never_written); i++)
		if (text_equals(path, never_written[i]))
			return;
	if (can_hide || !holds_hidden(&plan->policy, path)) {
		policy_add_path(&plan->policy, KEY_WRITE, path, origin)->optional = true;
		return;
	}
	AUTO_CLOSEDIR DIR *stream = opendir(path);
	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		AUTO_FREE char *child = path_join(path, entry->d_name);

		if (!path_is_dot_entry(entry->d_name) && entry->d_type != DT_LNK)
			grant_writing(plan, child);
	}
}

void plan_widen_for_learning(struct plan *plan)
{
	struct policy *policy = &plan->policy;

	policy_add_path(policy, KEY_READ, "/", origin);
	policy_add_path(policy, KEY_SOCKET, "/", origin);
	grant_writing(plan, "/");
	if (!plan->layers[LAYER_MOUNTS])
		notes_add(&plan->notes, NOTE_INFO,
		          "without mounts, the command cannot make new entries directly in $HOME");
}
