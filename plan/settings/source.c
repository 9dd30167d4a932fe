/* Reading one file of settings, and telling the user what of it does not apply. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/settings/job.h"
#include "policy/tools/secrets.h"

/* What the jail may learn of a file that it could have named itself. Remotes and branches are not among
 * them, since those of another project are private. */
static const char gits_own_keys[] =
        "advice.* alias.* author.* color.* column.* commit.* committer.* core.* diff.* fetch.* filter.* "
        "format.* gpg.* http.* include.* includeIf.* init.* lfs.* log.* merge.* pager.* protocol.* pull.* "
        "push.* rebase.* rerere.* safe.* status.* tag.* transfer.* url.* user.name user.email "
        "user.signingKey";

bool is_hidden_by_user(const struct plan *plan, const char *path)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_HIDE)
		if (rule->origin_kind != ORIGIN_BUILT_IN_PROFILE && path_is_within(path, rule->value))
			return true;
	return false;
}

static void adapt(void *context, struct setting *setting)
{
	struct source *source = context;

	if (source->is_bait && !key_matches(setting->key, gits_own_keys))
		free(take_pointer(&setting->kept));
	else if (setting->role == ROLE_INCLUDE)
		follow_include(source, setting);
	else
		grant_for_setting(source, setting);
}

void source_of_variables(struct source *source, struct job *job, bool is_trusted)
{
	*source = (struct source){
		.job = job,
		.name = must_strdup("your environment"),
		.is_trusted = is_trusted,
		.cleaner = { .tool = job->tool, .adapt = adapt, .context = source },
	};
}

/* This run may have only a subfolder, but another is likely to have had the whole. */
static bool is_in_checkout(const struct plan *plan, const char *path)
{
	const char *root = plan->repository.root;

	return root && path_is_within(path, root) && !path_is_within(plan->places.home, root);
}

bool source_find(struct source *source, struct job *job, const char *path)
{
	const struct plan *plan = job->plan;
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	*source = (struct source){
		.job = job,
		.path = path,
		.resolved = resolve_path(path),
		.name = path_abbreviate(path, plan->places.home),
		.cleaner = { .tool = job->tool, .adapt = adapt, .context = source },
	};
	const char *real = source->resolved.path;

	source->is_trusted = !plan_is_agent_writable(plan, real) && !plan_is_writable_outside(plan, real) &&
	                     !is_in_checkout(plan, real);
	for (size_t i = 0; i < source->resolved.links.count; i += 2)
		source->is_trusted &= !plan_is_agent_writable(plan, source->resolved.links.items[i]) &&
		                      !is_in_checkout(plan, source->resolved.links.items[i]);
	if (home_is_granted(plan, real) && !policy_find_covering(&plan->policy, KEY_HIDE, real))
		source->reader = policy_find_grant(&plan->policy, ACCESS_READ, real);
	return true;
}

void withdraw_rule(struct policy *policy, const struct rule *rule)
{
	size_t index = 0;

	while (policy->rules[index] != rule)
		index++;
	policy_skip(policy, index, "the jail gets a copy without secrets");
}

void source_withdraw_grant(struct source *source)
{
	struct policy *policy = &source->job->plan->policy;
	const char *real = source->resolved.path;

	while (source->reader && source->reader->origin_kind == ORIGIN_BUILT_IN_PROFILE &&
	       source->reader->key == KEY_READ && text_equals(source->reader->value, real)) {
		withdraw_rule(policy, source->reader);
		source->reader = home_is_granted(source->job->plan, real)
		                         ? policy_find_grant(policy, ACCESS_READ, real)
		                         : NULL;
	}
}

bool source_clean(struct source *source, enum format format)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SETTINGS_SIZE_MAX);
	AUTO_FREE char *folder = path_parent(source->resolved.path);
	/* By the path that was judged, whatever has become of the symlinks since. */
	AUTO_CLOSE int file = open_resolved(source->resolved.path, O_RDONLY | O_NONBLOCK);
	struct cleaner *cleaner = &source->cleaner;
	int r = file < 0 ? file : read_all(file, &text);

	cleaner->variables = source->is_trusted ? environ : NULL;
	cleaner->passed = source->job->plan->environment.items;
	cleaner->folder = folder;
	if (r >= 0)
		r = cleaner_run(cleaner, format, buffer_text(&text), text.length);
	cleaner->folder = NULL;
	cleaner->passed = NULL;
	if (r >= 0)
		return true;
	setting_list_free(&cleaner->settings);
	if (source->is_read_in_place)
		return false;

	const char *problem = format == FORMAT_SCRIPT ? "may hold a secret" : "is not understood";
	AUTO_FREE char *reason = r == -EINVAL ? must_format("line %zu %s", cleaner->line, problem)
	                                      : must_strdup(r == -EFBIG ? "it is too large" : strerror(-r));
	notes_add(&source->job->plan->notes, NOTE_WARNING, "%s is withheld, so %s may fail: %s%s",
	          source->name, source->job->tool->name, reason,
	          source->is_bait ? "" : "; mend it, or open it with --read");
	return false;
}

