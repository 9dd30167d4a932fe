/* The rules whose meaning depends on the mounts layer. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/plan.h"
#include "plan/tracked.h"
#include "policy/environment.h"

static const char *const private_folders[] = { "/tmp", "/dev/shm", "/dev/pts" };

/* A rule that names the folder itself, or lets it be written, means the host's own. */
static bool is_shared_on_purpose(const struct plan *plan, const char *folder)
{
	const struct rule *reader = policy_find_grant(&plan->policy, ACCESS_READ, folder);

	return plan_is_writable_outside(plan, folder) || (reader && text_equals(reader->value, folder));
}

static void settle_private_folders(struct plan *plan)
{
	struct policy *policy = &plan->policy;

	for (size_t i = 0; i < COUNT_OF(private_folders); i++) {
		AUTO(resolved_free) struct resolved folder = resolve_path(private_folders[i]);

		if (folder.missing || is_shared_on_purpose(plan, folder.path) ||
		    policy_find_covering(policy, KEY_HIDE, folder.path))
			continue;
		if (plan->layers[LAYER_MOUNTS])
			policy_add_path(policy, KEY_PRIVATE, folder.path, "the mounts layer");
		else if (text_equals(private_folders[i], "/dev/shm"))
			policy_add_path(policy, KEY_DEVICE, folder.path,
			                "shared, for want of the mounts layer");
	}
}

static void settle_temporary_folder(struct plan *plan, const char *spare)
{
	AUTO_FREE char *shared = resolve_to_text("/tmp");

	/* Under `learn`, what goes through TMPDIR must not look like a need for /tmp. */
	bool can_use_shared =
	        policy_judge_path(&plan->policy, ACCESS_WRITE, shared).allowed && !plan->options->learning;

	if (!can_use_shared) {
		plan->temporary_folder = spare;
		policy_add_path(&plan->policy, KEY_STATE, spare, "the run's TMPDIR");
	}
	const char *chosen = environment_get(plan->environment.items, "TMPDIR");
	if (!chosen || text_equals(chosen, "/tmp"))
		environment_set(&plan->environment, "TMPDIR", plan->temporary_folder ?: "/tmp");
	/* Without these, pnpm keeps its locks and tmux its socket in /tmp, whatever TMPDIR says. */
	if (plan->temporary_folder && !environment_get(plan->environment.items, "XDG_RUNTIME_DIR"))
		environment_set(&plan->environment, "XDG_RUNTIME_DIR", plan->temporary_folder);
	if (plan->temporary_folder && !environment_get(plan->environment.items, "TMUX_TMPDIR"))
		environment_set(&plan->environment, "TMUX_TMPDIR", plan->temporary_folder);
}

static bool holds_write_grant(const struct plan *plan, const char *tree)
{
	struct grants grants = policy_grants(&plan->policy);

	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if ((grants.by_key[rule->key] & ACCESS_BIT(ACCESS_WRITE)) && rule->key != KEY_PRIVATE &&
		    path_is_beneath(rule->value, tree))
			return true;
	}
	return false;
}

/* Leaves `protect` on what will be mounted read-only, and `watch` on what can only be compared. */
static void settle_protected(struct plan *plan)
{
	struct policy *policy = &plan->policy;

	for (size_t i = policy->count; i-- > 0;) {
		struct rule *rule = policy->rules[i];

		if (rule->key != KEY_PROTECT && rule->key != KEY_WATCH)
			continue;
		if (policy_find_covering(policy, KEY_HIDE, rule->value) ||
		    !(plan_is_writable_outside(plan, rule->value) || holds_write_grant(plan, rule->value)))
			policy_skip(policy, i, "the jail cannot write there anyway");
		else if (!plan->layers[LAYER_MOUNTS])
			policy_change_key(policy, rule, KEY_WATCH);
	}
}

/* Whether the jail would see the host's file at this path, were it not hidden. */
static bool is_in_reach(const struct policy *policy, const char *path)
{
	const struct rule *private = policy_find_covering(policy, KEY_PRIVATE, path);
	const struct rule *reader = policy_find_grant(policy, ACCESS_READ, path);

	if (reader && private && !path_is_beneath(reader->value, private->value)) {
		const struct rule *writer = policy_find_grant(policy, ACCESS_WRITE, path);
		return !writer || writer->key != KEY_PRIVATE;
	}
	return reader || (!private && policy_find_covering(policy, KEY_SOCKET, path));
}

/* Only the kernel can say: on FUSE or a network file system, the mode's bits need not decide. */
static bool is_closed_by_mode(const char *path, const struct stat *status)
{
	uid_t user = geteuid();

	return user != 0 && status->st_uid != user && access(path, R_OK) < 0 && access(path, W_OK) < 0 &&
	       access(path, X_OK) < 0;
}

