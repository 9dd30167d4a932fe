/* .agentjail.ini lies where the agent writes, and arrives with every clone. So it counts only while it is,
 * byte for byte, what `agentjail trust` showed. Otherwise the restrictions of the trusted copy still hold:
 * an agent must not shed them by editing or deleting the file. */
#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/store.h"
#include "common/text.h"
#include "plan/remembered.h"
#include "plan/standing.h"
#include "policy/environment.h"
#include "policy/profile.h"

/* Why a project file may not hold the entry, or NULL. */
static const char *objection_to(const struct profile_entry *entry)
{
	if (entry->key == KEY_EXTENDS && strpbrk(entry->value, "/$~"))
		return "may extend profiles only by name, since trust covers no other file";
	if (entry->key == KEY_NOTIFY)
		return "may not name a command to run outside the jail";
	if (text_equals(key_table[entry->key].section, "agent"))
		return "may not describe an agent";
	return NULL;
}

int project_merge_text(struct policy *policy, const char *folder, const struct buffer *text,
                       const struct profile_source *source, struct error *error)
{
	AUTO(entries_free) struct entries entries = { 0 };
	AUTO(strings_free) struct strings own = { 0 };
	AUTO_FREE char *path = path_join(folder, PROJECT_FILE);
	struct profile_source local = *source;

	int r = profile_parse(path, buffer_text(text), text->length, &entries, error);
	for (size_t i = 0; r >= 0 && i < entries.count; i++)
		if (objection_to(&entries.items[i]))
			r = FAIL(error, EINVAL, "%s:%u: a project's file %s", path, entries.items[i].line,
			         objection_to(&entries.items[i]));
	if (r < 0)
		return r;

	/* In a run from a subfolder, the file still means what it meant when it was trusted. */
	for (char *const *variable = source->variables.own; *variable; variable++)
		strings_add(&own, *variable);
	environment_set(&own, "WORKSPACE", folder);
	local.variables.own = own.items;
	return policy_merge_text(policy, path, text, &local, error);
}

/* `git` refuses a push to any other repository on its host. */
static bool is_safeguard(const struct rule *rule)
{
	return key_can_restrict(rule->key) || rule->key == KEY_GIT || rule->key == KEY_BROKER_HOST ||
	       rule->key == KEY_SECRET_FILE || (rule->key == KEY_CHECKPOINT && rule->number);
}

/* The paths may have gone with the file, as on another branch. */
static void keep_restrictions(struct policy *policy, size_t first, const char *reason)
{
	for (size_t i = policy->count; i-- > first;) {
		struct rule *rule = policy->rules[i];

		rule->optional |= rule_names_path(rule);
		if (!is_safeguard(rule))
			policy_skip(policy, i, reason);
	}
}

static int merge_folder(struct plan *plan, const char *folder, const struct profile_source *source,
                        struct error *error)
{
	AUTO(buffer_free) struct buffer present = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	AUTO(buffer_free) struct buffer trusted = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	AUTO_FREE char *path = path_join(folder, PROJECT_FILE);
	AUTO_FREE char *copy = remembered_path(&plan->places, REMEMBERED_TRUST, folder);
	const struct rule *ignore = policy_find(&plan->policy, KEY_IGNORE_PROJECT);
	size_t first = plan->policy.count;

	/* The user named it with --profile. */
	if (strings_contain(&plan->policy.profiles, path))
		return 0;
	int found = read_file_at(AT_FDCWD, path, &present);
	int r = ignore ? 0 : remembered_read(copy, folder, &trusted, error);
	if (r == 0 && found != -ENOENT && ignore)
		notes_add(&plan->notes, NOTE_INFO, "%s is not used (%s)", path, ignore->origin);
	else if (r == 0 && found != -ENOENT)
		notes_add(&plan->notes, NOTE_WARNING,
		          "%s is not trusted, so it is not used; see agentjail trust", path);
	if (r <= 0 || (r = project_merge_text(&plan->policy, folder, &trusted, source, error)) < 0)
		return r;

	if (found < 0 || present.length != trusted.length ||
	    memcmp(buffer_text(&present), buffer_text(&trusted), present.length) != 0) {
		keep_restrictions(&plan->policy, first, "the file has changed since it was trusted");
		notes_add(&plan->notes, NOTE_WARNING,
		          "%s has %s since it was trusted, so it is not used, but its old restrictions hold; "
		          "see "
		          "agentjail trust%s",
		          path, found == -ENOENT ? "gone" : "changed", found == -ENOENT ? " --revoke" : "");
	}
	return 0;
}

static int merge_restrictions(struct plan *plan, const char *folder, const struct profile_source *source,
                              struct error *error)
{
	AUTO(buffer_free) struct buffer trusted = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	AUTO_FREE char *copy = remembered_path(&plan->places, REMEMBERED_TRUST, folder);
	size_t first = plan->policy.count;
	int r = remembered_read(copy, folder, &trusted, error);

	if (r <= 0 || (r = project_merge_text(&plan->policy, folder, &trusted, source, error)) < 0)
		return r;
	keep_restrictions(&plan->policy, first, "the file's grants are for its own folder or repository");
	if (plan->policy.count > first)
		notes_add(&plan->notes, NOTE_INFO, "the restrictions of %s/" PROJECT_FILE " hold here too",
		          folder);
	return 0;
}

/* An agent can move the repository's top, by `git init` in a subfolder. So restrictions go by path alone. */
static int merge_folders_above(struct plan *plan, const struct profile_source *source, struct error *error)
{
	AUTO_FREE char *store = store_part_path(&plan->places, STORE_TRUSTED, NULL);
	int r = 0;

	if (policy_find(&plan->policy, KEY_IGNORE_PROJECT) || access(store, F_OK) < 0)
		return 0;
	for (const char *end = plan->workspace; r >= 0 && (end = strchr(end + 1, '/'));) {
		AUTO_FREE char *folder = must_strndup(plan->workspace, (size_t)(end - plan->workspace));

		if (!plan->repository.root || !text_equals(folder, plan->repository.root))
			r = merge_restrictions(plan, folder, source, error);
	}
	return r;
}

const char *project_outer_folder(const struct plan *plan)
{
	const char *root = plan->repository.root;

	return root && !text_equals(root, plan->workspace) ? root : NULL;
}

int plan_merge_project(struct plan *plan, const struct profile_source *source, struct error *error)
{
	const char *outer = project_outer_folder(plan);
	int r = merge_folders_above(plan, source, error);

	if (r >= 0 && outer)
		r = merge_folder(plan, outer, source, error);
	return r < 0 ? r : merge_folder(plan, plan->workspace, source, error);
}
