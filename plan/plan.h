/* Everything that a run will do, worked out before anything starts. `show` and `why` stop here.
 *
 * plan_make() merges the profiles and flags, resolves their paths, and fits the result to what the machine
 * offers. Whatever cannot be enforced is an error. It creates no file, and the finished plan never changes.
 */
#pragma once

#include "common/places.h"
#include "common/resolve.h"
#include "plan/broker.h"
#include "plan/home.h"
#include "plan/notes.h"
#include "plan/options.h"
#include "plan/repository.h"
#include "plan/settings/settings.h"
#include "policy/keys.h"
#include "policy/verdict.h"

/* What a plan is made from, besides the files. All that is pointed to must outlive the plan. */
struct plan_request {
	const struct options *options;
	struct places places;
	/* NULL for `show` and `why`. */
	const char *run_id;
	/* For TMPDIR, should /tmp be neither private nor granted. */
	char *temporary_folder;
	struct strings cgroup_mounts;
	int landlock_abi;
	/* Why the mounts layer is not to be had, or NULL. */
	const char *mounts_obstacle;
};

/* A `hide` rule that takes work to enforce, since a grant reaches its path. */
struct hidden {
	const struct rule *rule;
	bool is_folder;
	/* Even the names in it must not show. */
	bool has_secret_names;
	/* By git. For a file, `indexed` then says how its stand-in must look to pass for unchanged. */
	bool is_tracked;
	struct indexed_as {
		uint32_t size, modified;
		bool is_executable;
	} indexed;
};

#define DEFAULT_PROFILE "coding"

struct plan {
	/* With what the `observe` and `label` rules add. */
	const struct options *options;
	struct options *own_options;
	/* Borrowed from the request. */
	struct places places;
	/* False for `show` and `why`. */
	bool will_run;
	struct repository repository;
	char *workspace;
	/* The folder that --record names, or NULL. */
	char *record_folder;
	char *agent;
	/* The user's command, with whatever the agent needs added. */
	struct strings command;
	/* The command's file, or NULL if there is none. */
	char *program;
	/* The rules that have `is_missing` name what the run must create first. */
	struct policy policy;
	/* The symlinks that lead to granted paths, in pairs as in struct resolved. */
	struct strings links;
	int landlock_abi;
	/* Whether there is a cgroup is known only to the run. */
	bool layers[LAYER_COUNT];

	struct home home;
	struct hidden *hidden;
	size_t hidden_count;
	/* The request's, if the run needs it; else NULL. */
	const char *temporary_folder;
	struct tool_settings settings;
	struct strings environment;
	/* Where the jail reads its own policy, or NULL; and the notice's files, as pairs of path and content.
	 */
	char *view_file;
	struct strings notice_files;
	/* The agent will ask what a failed command was refused. */
	bool has_hook;
	struct broker_plan broker;
	struct redactor redactor;
	struct notes notes;
};

int plan_make(struct plan *plan, const struct plan_request *request, struct error *error);
/* Only finds the workspace and its repository. */
int plan_locate(struct plan *plan, const struct options *options, const struct places *places,
                struct error *error);
/* Adds agentjail's own variables, such as WORKSPACE, as NAME=VALUE. */
void plan_define_variables(const struct plan *plan, struct strings *own);
void plan_free(struct plan *plan);

/* Whether the jail's writes to this path reach the host, as those to a private folder do not. */
bool plan_is_writable_outside(const struct plan *plan, const char *path);
/* Where an agent could have planted a symlink or a file: in the workspace or under any write rule. */
bool plan_is_agent_writable(const struct plan *plan, const char *path);
/* The first symlink on the way that lies there, or NULL. */
const char *plan_find_writable_link(const struct plan *plan, const struct resolved *resolved);
/* Has the symlinks on the way to a path lead there in the jail too. That opens nothing. */
void plan_keep_links(struct plan *plan, const struct resolved *resolved);
/* The rule that requires the layer, or NULL. */
const struct rule *plan_requirement(const struct plan *plan, enum layer layer);
/* As execvp() would find it from `folder`. A new string, or NULL. */
char *program_find(const char *name, const char *search_path, const char *folder);

/* Steps of plan_make(), each in a file of its own. */
void plan_grant_command(struct plan *plan);
void plan_grant_search_path(struct plan *plan);
int plan_check_network(struct plan *plan, struct error *error);
void plan_hide_from_git(struct plan *plan);
void plan_widen_for_learning(struct plan *plan);
int plan_settle(struct plan *plan, const struct plan_request *request, struct error *error);
