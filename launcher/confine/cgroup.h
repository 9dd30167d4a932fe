/* The run's own cgroup: its identity, its limits, and a way to end all of it. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "policy/policy.h"

/* Where cgroups are on this host. */
struct cgroup_tree {
	/* The cgroup2 mount, and the caller's own folder in it. NULL if there is none. */
	char *mount;
	char *own_folder;
	/* The caller's cgroup, as /proc/self/cgroup names it. */
	char *own_name;
	/* Every mount of either version. */
	struct strings all_mounts;
};

void cgroup_tree_find(struct cgroup_tree *tree);
void cgroup_tree_free(struct cgroup_tree *tree);

struct cgroup {
	/* Negative if the run has none. */
	int fd;
	char *folder;
	char *name;
	/* The supervisor has moved to a leaf beside it, so that the caller's cgroup could hand down limits.
	 */
	bool stepped_aside;
};

/* Names a child of the caller's cgroup, and checks that it can have the policy's limits. */
int cgroup_prepare(struct cgroup *cgroup, const struct cgroup_tree *tree, const char *run_id,
                   const struct policy *policy, struct error *error);
/* Makes it, with those limits. Even after a failure, cgroup_remove() is due. */
int cgroup_create(struct cgroup *cgroup, const struct policy *policy, struct error *error);
/* Like fork(), with the child in the cgroup. */
pid_t cgroup_fork(const struct cgroup *cgroup);
void cgroup_kill(const struct cgroup *cgroup);
/* Waits for it to empty, and removes it. */
void cgroup_remove(const struct cgroup *cgroup);
void cgroup_free(struct cgroup *cgroup);
/* The number after `field` in one of its files, or the file's only number if `field` is NULL. Else -1. */
int64_t cgroup_read_number(const struct cgroup *cgroup, const char *file, const char *field);

/* cgroup_limits.c: the first rule that needs a controller, or NULL. */
const struct rule *cgroup_first_limit(const struct policy *policy);
int cgroup_hand_down_controllers(struct cgroup *cgroup, int parent, const struct policy *policy,
                                 struct error *error);
int cgroup_apply_limits(const struct cgroup *cgroup, const struct policy *policy, struct error *error);
/* Leaves the caller's cgroup as it was before the limits. */
void cgroup_step_back(const struct cgroup *cgroup);
/* Adds a line for each limit that neither a child of `folder` nor a scope could enforce.
 * `folder` is NULL if the caller cannot make a cgroup. */
void cgroup_list_missing_limits(const struct cgroup_tree *tree, const char *folder, struct strings *lines);

/* cgroup_scope.c: whether systemd can give this user a scope, and this process is not yet in one of ours. */
bool cgroup_scope_is_available(const struct cgroup_tree *tree);
/* The cgroup whose controllers such a scope can have. */
char *cgroup_scope_ancestor(const struct cgroup_tree *tree);
/* Runs agentjail again, with the same arguments, in a scope of its own. Returns only on failure. */
void cgroup_exec_in_scope(char *const *argv, const struct strings *profile_texts, const char *run_id);
/* It then finds this as its only argument, and gets the real ones from cgroup_take_scope_arguments(). */
#define SCOPE_MARK "--continue-in-scope"
void cgroup_take_scope_arguments(struct strings *arguments, struct strings *profile_texts);
