/* Shows what the project's file would add to a run, and keeps a copy of exactly what was shown. */
#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "plan/profile_files.h"
#include "plan/remembered.h"
#include "plan/standing.h"
#include "policy/profile.h"
#include "policy/spell.h"

static void show_rule(const struct plan *plan, const struct rule *rule, struct buffer *out)
{
	AUTO_FREE char *real =
	        rule_names_path(rule) && !rule->is_pattern ? resolve_to_text(rule->value) : NULL;
	const char *danger = rule_danger(
	        &(struct rule){ .key = rule->key, .value = real ?: rule->value, .host = rule->host },
	        plan->places.home);

	output_line(out, "  [%s] %s = %s", key_table[rule->key].section, key_table[rule->key].name,
	            rule->value);
	if (real && !text_equals(real, rule->value))
		output_line(out, "      which is %s", real);
	if (danger)
		output_line(out, "      WARNING: this %s", danger);
}

/* The grants come last, so that no number of restrictions can push them off the screen. */
static void show_rules(const struct plan *plan, const struct policy *policy, size_t first, bool grants,
                       struct buffer *out)
{
	size_t shown = 0;

	output_line(out, grants ? "It grants:" : "It restricts:");
	for (size_t i = first; i < policy->count; i++) {
		if (key_can_grant(policy->rules[i]->key) == grants) {
			show_rule(plan, policy->rules[i], out);
			shown++;
		}
	}
	if (shown == 0)
		output_line(out, "  nothing");
}

/* What the default profile has anyway is named by its `extends` line, and not listed. Nor has a rule that
 * waits for a variable a value yet, so it is shown as written. */
static int describe(const struct plan *plan, const char *folder, const struct buffer *text,
                    struct buffer *out, struct error *error)
{
	AUTO(strings_free) struct strings own = { 0 };
	AUTO(entries_free) struct entries entries = { 0 };
	AUTO(policy_free) struct policy policy = { 0 };
	struct profile_search search = { &plan->places, NULL };

	plan_define_variables(plan, &own);
	struct profile_source source = { profile_find, &search, { own.items, environ } };
	int r = policy_merge_addon(&policy, DEFAULT_PROFILE, &source, error);
	size_t first = policy.count, first_skipped = policy.skipped_count;
	if (r < 0 || (r = project_merge_text(&policy, folder, text, &source, error)) < 0 ||
	    (r = profile_parse(PROJECT_FILE, buffer_text(text), text->length, &entries, error)) < 0)
		return r;

	output_line(out, "%s/" PROJECT_FILE " would join every run in that folder.", folder);
	show_rules(plan, &policy, first, false, out);
	show_rules(plan, &policy, first, true, out);
	for (size_t i = first_skipped; i < policy.skipped_count; i++)
		output_line(out, "Once its variable is set: %s = %s", key_table[policy.skipped[i]->key].name,
		            policy.skipped[i]->value);
	for (size_t i = 0; i < entries.count; i++)
		if (entries.items[i].key == KEY_EXTENDS)
			output_line(out, "It brings in all of the profile %s.", entries.items[i].value);
	return 0;
}

static bool has_file(const struct plan *plan, const char *folder, bool trusted_copy)
{
	AUTO_FREE char *path = trusted_copy ? remembered_path(&plan->places, REMEMBERED_TRUST, folder)
	                                    : path_join(folder, PROJECT_FILE);

	return access(path, F_OK) == 0;
}

static int revoke_trust(const char *copy, const char *folder, struct error *error)
{
	if (unlink(copy) == 0)
		say("%s/" PROJECT_FILE " is no longer trusted", folder);
	else if (errno == ENOENT)
		say("%s/" PROJECT_FILE " was not trusted", folder);
	else
		return FAIL_ERRNO(error, "cannot remove %s", copy);
	return 0;
}

static int grant_trust(const struct plan *plan, const char *copy, const char *folder, struct error *error)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO_FREE char *path = path_join(folder, PROJECT_FILE);
	int r = read_file_at(AT_FDCWD, path, &text);

	if (r < 0)
		return FAIL(error, EIO, "cannot read %s: %s", path,
		            r == -EINVAL ? "it is no regular file" : strerror(-r));
	if ((r = describe(plan, folder, &text, &out, error)) < 0 || (r = output_text(&out, 0, error)) < 0)
		return r;
	if (!plan->options->yes && !isatty(STDIN_FILENO))
		return FAIL(
		        error, ENOTTY,
		        "not trusted: there is no terminal to ask on; if that is what you want, pass --yes");
	if (!plan->options->yes && ask_letter("Trust it? [y/N] ") != 'y') {
		say("not trusted");
		return 1;
	}
	AUTO_CLOSE int lock = remembered_lock(copy, error);
	if (lock < 0 || (r = remembered_write(copy, folder, &text, error)) < 0)
		return lock < 0 ? lock : r;
	say("trusted until it changes; to take that back: agentjail trust --revoke");
	return 0;
}

int command_trust(const struct options *options, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };
	AUTO(plan_free) struct plan plan = { 0 };
	int r = places_find(&places, error);

	if (options->yes && options->revoke)
		return FAIL(error, EINVAL, "usage: agentjail trust [--yes|--revoke]");
	if (r < 0 || (r = plan_locate(&plan, options, &places, error)) < 0)
		return r;
	const char *folder = plan.workspace, *outer = project_outer_folder(&plan);
	if (outer && !has_file(&plan, folder, options->revoke) && has_file(&plan, outer, options->revoke))
		folder = outer;
	AUTO_FREE char *copy = remembered_path(&places, REMEMBERED_TRUST, folder);
	return options->revoke ? revoke_trust(copy, folder, error) : grant_trust(&plan, copy, folder, error);
}
