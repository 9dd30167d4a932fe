#include "plan/plan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/store.h"
#include "common/text.h"
#include "plan/agent.h"
#include "plan/notice.h"
#include "plan/notify.h"
#include "plan/paths.h"
#include "plan/profile_files.h"
#include "plan/shims.h"
#include "plan/standing.h"
#include "policy/environment.h"

#define USUAL_CGROUP_PLACE "/sys/fs/cgroup"

static int find_workspace(struct plan *plan, struct resolved *resolved, struct error *error)
{
	const char *named = plan->options->workspace;
	AUTO_FREE char *path = places_absolute(&plan->places, named ? named : plan->places.cwd);
	struct stat status;

	*resolved = resolve_path(path);
	if (stat(resolved->path, &status) < 0 || !S_ISDIR(status.st_mode))
		return FAIL(error, ENOTDIR, "--workspace: %s is not a folder", path);
	if (path_is_within(plan->places.home, resolved->path))
		return FAIL(error, EINVAL,
		            "the workspace would be %s, which opens all of your home folder; change to a "
		            "project's "
		            "folder, or name one with -C",
		            resolved->path);
	plan->workspace = must_strdup(resolved->path);
	if (geteuid() == 0 && status.st_uid != 0 && !(status.st_mode & S_IWOTH))
		notes_add(&plan->notes, NOTE_INFO,
		          "the workspace belongs to uid %u, and root has no special "
		          "rights in the jail; run as that user to write there",
		          status.st_uid);
	return 0;
}

/* Where /etc/resolv.conf is a symlink into /run or the like, the folder that it points into. */
static char *resolver_folder(void)
{
	AUTO_FREE char *file = resolve_to_text("/etc/resolv.conf"), *folder = path_parent(file);

	if (text_equals(folder, "/etc"))
		return NULL;
	/* Not all of /run, if the file lies right there. */
	return strchr(folder + 1, '/') ? take_pointer(&folder) : take_pointer(&file);
}

void plan_define_variables(const struct plan *plan, struct strings *own)
{
	const struct places *places = &plan->places;
	AUTO_FREE char *resolver = resolver_folder();
	AUTO_FREE char *cache =
	        must_format("%s/agentjail/%s", places->cache_home, store_workspace_key(plan->workspace).text);
	const char *definitions[][2] = {
		{ "WORKSPACE", plan->workspace },
		{ "HOME", places->home },
		{ "XDG_CONFIG_HOME", places->config_home },
		{ "XDG_DATA_HOME", places->data_home },
		{ "XDG_STATE_HOME", places->state_home },
		{ "XDG_CACHE_HOME", places->cache_home },
		{ "JAIL_CACHE", cache },
		{ "REPO_ROOT", plan->repository.root },
		{ "REPO_GIT", plan->repository.git },
		{ "REPO_LINK", plan->repository.link },
		{ "RESOLVER_DIR", resolver },
	};

	for (size_t i = 0; i < COUNT_OF(definitions); i++)
		environment_set(own, definitions[i][0], definitions[i][1] ? definitions[i][1] : "");
}

static int merge_profiles(struct plan *plan, const struct profile_source *source, struct error *error)
{
	AUTO(strings_free) struct strings fallback = { 0 };
	const struct strings *named = &plan->options->profiles;

	strings_add(&fallback, DEFAULT_PROFILE);
	int r = policy_merge_profiles(&plan->policy, named->count ? named : &fallback, source, error);
	if (r >= 0 && plan->agent && (r = policy_merge_addon(&plan->policy, plan->agent, source, error)) < 0)
		error_prefix(error, "--agent");
	return r;
}

static char *pattern_of_flag(const struct places *places, const char *value)
{
	AUTO_FREE char *path = places_absolute(places, value);
	struct buffer pattern = BUFFER_UP_TO(2 * strlen(path) + 1);
	/* What precedes the user's own words is the current or the home folder, whatever its name holds. */
	const char *typed = path + strlen(path) - strlen(value + (value[0] == '~'));

	for (const char *at = path; *at; at++) {
		if (strchr(at < typed ? "*?[\\" : "?[\\", *at))
			buffer_append_char(&pattern, '\\');
		buffer_append_char(&pattern, *at);
	}
	return pattern.data;
}

static int add_flag_rules(struct plan *plan, struct error *error)
{
	for (size_t i = 0; i < plan->options->rule_count; i++) {
		const struct flag_rule *flag = &plan->options->rules[i];
		bool is_path = rule_names_path(&(struct rule){ .key = flag->key, .value = flag->value });
		AUTO_FREE char *origin = must_format("--%s", flag->flag);
		AUTO_FREE char *path = is_path ? places_absolute(&plan->places, flag->value) : NULL;

		/* --allow-exec git means the git on PATH. */
		if (path && flag->key == KEY_EXEC && !strchr(flag->value, '/') && access(path, F_OK) < 0) {
			char *program = program_find(flag->value, getenv("PATH"), plan->workspace);
			if (program) {
				free(path);
				path = program;
			}
		}
		/* A "*" that the shell left alone is a pattern, unless a file has that very name. */
		AUTO_FREE char *pattern = path && strchr(flag->value, '*') && access(path, F_OK) < 0
		                                  ? pattern_of_flag(&plan->places, flag->value)
		                                  : NULL;
		struct rule *rule;
		if (policy_add(&plan->policy, flag->key, pattern ?: path ?: flag->value, ORIGIN_FLAG, origin, &rule, error) < 0) {
			error_prefix(error, "%s", origin);
			return -EINVAL;
		}
		rule->is_pattern = pattern;
	}
	return 0;
}

