/* The profiles of an attached cgroup: merging them, following their paths, and owning up to the rules that
 * cannot be applied from outside. */
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "observer/survey/survey.h"
#include "plan/paths.h"
#include "plan/profile_files.h"
#include "policy/environment.h"
#include "policy/keys.h"

#define NOWHERE "/nonexistent"
#define RULES_NAMED_MAX 20

static const char *given_variable(const struct survey *survey, const char *name)
{
	return environment_get(survey->options->variables.items, name);
}

/* HOME alone is taken from the workload. It could have set any variable, to grant itself what it likes. */
static void choose_folders(struct survey *survey)
{
	const char *home =
	        given_variable(survey, "HOME") ?: environment_get(survey->environment.items, "HOME");
	const char *cwd = survey->cwd ?: "/";

	survey->home = must_strdup(home && home[0] == '/' ? home : NOWHERE);
	if (survey->root && !text_equals(survey->root, "/") && path_is_within(cwd, survey->root))
		cwd += strlen(survey->root);
	if (survey->options->workspace)
		survey->workspace = must_strdup(survey->options->workspace);
	else if (*cwd && !text_equals(cwd, "/") && !path_is_within(survey->home, cwd))
		survey->workspace = must_strdup(cwd);
}

static void define_variables(const struct survey *survey, struct strings *own)
{
	static const char *const in_home[][2] = {
		{ "XDG_CONFIG_HOME", ".config" },     { "XDG_DATA_HOME", ".local/share" },
		{ "XDG_STATE_HOME", ".local/state" }, { "XDG_CACHE_HOME", ".cache" },
		{ "JAIL_CACHE", ".cache/agentjail" },
	};

	environment_set(own, "HOME", survey->home);
	environment_set(own, "WORKSPACE", survey->workspace ?: NOWHERE "/workspace");
	for (size_t i = 0; i < COUNT_OF(in_home); i++) {
		AUTO_FREE char *path = path_join(survey->home, in_home[i][1]);

		environment_set(own, in_home[i][0], given_variable(survey, in_home[i][0]) ?: path);
	}
}

static int add_flag_rules(struct survey *survey, struct error *error)
{
	const struct strings *pairs = &survey->options->rules;

	for (size_t i = 0; i + 1 < pairs->count; i += 2) {
		AUTO_FREE char *origin = must_format("--%s", pairs->items[i]);
		enum key key = 0;

		while (!key_table[key].flag || !text_equals(key_table[key].flag, pairs->items[i]))
			key++;
		if (policy_add(&survey->policy, key, pairs->items[i + 1], ORIGIN_FLAG, origin, NULL, error) <
		    0) {
			error_prefix(error, "%s", origin);
			return -EINVAL;
		}
	}
	return 0;
}

int survey_merge_profiles(struct survey *survey, struct error *error)
{
	AUTO(strings_free) struct strings own = { 0 };

	choose_folders(survey);
	define_variables(survey, &own);
	struct profile_search search = { &survey->places, NULL };
	const struct profile_source source = { profile_find,
		                               &search,
		                               { own.items, survey->options->variables.items } };
	int r = policy_merge_profiles(&survey->policy, &survey->options->profiles, &source, error);
	return r < 0 ? r : add_flag_rules(survey, error);
}

bool survey_applies_file_rules(const struct survey *survey)
{
	return survey->options->profiles.count > 0 && !survey->options->network_only && !survey->lsm_missing;
}

static void add_own_rules(struct survey *survey)
{
	static const char *const ways_out[] = { "/sys/fs/cgroup", "/sys/fs/bpf", "/run/agentjail" };
	struct policy *policy = &survey->policy;

	for (size_t i = 0; i < COUNT_OF(ways_out); i++)
		policy_add_path(policy, KEY_PROTECT, ways_out[i], "what keeps the rules in force");
	for (size_t i = 0; i < survey->own_folders.count; i++)
		policy_add_path(policy, KEY_STATE, survey->own_folders.items[i], "the workload's own");
	policy_add_path(policy, KEY_READ, "/etc/resolv.conf", "the resolver's file")->optional = true;
}

static int resolve_paths(struct survey *survey, struct error *error)
{
	struct policy *policy = &survey->policy;
	AUTO(strings_free) struct strings links = { 0 };
	AUTO(notes_free) struct notes notes = { 0 };
	const struct path_resolution resolution = {
		.policy = policy,
		.workspace = survey->workspace ?: NOWHERE "/workspace",
		.home = survey->home,
		.is_by_name = true,
		.notes = &notes,
		.links = &links,
	};

	add_own_rules(survey);
	int r = paths_resolve(&resolution, error);
	for (size_t i = 0; i < notes.count; i++)
		strings_add(&survey->notes, notes.items[i].text);
	/* The kernel names a file from the root of its mount namespace, which after chroot() is another. */
	for (size_t i = 0; survey->root && !text_equals(survey->root, "/") && i < policy->count; i++) {
		struct rule *rule = policy->rules[i];

		if (!rule_names_path(rule))
			continue;
		AUTO_FREE char *inner = rule->value;
		rule->value = must_format("%s%s", survey->root, text_equals(inner, "/") ? "" : inner);
	}
	return r;
}

