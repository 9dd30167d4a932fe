/* The machine's floor holds only restrictions. Those win over every grant, so no flag or profile lifts them.
 */
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "plan/standing.h"
#include "policy/expand.h"
#include "policy/profile.h"

static int check_entries(const struct entries *entries, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < entries->count; i++) {
		enum key key = entries->items[i].key;

		if (!key_can_restrict(key) || key_can_grant(key))
			r = FAIL(error, EINVAL,
			         FLOOR_FILE ":%u: the floor holds only restrictions, and '%s' is none%s",
			         entries->items[i].line, key_table[key].name,
			         key == KEY_HOST ? "; for a ceiling on hosts, write only-host" : "");
	}
	return r;
}

/* Nothing checks where a datagram goes. */
static int check_udp(const struct policy *policy, size_t first, struct error *error)
{
	const struct rule *udp = policy_find(policy, KEY_OFFLINE) ? NULL : policy_find(policy, KEY_UDP);

	for (size_t i = first; udp && i < policy->count; i++)
		if (policy->rules[i]->host)
			return FAIL(error, EPERM, "%s: 'udp = yes' would pass the limit on hosts in %s",
			            udp->origin, policy->rules[i]->origin);
	return 0;
}

static bool has_rule(const struct policy *policy, size_t first, enum key key, const char *value)
{
	for (size_t i = first; i < policy->count; i++)
		if (policy->rules[i]->key == key && text_equals(policy->rules[i]->value, value))
			return true;
	return false;
}

/* Whoever starts a run sets HOME and the XDG variables. So a path also means what it would without them. */
static void add_paths_in_own_home(struct policy *policy, size_t first, const struct entries *entries)
{
	static const char *const folders[][2] = {
		{ "HOME", "" },
		{ "XDG_CONFIG_HOME", "/.config" },
		{ "XDG_DATA_HOME", "/.local/share" },
		{ "XDG_STATE_HOME", "/.local/state" },
		{ "XDG_CACHE_HOME", "/.cache" },
	};
	AUTO(strings_free) struct strings own = { 0 };
	const struct passwd *user = getpwuid(geteuid());

	for (size_t i = 0; user && i < COUNT_OF(folders); i++)
		strings_add_owned(&own, must_format("%s=%s%s", folders[i][0], user->pw_dir, folders[i][1]));
	for (size_t i = 0; user && i < entries->count; i++) {
		const struct profile_entry *entry = &entries->items[i];
		AUTO(buffer_free) struct buffer path = BUFFER_UP_TO(PATH_MAX - 1);
		AUTO_FREE char *origin = must_format(FLOOR_FILE ":%u", entry->line);
		const struct rule model = { .origin = origin,
			                    .origin_kind = ORIGIN_PROFILE_FILE,
			                    .profile = FLOOR_FILE };
		bool is_pattern = strchr(entry->value, '*');
		struct error unset;

		if (key_table[entry->key].type == VALUE_PATH &&
		    expand_variables(entry->value, &(struct variables){ .own = own.items }, is_pattern, &path,
		                     &unset) >= 0 &&
		    buffer_text(&path)[0] == '/' && !has_rule(policy, first, entry->key, path.data))
			policy_add_path_for(policy, entry->key, path.data, &model)->is_pattern = is_pattern;
	}
}

static int merge_floor(struct policy *policy, const struct profile_source *source, struct error *error)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	AUTO(entries_free) struct entries entries = { 0 };
	size_t first = policy->count;
	int r = read_file_at(AT_FDCWD, FLOOR_FILE, &text);

	/* A symlink that leads nowhere is a floor that was meant to be there. */
	if (r == -ENOENT && faccessat(AT_FDCWD, FLOOR_FILE, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (r < 0)
		return FAIL(error, EIO, "cannot read " FLOOR_FILE ", which joins every run: %s",
		            strerror(-r));
	if (strings_contain(&policy->profiles, FLOOR_FILE))
		return FAIL(error, EINVAL, FLOOR_FILE " joins every run by itself; do not name it");
	if ((r = profile_parse(FLOOR_FILE, buffer_text(&text), text.length, &entries, error)) < 0 ||
	    (r = check_entries(&entries, error)) < 0 ||
	    (r = policy_merge_text(policy, FLOOR_FILE, &text, source, error)) < 0)
		return r;
	add_paths_in_own_home(policy, first, &entries);
	policy_add_path(policy, KEY_PROTECT, FLOOR_FILE, "the floor");
	return check_udp(policy, first, error);
}

/* The floor's labels come last, and so replace others of the same name. */
static void apply_to_options(struct plan *plan)
{
	struct strings labels = { 0 };
	const struct rule *rule;

	for (size_t i = 0; i < plan->options->labels.count; i++)
		strings_add(&labels, plan->options->labels.items[i]);
	FOR_EACH_RULE(rule, &plan->policy, KEY_LABEL) {
		AUTO(strings_free) struct strings before = labels;

		labels = (struct strings){ 0 };
		for (size_t i = 0; i < before.count; i++)
			if (strncmp(before.items[i], rule->value, strcspn(rule->value, "=") + 1) != 0)
				strings_add(&labels, before.items[i]);
		strings_add(&labels, rule->value);
	}
	plan->own_options = must_calloc(1, sizeof(*plan->own_options));
	*plan->own_options = *plan->options;
	plan->own_options->labels = labels;
	plan->own_options->observe |= policy_find(&plan->policy, KEY_OBSERVE) != NULL;
	plan->options = plan->own_options;
}

int plan_merge_floor(struct plan *plan, const struct profile_source *source, struct error *error)
{
	/* Lists add up, so a line anywhere else would raise the ceiling. */
	const struct rule *stray = policy_find(&plan->policy, KEY_ONLY_HOST);

	if (stray && !text_equals(stray->profile, FLOOR_FILE))
		return FAIL(error, EINVAL, "%s: only-host belongs in " FLOOR_FILE, stray->origin);
	int r = merge_floor(&plan->policy, source, error);
	if (r >= 0)
		apply_to_options(plan);
	return r;
}