/* What could steer a later run, or undo this one, is closed whatever the profiles say. */
static void reserve_own_places(struct plan *plan, const struct strings *cgroup_mounts)
{
	struct policy *policy = &plan->policy;
	AUTO_FREE char *shims = shims_folder(&plan->places);

	policy_add_path(policy, KEY_HIDE, plan->places.state, "agentjail's run folders");
	policy_add_path(policy, KEY_HIDE, plan->places.profiles, "your profiles");
	policy_add_path(policy, KEY_PROTECT, SYSTEM_PROFILES, "the system's profiles")->optional = true;
	policy_add_path(policy, KEY_PROTECT, shims, "the shims")->optional = true;
	policy_add_path(policy, KEY_HIDE, USUAL_CGROUP_PLACE, "the cgroup tree")->optional = true;
	for (size_t i = 0; i < cgroup_mounts->count; i++)
		if (!path_is_within(cgroup_mounts->items[i], USUAL_CGROUP_PLACE))
			policy_add_path(policy, KEY_HIDE, cgroup_mounts->items[i], "the cgroup tree")
			        ->optional = true;
	if (plan->options->record) {
		AUTO_FREE char *record = places_absolute(&plan->places, plan->options->record);
		policy_add_path(policy, KEY_HIDE, record, "--record");
	}
	for (size_t i = 0; i < policy->profiles.count; i++)
		if (policy->profiles.items[i][0] == '/')
			policy_add_path(policy, KEY_PROTECT, policy->profiles.items[i],
			                "a profile of this run")
			        ->optional = true;
}

/* In a subfolder of a repository, git would prefer one that the agent made there. */
static void watch_for_nearer_repository(struct plan *plan)
{
	static const char *const names[] = { ".git/config", ".git/commondir", ".git/hooks" };
	const char *root = plan->repository.root;

	for (size_t i = 0; root && !text_equals(root, plan->workspace) && i < COUNT_OF(names); i++) {
		AUTO_FREE char *path = path_join(plan->workspace, names[i]);

		policy_add_path(&plan->policy, KEY_WATCH, path, "a repository in the workspace")->optional =
		        true;
	}
}

/* An agent could have left a symlink there, to have the next record written where it likes. */
static int find_record_folder(struct plan *plan, struct error *error)
{
	AUTO_FREE char *path = places_absolute(&plan->places, plan->options->record);
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);
	const char *link = plan_find_writable_link(plan, &resolved);

	if (link)
		return FAIL(error, ELOOP, "--record: %s is a symlink where an agent can write", link);
	if (path_is_within(plan->workspace, resolved.path))
		return FAIL(error, EINVAL, "--record: %s holds the workspace; name a new or empty folder",
		            resolved.path);
	plan->record_folder = take_pointer(&resolved.path);
	return 0;
}

/* The workspace's own path was resolved before any rule was known. */
static int check_workspace(const struct plan *plan, const struct resolved *workspace, struct error *error)
{
	const struct rule *hide = policy_find_covering(&plan->policy, KEY_HIDE, plan->workspace);
	const char *link = plan_find_writable_link(plan, workspace);

	if (hide)
		return FAIL(error, EINVAL,
		            "the workspace lies in %s, which is hidden (%s); work somewhere else",
		            hide->value, hide->origin);
	if (link)
		return FAIL(error, ELOOP,
		            "--workspace: %s is a symlink where an agent can write; if %s is what "
		            "you mean, name that",
		            link, plan->workspace);
	return 0;
}

static void note_repository(struct plan *plan)
{
	const struct repository *repository = &plan->repository;

	if (repository->doubt)
		notes_add(&plan->notes, NOTE_INFO, "%s", repository->doubt);
	if (repository_holds_token(repository))
		notes_add(&plan->notes, NOTE_WARNING,
		          "%s/config holds a token that the agent can read; remove it "
		          "(on GitHub, check out with persist-credentials: false)",
		          repository->git);
}

static int merge_all(struct plan *plan, const struct plan_request *request, struct error *error)
{
	AUTO(strings_free) struct strings own = { 0 };
	struct profile_search search = { &plan->places, plan->options->profile_texts };

	plan_define_variables(plan, &own);
	struct profile_source source = { profile_find, &search, { own.items, environ } };
	int r = merge_profiles(plan, &source, error);
	if (r < 0 || (r = add_flag_rules(plan, error)) < 0)
		return r;
	reserve_own_places(plan, &request->cgroup_mounts);
	if ((r = plan_merge_saved(plan, &source, error)) < 0 ||
	    (r = plan_merge_project(plan, &source, error)) < 0)
		return r;
	return plan_merge_floor(plan, &source, error);
}

