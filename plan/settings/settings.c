#include "plan/settings/settings.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/settings/job.h"
#include "policy/environment.h"
#include "policy/request.h"
#include "policy/tools/secrets.h"

#define GIT_VARIABLE_COUNT_MAX 1000

static void job_free(struct job *job)
{
	setting_list_free(&job->trusted);
	strings_free(&job->included);
	buffer_free(&job->joined);
}

/* GIT_CONFIG_COUNT, with a GIT_CONFIG_KEY_n and a GIT_CONFIG_VALUE_n for each setting. */
static void apply_git_variables(struct source *source)
{
	struct strings *inside = &source->job->plan->environment;
	const char *given = getenv("GIT_CONFIG_COUNT");
	unsigned long count = given ? strtoul(given, NULL, 10) : 0, kept_count = 0;

	if (count == 0 || environment_get(inside->items, "GIT_CONFIG_COUNT"))
		return;
	for (unsigned long i = 0; i < count && i < GIT_VARIABLE_COUNT_MAX; i++) {
		AUTO_FREE char *key_name = must_format("GIT_CONFIG_KEY_%lu", i);
		AUTO_FREE char *value_name = must_format("GIT_CONFIG_VALUE_%lu", i);
		AUTO_FREE char *key = urls_without_logins(getenv(key_name) ?: "");
		const char *name = strrchr(key, '.'), *value = getenv(value_name);
		const char *kept =
		        name && value ? cleaner_judge_named(&source->cleaner, key, name, value) : NULL;

		if (!kept)
			continue;
		strings_add_owned(inside, must_format("GIT_CONFIG_KEY_%lu=%s", kept_count, key));
		strings_add_owned(inside, must_format("GIT_CONFIG_VALUE_%lu=%s", kept_count++, kept));
	}
	strings_add_owned(inside, must_format("GIT_CONFIG_COUNT=%lu", kept_count));
}

static void apply_variables(struct job *job)
{
	AUTO(source_free) struct source source = { 0 };
	struct strings *inside = &job->plan->environment;
	struct setting_list *judged = &source.cleaner.settings;
	/* npx and the like export what they read in the project's own .npmrc. */
	bool is_from_project = (job->id == TOOL_NPM || job->id == TOOL_BERRY) && getenv("npm_execpath");

	source_of_variables(&source, job, !is_from_project);
	for (char *const *each = environ; *each; each++) {
		const char *key = tool_key_of_variable(job->tool, *each), *equals = strchr(*each, '=');

		if (!key || !equals)
			continue;
		AUTO_FREE char *name = must_strndup(*each, (size_t)(equals - *each));
		const char *chosen = environment_get(inside->items, name);

		/* A rule has set it, or has passed it on whole. */
		if (chosen && !text_equals(chosen, equals + 1))
			continue;
		const char *kept = cleaner_judge(&source.cleaner, name + (key - *each), equals + 1);
		if (kept && !chosen)
			environment_set(inside, name, kept);
		if (chosen && !source.cleaner.is_over_limit)
			setting_forget_secret(&judged->items[judged->count - 1]);
	}
	if (job->id == TOOL_GIT)
		apply_git_variables(&source);
	source_finish(&source);
}

/* Java takes the home from the password file, and Maven keeps its settings and repository there. */
static void move_mavens_home(struct plan *plan)
{
	AUTO_FREE char *real = path_join(plan->places.home, ".m2"),
	               *home = path_join(plan->home.cache, "maven");

	if (plan->home.folder || home_is_granted(plan, real) ||
	    !plan_is_writable_outside(plan, plan->home.cache))
		return;
	AUTO_FREE char *options = must_format("-Duser.home=%s %s", home,
	                                      environment_get(plan->environment.items, "MAVEN_OPTS") ?: "");
	AUTO_FREE char *for_wrapper = path_join(home, ".m2");

	environment_set(&plan->environment, "MAVEN_OPTS", text_trim(options));
	environment_set(&plan->environment, "MAVEN_USER_HOME", for_wrapper);
}