void source_cover(struct source *source, const char *path, bool is_needed)
{
	struct plan *plan = source->job->plan;
	const struct buffer *copy = &source->cleaner.copy;

	if (plan->layers[LAYER_MOUNTS]) {
		home_substitute(plan, path, buffer_text(copy), copy->length,
		                "your settings, without secrets");
	} else if (!source->cleaner.differs) {
		policy_add_path(&plan->policy, KEY_READ, source->resolved.path, "your settings")->optional =
		        true;
	} else if (is_needed && plan->layers[LAYER_GATE]) {
		strings_add(&plan->settings.served, source->path);
		strings_add(&plan->settings.served, buffer_text(copy));
	} else if (is_needed) {
		notes_add(&plan->notes, NOTE_WARNING,
		          "%s stays closed, so %s may fail: a copy without its secrets takes the mounts "
		          "layer or "
		          "the gate",
		          source->name, source->job->tool->name);
	}
}

/* A token is meant to stay outside, and only `show` lists those. Anything else that goes is a loss. */
static bool is_worth_naming(const struct source *source, const struct setting *setting)
{
	bool is_gone = !setting->kept || text_equals(setting->kept, WITHHELD_REGISTRY);

	if (!source->job->plan->will_run)
		return setting->has_secret || (is_gone && setting->role != ROLE_REPLACED);
	if (setting->role == ROLE_PROXY)
		return setting->has_secret;
	return is_gone && setting->role != ROLE_SECRET && setting->role != ROLE_REPLACED &&
	       (setting->role != ROLE_NONE || !key_sounds_secret(setting->key));
}

static void note_losses(const struct source *source)
{
	AUTO(buffer_free) struct buffer keys = BUFFER_UP_TO(400);
	const struct setting_list *list = &source->cleaner.settings;
	struct notes *notes = &source->job->plan->notes;

	for (const struct setting *setting = list->items; setting && setting < list->items + list->count;
	     setting++) {
		if (is_worth_naming(source, setting) &&
		    (setting->has_secret || setting->role != ROLE_INCLUDE))
			buffer_printf(&keys, "%s%s%s", keys.length ? ", " : "",
			              value_holds_secret(setting->key) ? "a key" : setting->key,
			              setting->has_secret ? " (secret)" : "");
	}
	if (source->is_read_in_place)
		return;
	if (keys.length > 0)
		notes_add(notes, NOTE_INFO, "%s: withheld from %s: %s%s", source->job->tool->name,
		          source->name, keys.data, keys.overflowed ? ", ..." : "");
	if (source->cleaner.skipped_line)
		notes_add(notes, NOTE_INFO, "%s: line %zu of %s is not understood, and is withheld",
		          source->job->tool->name, source->cleaner.skipped_line, source->name);
}

static bool has_secret(const struct source *source)
{
	const struct setting_list *list = &source->cleaner.settings;

	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].has_secret)
			return true;
	return false;
}

static void note_open_secret(struct plan *plan, const char *name)
{
	notes_add(&plan->notes, NOTE_WARNING, "%s holds a secret that the agent can read", name);
}

static bool is_covered(const struct plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->home.substitutes.count; i++)
		if (text_equals(plan->home.substitutes.items[i].path, path))
			return true;
	return policy_find_covering(&plan->policy, KEY_HIDE, path);
}

void hide_originals(struct plan *plan, const struct strings *originals)
{
	for (size_t i = 0; i < originals->count; i++) {
		const char *path = originals->items[i];

		if (!home_is_granted(plan, path) || is_covered(plan, path) ||
		    !rule_is_built_in(policy_find_grant(&plan->policy, ACCESS_READ, path)))
			continue;
		AUTO_FREE char *name = path_abbreviate(path, plan->places.home);

		/* Such a file is part of the work. */
		if (plan_is_agent_writable(plan, path) ||
		    path_is_within(path, plan->repository.root ?: plan->workspace))
			note_open_secret(plan, name);
		else
			policy_add_path(&plan->policy, KEY_HIDE, path, "your settings, with their secrets")
			        ->optional = true;
	}
}

/* A file in a tree such as /etc, which a built-in rule opens. A rule of the user's own is their word. */
static bool cover_open_secrets(struct source *source)
{
	struct plan *plan = source->job->plan;
	const char *real = source->resolved.path;

	if (!has_secret(source) || !rule_is_built_in(source->reader))
		return false;
	/* In the checkout, git would take the copy for a change. */
	if (plan->layers[LAYER_MOUNTS] && !path_is_within(real, plan->repository.root ?: plan->workspace)) {
		source_cover(source, real, true);
		return true;
	}
	note_open_secret(plan, source->name);
	return false;
}

void source_finish(struct source *source)
{
	struct setting_list *own = &source->cleaner.settings, *all = &source->job->trusted;
	size_t first_group = 0;

	bool is_open = source->is_read_in_place && source->reader && !cover_open_secrets(source);

	if (source->path && !source->is_read_in_place && has_secret(source))
		strings_add(source->job->originals, source->resolved.path);
	note_losses(source);
	allow_named_hosts(source);
	if (!source->is_trusted)
		return;
	for (size_t i = 0; i < all->count; i++)
		if (all->items[i].group >= first_group)
			first_group = all->items[i].group + 1;
	for (size_t i = 0; i < own->count; i++) {
		if (is_open)
			setting_forget_secret(&own->items[i]);
		own->items[i].group += first_group;
		all->items = must_grow(all->items, all->count, sizeof(*all->items));
		all->items[all->count++] = own->items[i];
	}
	own->count = 0;
}

void setting_forget_secret(struct setting *setting)
{
	free(setting->value);
	setting->value = must_strdup(setting->kept ?: "");
	setting->has_secret = false;
}

void source_free(struct source *source)
{
	resolved_free(&source->resolved);
	free(source->name);
	cleaner_free(&source->cleaner);
}
