/* Everything that a run will do, worked out before anything starts. `show` and `why` stop here.
 *
 * plan_make() merges the profiles and flags and resolves their paths. plan_settle() then fits the
 * result to whether the mounts layer is there. Whatever cannot be enforced is an error in one of them. */
#pragma once

#include "common/places.h"
#include "launcher/commands/options.h"
#include "launcher/confine/cgroup.h"
#include "plan/repository.h"
#include "policy/keys.h"
#include "policy/verdict.h"

/* A `hide` rule that takes work to enforce, since a grant reaches its path. */
struct hidden {
	const struct rule *rule;
	bool is_folder;
	/* Even the names in it must not show. */
	bool has_secret_names;
};

struct plan {
	const struct options *options;
	/* False for `show` and `why`, which must create nothing. */
	bool will_run;
	struct places places;
	struct cgroup_tree cgroups;
	struct repository repository;
	char *workspace;
	const char *agent;
	/* The user's command, with whatever the agent needs added. */
	struct strings command;
	/* The command's file, or NULL if there is none. */
	char *program;
	struct policy policy;
	/* The symlinks that lead to granted paths, in pairs as in struct resolved. */
	struct strings links;
	int landlock_abi;
	bool layers[LAYER_COUNT];
	bool gate_needs_custody;

	struct hidden *hidden;
	size_t hidden_count;
	/* Made for this run only where /tmp is neither private nor granted. */
	char *temporary_folder;
	bool has_temporary_folder;
	struct strings environment;
	struct redactor redactor;
	/* Things to tell the user before the command starts. */
	struct strings notes;
};

int plan_make(struct plan *plan, const struct options *options, bool will_run, struct error *error);
/* `obstacle` says why there are no mounts, or is NULL. It may be called again, to take them away. */
int plan_settle(struct plan *plan, const char *obstacle, struct error *error);
/* Chooses its name ahead of plan_settle(), for a caller that must know it before it exists. */
void plan_name_temporary_folder(struct plan *plan);
/* Fills the redactor, which is due before anything is recorded or shown. */
void plan_collect_secrets(struct plan *plan);
/* All the steps, with a trial of the mounts layer. */
int plan_make_for_inspection(struct plan *plan, const struct options *options, struct error *error);
void plan_free(struct plan *plan);

/* Whether the jail's writes to this path reach the host, as those to a private folder do not. */
bool plan_is_writable_outside(const struct plan *plan, const char *path);
/* The rule that requires the layer, or NULL. */
const struct rule *plan_requirement(const struct plan *plan, enum layer layer);

/* Steps of plan_make(), each in a file of its own. */
int plan_resolve_paths(struct plan *plan, struct error *error);
void plan_grant_git_includes(struct plan *plan);
void plan_grant_command(struct plan *plan);
/* As execvp() would find it from `folder`. A new string, or NULL. */
char *program_find(const char *name, const char *search_path, const char *folder);
void plan_widen_for_learning(struct plan *plan);
int plan_check_network(struct plan *plan, struct error *error);
/* Where an agent could have planted a symlink or a file: in the workspace or under any write rule. */
bool plan_is_agent_writable(const struct plan *plan, const char *path);