static int gather_rules(struct plan *plan, const struct plan_request *request, struct error *error)
{
	AUTO(resolved_free) struct resolved workspace = { 0 };
	int r = find_workspace(plan, &workspace, error);

	if (r < 0)
		return r;
	repository_find(&plan->repository, plan->workspace, &plan->places);
	if ((r = merge_all(plan, request, error)) < 0 || (r = agent_adapt(plan, error)) < 0)
		return r;
	home_name_folders(plan, request->run_id);
	watch_for_nearer_repository(plan);

	const struct path_resolution resolution = {
		.policy = &plan->policy,
		.workspace = plan->workspace,
		.home = plan->places.home,
		.notes = &plan->notes,
		.links = &plan->links,
	};
	if ((r = paths_resolve(&resolution, error)) < 0 ||
	    (plan->options->record && (r = find_record_folder(plan, error)) < 0))
		return r;
	return check_workspace(plan, &workspace, error);
}

int plan_locate(struct plan *plan, const struct options *options, const struct places *places,
                struct error *error)
{
	AUTO(resolved_free) struct resolved workspace = { 0 };

	*plan = (struct plan){ .options = options, .places = *places };
	int r = find_workspace(plan, &workspace, error);
	if (r >= 0)
		repository_find(&plan->repository, plan->workspace, places);
	return r;
}

int plan_make(struct plan *plan, const struct plan_request *request, struct error *error)
{
	*plan = (struct plan){
		.options = request->options,
		.places = request->places,
		.will_run = request->run_id,
		.agent = agent_choose(request->options, &request->places),
		.landlock_abi = request->landlock_abi,
		.layers = {
			[LAYER_LANDLOCK] = request->landlock_abi > 0,
			[LAYER_SECCOMP] = true,
			[LAYER_GATE] = !request->options->no_gate,
			[LAYER_MOUNTS] = !request->mounts_obstacle,
		},
	};
	int r = gather_rules(plan, request, error);
	if (r < 0)
		return r;

	environment_build(&plan->policy, environ, &plan->environment);
	environment_set(&plan->environment, "PWD", plan->workspace);
	shims_leave_out(&plan->places, &plan->environment);
	if (request->run_id)
		environment_set(&plan->environment, "AGENTJAIL_RUN", request->run_id);
	plan_grant_command(plan);
	plan_grant_search_path(plan);
	plan_grant_view(plan, request->run_id);
	note_repository(plan);
	if ((r = plan_broker(plan, request->run_id, error)) < 0 ||
	    (r = plan_check_network(plan, error)) < 0 || (r = plan_settle(plan, request, error)) < 0 ||
	    (r = plan_add_notice(plan, error)) < 0 || (r = plan_check_notify(plan, error)) < 0)
		return r;
	agent_note_what_is_missing(plan);

	environment_collect_secrets(&plan->policy, plan->environment.items, &plan->redactor);
	/* Those outside too: `-- tool --key $KEY` puts a secret in the record's argv without passing it. */
	environment_collect_secrets(&plan->policy, environ, &plan->redactor);
	return 0;
}

bool plan_is_agent_writable(const struct plan *plan, const char *path)
{
	return path_is_agent_writable(&plan->policy, plan->workspace, path);
}

const char *plan_find_writable_link(const struct plan *plan, const struct resolved *resolved)
{
	for (size_t i = 0; i < resolved->links.count; i += 2)
		if (plan_is_agent_writable(plan, resolved->links.items[i]))
			return resolved->links.items[i];
	return NULL;
}

void plan_keep_links(struct plan *plan, const struct resolved *resolved)
{
	for (size_t i = 0; i < resolved->links.count; i++)
		strings_add(&plan->links, resolved->links.items[i]);
}

bool plan_is_writable_outside(const struct plan *plan, const char *path)
{
	const struct rule *grant = policy_find_grant(&plan->policy, ACCESS_WRITE, path);

	return grant && grant->key != KEY_PRIVATE;
}

const struct rule *plan_requirement(const struct plan *plan, enum layer layer)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_REQUIRE)
		if (rule->number == layer)
			return rule;
	return NULL;
}

void plan_free(struct plan *plan)
{
	repository_free(&plan->repository);
	tool_settings_free(&plan->settings);
	home_free(&plan->home);
	policy_free(&plan->policy);
	strings_free(&plan->command);
	strings_free(&plan->links);
	strings_free(&plan->environment);
	notes_free(&plan->notes);
	broker_plan_free(&plan->broker);
	redactor_free(&plan->redactor);
	strings_free(&plan->notice_files);
	if (plan->own_options)
		strings_free(&plan->own_options->labels);
	free(plan->own_options);
	free(plan->agent);
	free(plan->view_file);
	free(plan->workspace);
	free(plan->program);
	free(plan->hidden);
	free(plan->record_folder);
}
