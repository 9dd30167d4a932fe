/* Turns the paths of rules into the paths that they really name.
 *
 * An agent can leave a symlink wherever it can write, so that the next run's grant would lead
 * somewhere else. No grant follows such a link out of the writable trees. Restrictions do follow it,
 * and the link itself is watched. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/plan.h"

/* A rule with its path followed, but not yet accepted. */
struct pending {
	struct rule *rule;
	struct resolved resolved;
	bool dropped;
};

struct resolver {
	struct plan *plan;
	struct pending *pending;
	size_t count;
	struct error *error;
};

static bool key_writes(enum key key)
{
	return key == KEY_WRITE || key == KEY_STATE || key == KEY_STATE_JSON || key == KEY_DEVICE;
}

bool plan_is_agent_writable(const struct plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if (key_writes(rule->key) && path_is_beneath(path, rule->value))
			return true;
	}
	return path_is_beneath(path, plan->workspace);
}

/* Adds a rule for each path that the pattern may mean. */
static int add_matches(struct plan *plan, const struct rule *pattern, struct strings *blocked,
                       struct error *error)
{
	AUTO(strings_free) struct strings paths = { 0 };
	char *folder = NULL;
	bool found = false;

	if (expand_pattern(pattern->value, &paths, &folder) < 0 && key_table[pattern->key].restricts)
		strings_add(blocked, folder);
	free(folder);
	for (size_t i = 0; i < paths.count; i++) {
		struct rule *rule =
		        policy_add_path(&plan->policy, pattern->key, paths.items[i], pattern->origin);

		rule->optional = true;
		rule->built_in = pattern->built_in;
		found |= pattern->optional || access(rule->value, F_OK) == 0;
	}
	if (!found && !pattern->optional)
		return FAIL(error, ENOENT, "%s: nothing matches %s; start the value with ? if that may be",
		            pattern->origin, pattern->value);
	return 0;
}

static int expand_patterns(struct plan *plan, struct strings *blocked, struct error *error)
{
	for (size_t i = plan->policy.count; i-- > 0;) {
		if (!plan->policy.rules[i]->is_pattern)
			continue;
		int r = add_matches(plan, plan->policy.rules[i], blocked, error);
		if (r < 0)
			return r;
		policy_remove(&plan->policy, i);
	}
	return 0;
}

/* opencode's add-on reads in Claude's folder, which this run cannot write but another could. */
static bool lies_in_claude_state(const struct plan *plan, const struct rule *rule, const char *link)
{
	AUTO_FREE char *folder = path_join(plan->places.home, ".claude");
	AUTO_FREE char *real =
	        rule->built_in && path_is_beneath(rule->value, folder) ? resolve_to_text(folder) : NULL;

	return real && path_is_beneath(link, real);
}

/* The first symlink on the way that an agent could have made, or NULL. */
static const char *find_planted_link(const struct resolver *resolver, const struct pending *subject)
{
	for (size_t i = 0; i < subject->resolved.links.count; i += 2) {
		const char *link = subject->resolved.links.items[i];

		if (path_is_beneath(link, resolver->plan->workspace) ||
		    (subject->rule->key == KEY_READ &&
		     lies_in_claude_state(resolver->plan, subject->rule, link)))
			return link;
		for (size_t j = 0; j < resolver->count; j++) {
			const struct pending *other = &resolver->pending[j];

			if (other != subject && !other->dropped && key_writes(other->rule->key) &&
			    path_is_beneath(link, other->resolved.path))
				return link;
		}
	}
	return NULL;
}

/* Whether a write rule that follows no symlink opens the path anyway. */
static bool is_open_anyway(const struct resolver *resolver, const struct pending *subject)
{
	bool opens_files = subject->rule->key == KEY_READ || key_writes(subject->rule->key);

	for (size_t i = 0; opens_files && i < resolver->count; i++) {
		const struct pending *other = &resolver->pending[i];

		if (key_writes(other->rule->key) && other->resolved.links.count == 0 &&
		    path_is_within(subject->resolved.path, other->resolved.path))
			return true;
	}
	return false;
}

/* Followed out of the writable trees, to $HOME say, a link would have all that is there compared, and
 * the diffs kept. */
static bool guards_in_vain(const struct resolver *resolver, const struct pending *subject)
{
	if (subject->rule->key == KEY_HIDE || !subject->rule->optional)
		return false;
	for (size_t i = 0; i < resolver->count; i++) {
		const struct pending *other = &resolver->pending[i];

		if (!other->dropped && key_writes(other->rule->key) &&
		    path_is_within(subject->resolved.path, other->resolved.path))
			return false;
	}
	return true;
}

static int vet_links(struct resolver *resolver, struct pending *pending)
{
	const struct rule *rule = pending->rule;
	const char *link = find_planted_link(resolver, pending);

	if (!link)
		return 0;
	if (key_table[rule->key].restricts) {
		policy_add_path(&resolver->plan->policy, KEY_WATCH, link, rule->origin);
		pending->dropped = guards_in_vain(resolver, pending);
		return 0;
	}
	pending->dropped = true;
	if (is_open_anyway(resolver, pending) || (rule->optional && pending->resolved.missing))
		return 0;
	error_set(resolver->error,
	          "%s: %s is a symlink where an agent can write, so it is not followed; if %s is what you "
	          "mean, "
	          "name that",
	          rule->origin, link, pending->resolved.path);
	if (!rule->optional)
		return -ELOOP;
	strings_add(&resolver->plan->notes, resolver->error->text);
	return 0;
}

