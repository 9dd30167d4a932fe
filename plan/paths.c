#include "plan/paths.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/pattern.h"
#include "policy/keys.h"

/* A rule with its path followed, but not yet accepted. */
struct pending {
	struct rule *rule;
	struct resolved resolved;
	/* Why the rule is left out, or NULL. */
	const char *dropped;
};

struct resolver {
	struct path_resolution given;
	struct pending *pending;
	size_t count;
	struct error *error;
};

static bool key_writes(enum key key)
{
	return key == KEY_WRITE || key == KEY_STATE || key == KEY_STATE_JSON || key == KEY_DEVICE;
}

bool path_is_agent_writable(const struct policy *policy, const char *workspace, const char *path)
{
	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];

		if (key_writes(rule->key) && path_is_beneath(path, rule->value))
			return true;
	}
	return path_is_beneath(path, workspace);
}

static int fail_as_mistyped(const struct rule *rule, struct error *error)
{
	return FAIL(error, EINVAL, "%s: %s: nothing is at %s, and %s", rule->origin,
	            key_table[rule->key].name, rule->value, rule->doubt);
}

/* Puts a rule for each path that the pattern may mean in the place of the rule at `index`. */
static int expand_rule(const struct path_resolution *given, size_t index, struct strings *closed,
                       struct error *error)
{
	AUTO(matches_free) struct matches matches = { 0 };
	struct policy *policy = given->policy;
	const struct rule *pattern = policy->rules[index];
	bool must_match = !pattern->optional || pattern->doubt, found = false;