/* `first` leads from the hash of each hidden path to the number of the first rule that hides it. */
static bool is_inside_other_hide(const struct table *first, const char *path, uint32_t number)
{
	for (const char *end = path + strlen(path); end && end > path;
	     end = memrchr(path, '/', (size_t)(end - path))) {
		uint32_t found = table_get(first, hash_bytes(0, path, (size_t)(end - path)));

		if (found && found != number)
			return true;
	}
	return false;
}

static void forget_borrowed_rules(struct policy *policy)
{
	free(policy->rules);
}

static int settle_hidden(struct plan *plan, const char *obstacle, struct error *error)
{
	/* There may be thousands to hide, so none is compared with all the others. */
	AUTO(forget_borrowed_rules) struct policy others = { 0 };
	AUTO(table_free) struct table first = { 0 };

	for (size_t i = plan->policy.count; i-- > 0;)
		if (plan->policy.rules[i]->key == KEY_HIDE)
			table_set(&first,
			          hash_bytes(0, plan->policy.rules[i]->value,
			                     strlen(plan->policy.rules[i]->value)),
			          (uint32_t)i + 1);
	for (size_t i = 0; i < plan->policy.count; i++)
		if (rule_names_path(plan->policy.rules[i]) ? !key_table[plan->policy.rules[i]->key].restricts
		                                           : plan->policy.rules[i]->key == KEY_READONLY)
			policy_append(&others, plan->policy.rules[i]);
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if (rule->key != KEY_HIDE || !is_in_reach(&others, rule->value) ||
		    is_inside_other_hide(&first, rule->value, (uint32_t)i + 1))
			continue;
		AUTO_FREE char *parent = path_parent(rule->value);
		const struct rule *writer = policy_find_grant(&others, ACCESS_WRITE, parent);
		/* What is missing is a folder of agentjail's own, which the run creates in order to hide it.
		 */
		struct stat status = { .st_mode = S_IFDIR, .st_uid = geteuid() };

		if (obstacle && writer)
			return FAIL(error, ENOTSUP,
			            "cannot hide %s (%s) inside the writable %s: that takes the mounts "
			            "layer, and %s; move it out of that folder, or see agentjail doctor",
			            rule->value, rule->origin, writer->value, obstacle);
		if ((!rule->is_missing && stat(rule->value, &status) < 0) ||
		    (!writer && is_closed_by_mode(rule->value, &status)))
			continue;
		plan->hidden = must_grow(plan->hidden, plan->hidden_count, sizeof(*plan->hidden));
		plan->hidden[plan->hidden_count++] = (struct hidden){
			.rule = rule,
			.is_folder = S_ISDIR(status.st_mode),
			.has_secret_names = S_ISDIR(status.st_mode) &&
			                    !(rule_is_built_in(rule) && rule->optional) &&
			                    !plan->options->learning,
		};
	}
	return 0;
}

static void note_overruled_grants(struct plan *plan)
{
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];
		bool is_users_grant =
		        !rule_is_built_in(rule) && rule_names_path(rule) && !key_table[rule->key].restricts;
		const struct rule *hide =
		        is_users_grant ? policy_find_covering(&plan->policy, KEY_HIDE, rule->value) : NULL;

		if (hide)
			notes_add(&plan->notes, NOTE_INFO, "%s: %s stays hidden (%s)", rule->origin,
			          rule->value, hide->origin);
	}
}

int plan_settle(struct plan *plan, const struct plan_request *request, struct error *error)
{
	const char *obstacle = request->mounts_obstacle;
	const struct rule *requirement = plan_requirement(plan, LAYER_MOUNTS);

	if (!requirement)
		requirement = policy_find(&plan->policy, KEY_IPC);
	if (obstacle && requirement)
		return FAIL(error, ENOTSUP, "%s: the mounts layer is required, but %s; see agentjail doctor",
		            requirement->origin, obstacle);
	if (plan->options->learning)
		plan_widen_for_learning(plan);
	settle_private_folders(plan);
	home_make_private(plan);
	if (plan_apply_settings(plan, error) < 0 || plan_finish_broker(plan, error) < 0)
		return -EINVAL;
	home_direct_tools(plan);
	settle_protected(plan);
	plan_release_tracked(plan);
	note_overruled_grants(plan);
	if (!policy_find_grant(&plan->policy, ACCESS_WRITE, "/dev/null"))
		notes_add(&plan->notes, NOTE_INFO,
		          "no profile opens /dev/null, so most programs will fail; add -p coding");

	int r = settle_hidden(plan, obstacle, error);
	if (r < 0)
		return r;
	settle_temporary_folder(plan, request->temporary_folder);
	plan_hide_from_git(plan);
	home_arrange(plan);
	return 0;
}