static int create_missing(const struct rule *rule)
{
	AUTO_FREE char *parent = path_parent(rule->value);

	if (rule->key != KEY_STATE_JSON)
		return make_directories(rule->value, 0700);
	int r = make_directories(parent, 0700);
	AUTO_CLOSE int fd = r < 0 ? -1 : open(rule->value, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return r < 0 || errno == EEXIST ? r : negative_errno();
	return write_all(fd, "{}\n", 3);
}

static int settle_missing(struct resolver *resolver, struct pending *pending)
{
	struct plan *plan = resolver->plan;
	struct rule *rule = pending->rule;
	int missing = pending->resolved.missing;
	bool is_state = rule->key == KEY_STATE || rule->key == KEY_STATE_JSON;
	bool is_reserved = rule->key == KEY_HIDE && rule->built_in && !rule->optional;
	bool in_reach = (missing == EACCES || is_reserved) && plan_is_agent_writable(plan, rule->value);

	/* One run could take away a folder's mode, and the next give it back and find nothing guarded. */
	if (missing == EACCES && key_table[rule->key].restricts && in_reach)
		return FAIL(resolver->error, EACCES,
		            "%s: cannot reach %s to guard it; give its folders their modes back",
		            rule->origin, rule->value);
	if (is_state || is_reserved) {
		/* A reserved folder that the agent could make must be there first, to be hidden. */
		int r = plan->will_run && (is_state || in_reach) ? create_missing(rule) : 0;
		if (r >= 0)
			return 0;
		missing = -r;
	}
	if (!rule->optional)
		return FAIL(resolver->error, ENOENT, "%s: %s: %s", rule->origin, rule->value,
		            strerror(missing));
	if (rule->key == KEY_PROTECT)
		policy_change_key(&plan->policy, rule, KEY_WATCH);
	pending->dropped = rule->key != KEY_WATCH;
	return 0;
}

/* The built-in rules for /etc make root like anyone. For others, the modes inside a folder that anyone
 * may list do that already, and hiding it without mounts would cost them files that are replaced. */
static bool is_hidden_for_root_only(const struct rule *rule)
{
	struct stat status;

	return rule->key == KEY_HIDE && rule->built_in && rule->optional &&
	       path_is_beneath(rule->value, "/etc") && geteuid() != 0 && stat(rule->value, &status) == 0 &&
	       (status.st_mode & S_IROTH);
}

static int accept_path(struct resolver *resolver, struct pending *pending)
{
	struct plan *plan = resolver->plan;
	const struct rule *rule = pending->rule;

	/* Such as JAVA_HOME=$HOME: a built-in profile promises to keep the home folder closed. */
	if (rule->built_in && rule->optional && rule->key == KEY_READ &&
	    path_is_within(plan->places.home, rule->value))
		pending->dropped = true;
	if (!pending->resolved.missing && is_hidden_for_root_only(rule))
		pending->dropped = true;
	if (pending->dropped)
		return 0;
	for (size_t i = 0; !key_table[rule->key].restricts && i < pending->resolved.links.count; i++)
		strings_add(&plan->links, pending->resolved.links.items[i]);
	return pending->resolved.missing ? settle_missing(resolver, pending) : 0;
}

static void remove_dropped(struct resolver *resolver)
{
	struct policy *policy = &resolver->plan->policy;
	size_t left = resolver->count;

	for (size_t i = policy->count; left > 0 && i-- > 0;)
		if (policy->rules[i] == resolver->pending[left - 1].rule && resolver->pending[--left].dropped)
			policy_remove(policy, i);
}

static int vet_all(struct resolver *resolver)
{
	int r = 0;

	/* Write rules first: one that is dropped must not cast doubt on the links in its target. */
	for (int pass = 0; pass < 2; pass++)
		for (size_t i = 0; r >= 0 && i < resolver->count; i++)
			if (key_writes(resolver->pending[i].rule->key) == (pass == 0))
				r = vet_links(resolver, &resolver->pending[i]);
	for (size_t i = 0; r >= 0 && i < resolver->count; i++) {
		struct pending *pending = &resolver->pending[i];

		if (!pending->dropped && !text_equals(pending->rule->value, pending->resolved.path)) {
			free(pending->rule->value);
			pending->rule->value = must_strdup(pending->resolved.path);
		}
	}
	for (size_t i = 0; r >= 0 && i < resolver->count; i++)
		r = accept_path(resolver, &resolver->pending[i]);
	remove_dropped(resolver);
	return r;
}

int plan_resolve_paths(struct plan *plan, struct error *error)
{
	AUTO(strings_free) struct strings blocked = { 0 };
	int r = expand_patterns(plan, &blocked, error);

	if (r < 0)
		return r;
	AUTO_FREE struct pending *pending = must_calloc(plan->policy.count, sizeof(*pending));
	struct resolver resolver = { .plan = plan, .pending = pending, .error = error };
	for (size_t i = 0; i < plan->policy.count; i++) {
		struct rule *rule = plan->policy.rules[i];

		if (rule_names_path(rule))
			pending[resolver.count++] =
			        (struct pending){ .rule = rule, .resolved = resolve_path(rule->value) };
	}
	r = vet_all(&resolver);
	for (size_t i = 0; i < resolver.count; i++)
		resolved_free(&pending[i].resolved);
	for (size_t i = 0; r >= 0 && i < blocked.count; i++)
		if (plan_is_agent_writable(plan, blocked.items[i]))
			return FAIL(error, EACCES,
			            "cannot list %s to guard what is in it; give it its mode back",
			            blocked.items[i]);
	return r;
}