enum means {
	BY_CGROUP_PROGRAMS,
	BY_LSM,
	/* It shapes how a program is started, or is done at its end. */
	BY_LAUNCHER,
	BY_GATE,
	BY_BROKER,
};

static enum means means_of(const struct rule *rule)
{
	const char *section = key_table[rule->key].section;

	if (rule->key == KEY_PROXY)
		return BY_GATE;
	if (rule->key == KEY_REQUEST || rule->key == KEY_GIT || text_equals(section, "broker"))
		return BY_BROKER;
	if (rule->key == KEY_WATCH || rule->key == KEY_REQUIRE || rule->key == KEY_PASS ||
	    rule->key == KEY_SET || text_equals(section, "limits"))
		return BY_LAUNCHER;
	return rule->key == KEY_SOCKET || text_equals(section, "fs") ? BY_LSM : BY_CGROUP_PROGRAMS;
}

/* NULL for a rule that is applied. `is_excused` tells whether the user has chosen to do without it. */
static const char *why_not_applied(const struct survey *survey, const struct rule *rule, bool *is_excused)
{
	*is_excused = survey->options->network_only;
	switch (means_of(rule)) {
	case BY_LSM:
		return survey_applies_file_rules(survey) ? NULL : "it takes BPF LSM";
	case BY_LAUNCHER:
		/* No built-in profile could be used otherwise. */
		*is_excused |= rule_is_built_in(rule) && !text_equals(key_table[rule->key].section, "limits");
		return "only the launcher can apply it";
	case BY_BROKER:
		*is_excused = false;
		return "only the broker can apply it, in a run that agentjail starts";
	case BY_GATE:
		*is_excused = false;
		return "only the gate can check what is asked of a proxy; to trust it, allow it as a host";
	default:
		return NULL;
	}
}

static int note_unapplied_rules(struct survey *survey, struct error *error)
{
	size_t named = 0;

	for (size_t i = 0; i < survey->policy.count; i++) {
		const struct rule *rule = survey->policy.rules[i];
		bool is_excused;
		const char *why = why_not_applied(survey, rule, &is_excused);

		if (!why)
			continue;
		AUTO_FREE char *value = rule_shown_value(&survey->policy, rule);
		char *text = must_format("%s = %s (%s)", key_table[rule->key].name, value, rule->origin);
		strings_add_owned(&survey->unwatched, text);
		if (is_excused)
			continue;
		if (!survey->options->audit)
			return FAIL(error, ENOTSUP, "cannot enforce %s: %s%s", text, why,
			            means_of(rule) >= BY_GATE ? "" : "; leave it out, or use --network-only");
		survey->is_incomplete = true;
		if (!rule_is_built_in(rule) && named++ < RULES_NAMED_MAX)
			strings_add_owned(&survey->notes, must_format("cannot watch %s: %s", text, why));
	}
	return 0;
}

static void note_terms(struct survey *survey)
{
	struct strings *notes = &survey->notes;

	if (survey->lsm_missing)
		strings_add_owned(
		        notes,
		        must_format("cannot watch the rules for files, programs and unix sockets, which "
		                    "the record lists as `unwatched`: they take BPF LSM, and %s",
		                    survey->lsm_missing));
	else if (survey->options->network_only)
		strings_add(notes, "network rules only: files, programs, unix sockets and packet sockets are "
		                   "not limited");
	else if (survey->workspace)
		strings_add_owned(notes, must_format("the workspace is %s, and the home folder %s",
		                                     survey->workspace, survey->home));
	if (survey->facts.resolvers.count == 0)
		strings_add(notes, "the workload's resolv.conf names no server, so it can look up no name; "
		                   "see --resolver");
}

static bool needs_workspace(const struct survey *survey)
{
	for (size_t i = 0; !survey->workspace && i < survey->policy.count; i++)
		if (text_after(survey->policy.rules[i]->value, NOWHERE "/workspace"))
			return true;
	return false;
}

int survey_settle_rules(struct survey *survey, struct error *error)
{
	if (survey->lsm_missing && !survey->options->audit)
		return FAIL(error, ENOTSUP,
		            "cannot enforce the profile's rules for files and programs: they take BPF LSM, "
		            "and %s; "
		            "--network-only enforces the network rules alone",
		            survey->lsm_missing);
	if (survey_applies_file_rules(survey) && needs_workspace(survey))
		return FAIL(error, EINVAL,
		            "the profile needs a workspace, and the folder of the first process, %s, would "
		            "open too "
		            "much; name one with --workspace",
		            survey->cwd ?: "/");
	survey->is_incomplete = survey->lsm_missing;
	note_terms(survey);
	int r = note_unapplied_rules(survey, error);
	return r == 0 && survey_applies_file_rules(survey) ? resolve_paths(survey, error) : r;
}