static void keep_credentials(struct job *job)
{
	AUTO(buffer_free) struct buffer netrc = BUFFER_UP_TO(SETTINGS_SIZE_MAX);
	AUTO(source_free) struct source source = { 0 };
	struct plan *plan = job->plan;
	AUTO_FREE char *path = path_join(plan->places.home, ".netrc");
	bool reads_netrc = job->id == TOOL_PIP || job->id == TOOL_UV || job->id == TOOL_GO;

	if (reads_netrc && job->trusted.count > 0 && source_find(&source, job, path) && source.is_trusted &&
	    !source.reader && !is_hidden_by_user(plan, source.resolved.path))
		(void)read_file_at(AT_FDCWD, source.resolved.path, &netrc);
	logins_find(job->id, &job->trusted, buffer_text(&netrc), &plan->settings.credentials);
}

/* Otherwise the first sign would be the registry's 401. */
static void note_credentials(struct plan *plan)
{
	AUTO(strings_free) struct strings hosts = { 0 };
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(400);
	const struct registry_credentials *credentials = &plan->settings.credentials;

	for (size_t i = 0; i < credentials->count; i++) {
		if (strings_contain(&hosts, credentials->items[i].host) ||
		    plan_brokers_registry(plan, &credentials->items[i]))
			continue;
		strings_add(&hosts, credentials->items[i].host);
		buffer_printf(&list, "%s%s", list.length ? ", " : "", credentials->items[i].host);
	}
	if (hosts.count > 0 && strings_contain(&plan->policy.profiles, "registries") &&
	    !policy_find(&plan->policy, KEY_OFFLINE))
		notes_add(&plan->notes, NOTE_INFO, "your logins to %s%s stay outside the jail%s", list.data,
		          list.overflowed ? " and more" : "",
		          policy_uses_broker(&plan->policy) ? ""
		                                            : "; --broker uses them for downloads over TLS");
}

static int apply_tool(struct plan *plan, enum tool_id id, struct strings *originals,
                      struct strings *fallbacks, struct error *error)
{
	AUTO(job_free)
	struct job job = { .plan = plan,
		           .id = id,
		           .tool = &tools[id],
		           .originals = originals,
		           .fallbacks = fallbacks,
		           .joined = BUFFER_UP_TO(16 * SETTINGS_SIZE_MAX) };

	apply_files(&job);
	apply_variables(&job);
	keep_credentials(&job);
	find_fallback(&job);
	if (id == TOOL_GIT) {
		plan->settings.git_excludes = absolute_setting_path(
		        plan, find_trusted(&job, "core.excludesFile") ?: "$XDG_CONFIG_HOME/git/ignore");
		apply_repository_settings(&job);
		note_signing(&job);
	} else if (id == TOOL_NPM) {
		plan->settings.pnpm_store =
		        absolute_setting_path(plan, find_trusted(&job, "store-dir") ?: "");
	} else if (id == TOOL_MAVEN) {
		move_mavens_home(plan);
	}
	return id == TOOL_GPG ? lead_to_gpg_agent(&job, error) : 0;
}

int plan_apply_settings(struct plan *plan, struct error *error)
{
	AUTO(strings_free) struct strings originals = { 0 }, fallbacks = { 0 };
	int r = 0;

	for (enum tool_id id = 0; r >= 0 && id < TOOL_COUNT; id++)
		if (strings_contain(&plan->policy.profiles, tools[id].profile))
			r = apply_tool(plan, id, &originals, &fallbacks, error);
	hide_originals(plan, &originals);
	refuse_fallbacks(plan, &fallbacks);
	if (strings_contain(&plan->policy.profiles, "toolchains"))
		name_unapplied_files(plan);
	note_credentials(plan);
	return r;
}

void tool_settings_free(struct tool_settings *settings)
{
	registry_credentials_free(&settings->credentials);
	strings_free(&settings->served);
	strings_free(&settings->authorities);
	free(settings->git_excludes);
	free(settings->pnpm_store);
}
