/* The variables that lead tools to places of the jail's own. */
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/plan.h"
#include "policy/environment.h"

static bool is_chosen_by_user(const struct plan *plan, const char *name)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_SET)
		if (!rule_is_built_in(rule) && environment_get((char *[]){ rule->value, NULL }, name))
			return true;
	FOR_EACH_RULE(rule, &plan->policy, KEY_PASS)
		if (!rule_is_built_in(rule) && text_equals(rule->value, name) && getenv(name))
			return true;
	return false;
}

static void direct(struct plan *plan, const char *name, const char *value)
{
	if (!is_chosen_by_user(plan, name))
		environment_set(&plan->environment, name, value);
}

/* `place` is in $JAIL_CACHE, and stands for the user's folder `real`. */
static void link_if_beneath(struct plan *plan, const char *path, const char *real, const char *place)
{
	AUTO_FREE char *own = path_parent(plan->home.cache);

	if (!path_is_beneath(path, real) || path_is_within(path, own))
		return;
	AUTO_FREE char *name = path_join(place, path + strlen(real) + 1);
	const char *relative = name + (*name == '/');
	AUTO_FREE char *link = path_join(plan->home.cache, relative);

	for (size_t i = 0; i < plan->home.extras.count; i++)
		if (plan->home.extras.items[i].kind == PLACE_LINK &&
		    path_is_within(link, plan->home.extras.items[i].path))
			return;
	if (!placements_have_beneath(&plan->home.extras, link))
		home_link_in_cache(plan, relative, path);
}

static int by_path(const void *a, const void *b)
{
	return path_compare(*(char *const *)a, *(char *const *)b);
}

/* What is granted in the user's folder must be found in the one that takes its place. */
static void link_contents(struct plan *plan, const char *real, const char *place, const struct strings *more)
{
	AUTO(strings_free) struct strings paths = { 0 };
	struct grants grants = policy_grants(&plan->policy);

	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if (grants.by_key[rule->key] && rule->key != KEY_PRIVATE &&
		    path_is_beneath(rule->value, real))
			strings_add(&paths, rule->value);
	}
	for (size_t i = 0; i < plan->links.count; i += 2)
		if (path_is_beneath(plan->links.items[i], real))
			strings_add(&paths, plan->links.items[i]);
	for (size_t i = 0; more && i < more->count; i++)
		strings_add(&paths, more->items[i]);
	if (paths.count > 0)
		qsort(paths.items, paths.count, sizeof(*paths.items), by_path);
	for (size_t i = 0; i < paths.count; i++)
		link_if_beneath(plan, paths.items[i], real, place);
}

static bool is_in_private_dot_folder(const struct plan *plan, const char *path)
{
	const char *home = plan->places.home;

	return plan->home.folder && path_is_beneath(path, home) && path[strlen(home) + 1] == '.';
}

static void move_xdg_folders(struct plan *plan)
{
	const struct {
		const char *variable, *folder, *place;
	} folders[] = {
		{ "XDG_CONFIG_HOME", plan->places.config_home, "xdg/config" },
		{ "XDG_DATA_HOME", plan->places.data_home, "xdg/data" },
		{ "XDG_STATE_HOME", plan->places.state_home, "xdg/state" },
	};
	AUTO(strings_free) struct strings credentials = { 0 };

	/* A link to a credential keeps the attempt on it a refusal. */
	if (!plan->home.folder)
		home_find_credentials(plan, &credentials);
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (is_in_private_dot_folder(plan, folders[i].folder) ||
		    is_chosen_by_user(plan, folders[i].variable))
			continue;
		AUTO_FREE char *real = resolve_to_text(folders[i].folder);
		AUTO_FREE char *moved = path_join(plan->home.cache, folders[i].place);

		if (home_is_granted(plan, real))
			continue;
		environment_set(&plan->environment, folders[i].variable, moved);
		home_folder_in_cache(plan, folders[i].place);
		link_contents(plan, real, folders[i].place, &credentials);
	}
}