	if (!pattern_expand(pattern->value, &matches))
		return FAIL(error, E2BIG, "%s: %s spans more than %d folders; start it deeper",
		            pattern->origin, pattern->value, PATTERN_FOLDER_COUNT_MAX);
	for (size_t i = 0; key_table[pattern->key].restricts && i < matches.closed.count; i++) {
		if (given->is_by_name)
			strings_add(&matches.paths, matches.closed.items[i]);
		else
			strings_add(closed, matches.closed.items[i]);
	}
	for (size_t i = 0; i < matches.paths.count; i++) {
		/* The built-in ones are for submodules' hooks, where the guard sees what is new without a
		 * rule. */
		if (pattern->key == KEY_PROTECT && rule_is_built_in(pattern) && !given->is_by_name &&
		    faccessat(AT_FDCWD, matches.paths.items[i], F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
		    errno != EACCES)
			continue;
		policy_add_path_for(policy, pattern->key, matches.paths.items[i], pattern);
		found = found || !must_match || access(matches.paths.items[i], F_OK) == 0;
	}
	if (!found && pattern->doubt)
		return fail_as_mistyped(pattern, error);
	if (!found && must_match)
		return FAIL(error, ENOENT, "%s: nothing matches %s; start the value with ? if that may be",
		            pattern->origin, pattern->value);
	if (found)
		policy_remove(policy, index);
	else
		policy_skip(policy, index, "nothing matches it");
	return 0;
}

/* opencode's add-on reads in Claude's folder, which this run cannot write but another could. */
static bool lies_in_claude_state(const char *home, const struct rule *rule, const char *link)
{
	AUTO_FREE char *folder = path_join(home, ".claude");
	AUTO_FREE char *real = rule_is_built_in(rule) && path_is_beneath(rule->value, folder)
	                               ? resolve_to_text(folder)
	                               : NULL;

	return real && path_is_beneath(link, real);
}

/* The first symlink on the way that an agent could have made, or NULL. */
static const char *find_planted_link(const struct resolver *resolver, const struct pending *subject)
{
	for (size_t i = 0; i < subject->resolved.links.count; i += 2) {
		const char *link = subject->resolved.links.items[i];

		if (path_is_beneath(link, resolver->given.workspace) ||
		    (subject->rule->key == KEY_READ &&
		     lies_in_claude_state(resolver->given.home, subject->rule, link)))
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
		policy_add_path(resolver->given.policy, resolver->given.is_by_name ? KEY_PROTECT : KEY_WATCH,
		                link, rule->origin)
		        ->profile = rule->profile;
		if (guards_in_vain(resolver, pending))
			pending->dropped = "it is a symlink to where the jail cannot write";
		return 0;
	}
	pending->dropped = "it leads through a symlink where an agent can write";
	if (is_open_anyway(resolver, pending) || (rule->optional && pending->resolved.missing))
		return 0;
	error_set(resolver->error,
	          "%s: %s is a symlink where an agent can write, so it is not followed; if %s is what you "
	          "mean, name that",
	          rule->origin, link, pending->resolved.path);
	if (!rule->optional)
		return -ELOOP;
	notes_add(resolver->given.notes, NOTE_INFO, "%s", resolver->error->text);
	return 0;
}

static int settle_missing(struct resolver *resolver, struct pending *pending)
{
	const struct path_resolution *given = &resolver->given;
	struct rule *rule = pending->rule;
	int missing = pending->resolved.missing;
	bool is_state = rule->key == KEY_STATE || rule->key == KEY_STATE_JSON;
	bool is_reserved = rule->key == KEY_HIDE && rule_is_built_in(rule) && !rule->optional;

	/* One run could take away a folder's mode, and the next give it back and find nothing guarded. */
	if (missing == EACCES && key_table[rule->key].restricts && !given->is_by_name &&
	    path_is_agent_writable(given->policy, given->workspace, rule->value))
		return FAIL(resolver->error, EACCES,
		            "%s: cannot reach %s to guard it; give its folders their modes back",
		            rule->origin, rule->value);
	if (is_state || is_reserved) {
		rule->is_missing = true;
		return 0;
	}
	if (rule->doubt)
		return fail_as_mistyped(rule, resolver->error);
	if (given->is_by_name && (rule->optional || rule_is_built_in(rule)))
		return 0;
	if (!rule->optional)
		return FAIL(resolver->error, ENOENT, "%s: %s: %s", rule->origin, rule->value,
		            strerror(missing));
	if (rule->key == KEY_PROTECT)
		policy_change_key(given->policy, rule, KEY_WATCH);
	if (rule->key != KEY_WATCH)
		pending->dropped = "nothing is at that path";
	return 0;
}

/* The built-in rules for /etc make root like anyone. For others, the modes inside a folder that anyone
 * may list do that already, and hiding it without mounts would cost them files that are replaced. */
static bool is_hidden_for_root_only(const struct rule *rule)
{
	struct stat status;

	return rule->key == KEY_HIDE && rule_is_built_in(rule) && rule->optional &&
	       path_is_beneath(rule->value, "/etc") && geteuid() != 0 && stat(rule->value, &status) == 0 &&
	       (status.st_mode & S_IROTH);
}

static int accept_path(struct resolver *resolver, struct pending *pending)
{
	const struct path_resolution *given = &resolver->given;
	const struct rule *rule = pending->rule;

	/* Such as JAVA_HOME=$HOME: a built-in profile promises to keep the home folder closed. */
	if (rule_is_built_in(rule) && rule->optional && rule->key == KEY_READ &&
	    path_is_within(given->home, rule->value))
		pending->dropped = "it would open all of your home folder";
	if (!pending->resolved.missing && !given->is_by_name && is_hidden_for_root_only(rule))
		pending->dropped = "file modes already keep you from what it is for";
	if (pending->dropped)
		return 0;
	for (size_t i = 0; !key_table[rule->key].restricts && i < pending->resolved.links.count; i++)
		strings_add(given->links, pending->resolved.links.items[i]);
	return pending->resolved.missing ? settle_missing(resolver, pending) : 0;
}

static void remove_dropped(struct resolver *resolver)
{
	struct policy *policy = resolver->given.policy;
	size_t left = resolver->count;

	for (size_t i = policy->count; left > 0 && i-- > 0;)
		if (policy->rules[i] == resolver->pending[left - 1].rule && resolver->pending[--left].dropped)
			policy_skip(policy, i, resolver->pending[left].dropped);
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

int paths_resolve(const struct path_resolution *resolution, struct error *error)
{
	AUTO(strings_free) struct strings closed = { 0 };
	struct policy *policy = resolution->policy;
	int r = 0;

	for (size_t i = policy->count; r >= 0 && i-- > 0;)
		if (policy->rules[i]->is_pattern)
			r = expand_rule(resolution, i, &closed, error);
	if (r < 0)
		return r;
	AUTO_FREE struct pending *pending = must_calloc(policy->count, sizeof(*pending));
	struct resolver resolver = { .given = *resolution, .pending = pending, .error = error };
	for (size_t i = 0; i < policy->count; i++) {
		struct rule *rule = policy->rules[i];

		if (rule_names_path(rule))
			pending[resolver.count++] =
			        (struct pending){ .rule = rule, .resolved = resolve_path(rule->value) };
	}
	r = vet_all(&resolver);
	for (size_t i = 0; i < resolver.count; i++)
		resolved_free(&pending[i].resolved);
	for (size_t i = 0; r >= 0 && i < closed.count; i++)
		if (path_is_agent_writable(policy, resolution->workspace, closed.items[i]))
			return FAIL(error, EACCES,
			            "cannot list %s to guard what is in it; give it its mode back",
			            closed.items[i]);
	return r;
}