static bool may_use_pnpm(const struct plan *plan)
{
	AUTO_FREE char *lock = path_join(plan->workspace, "pnpm-lock.yaml");
	AUTO_FREE char *npms_lock = path_join(plan->workspace, "package-lock.json");

	if (access(lock, F_OK) == 0)
		return true;
	AUTO_FREE char *program = program_find("pnpm", getenv("PATH"), plan->workspace);
	return program && access(npms_lock, F_OK) < 0;
}

/* node_modules records the path of pnpm's store, and pnpm refuses to go on with another. Left to itself, it
 * would take the workspace's mount for another disk, and put a store there. */
static void direct_pnpm(struct plan *plan)
{
	const char *named = getenv("PNPM_HOME");
	const char *configured = plan->settings.pnpm_store;
	AUTO_FREE char *usual = configured               ? must_strdup(configured)
	                        : named && *named == '/' ? path_join(named, "store")
	                                                 : path_join(plan->places.data_home, "pnpm/store");
	AUTO(resolved_free) struct resolved real = resolve_path(usual);
	AUTO_FREE char *spare = path_join(plan->home.cache, "pnpm-store");
	bool is_granted = home_is_granted(plan, real.path);
	bool can_use_usual = plan_is_writable_outside(plan, real.path);
	bool can_cover = plan->home.folder && path_is_beneath(real.path, plan->places.home) &&
	                 !(is_granted && real.missing) && !path_is_within(real.path, plan->workspace) &&
	                 !policy_find_covering(&plan->policy, KEY_HIDE, real.path);

	if (!can_use_usual && can_cover) {
		can_use_usual = true;
		if (is_granted || !is_in_private_dot_folder(plan, real.path))
			policy_add_path(&plan->policy, KEY_PRIVATE, real.path, "the jail's own pnpm store");
	}
	if (!can_use_usual && configured && may_use_pnpm(plan))
		notes_add(
		        &plan->notes, NOTE_INFO,
		        "pnpm: the jail's store is not at %s, so run pnpm install each time you change sides",
		        usual);
	/* pnpm before 11 takes only npm's prefix, and npm warns of such a name at every command. */
	bool may_be_old = may_use_pnpm(plan);

	if (may_be_old)
		direct(plan, "npm_config_store_dir", can_use_usual ? usual : spare);
	direct(plan, "pnpm_config_store_dir", can_use_usual ? usual : spare);
	/* The next run would take hard links to the jail's store for links to the user's. Mounts prevent
	 * them. */
	if (!plan->home.folder && may_be_old)
		direct(plan, "npm_config_package_import_method", "clone-or-copy");
	if (!plan->home.folder)
		direct(plan, "pnpm_config_package_import_method", "clone-or-copy");
}

/* /etc/profile replaces PATH, and the user's start-up files, which would mend it, are closed. */
static void keep_path_in_login_shells(struct plan *plan)
{
	static const char script[] = "if shopt -q login_shell; then " RESTORE_PATH "; fi\n";
	AUTO_FREE char *path = must_strdup(environment_get(plan->environment.items, "PATH") ?: "");

	if (!*path)
		return;
	environment_set(&plan->environment, CALLERS_PATH_VARIABLE, path);
	if (!plan->home.folder && !home_is_granted(plan, plan->places.home) &&
	    !environment_get(plan->environment.items, "BASH_ENV")) {
		AUTO_FREE char *file = home_store_copy(plan, "login.bash", script, strlen(script));

		environment_set(&plan->environment, "BASH_ENV", file);
	}
}

void home_direct_tools(struct plan *plan)
{
	const char *cache = environment_get(plan->environment.items, "XDG_CACHE_HOME");
	AUTO_FREE char *real_cache = cache && *cache == '/' ? resolve_to_text(cache) : NULL;

	if (!plan_is_writable_outside(plan, plan->home.cache))
		return;
	keep_path_in_login_shells(plan);
	if (real_cache && text_equals(real_cache, plan->home.cache)) {
		AUTO_FREE char *users = resolve_to_text(plan->places.cache_home);

		link_contents(plan, users, "", NULL);
	}
	move_xdg_folders(plan);
	direct_pnpm(plan);
}
