/* The cgroup2 tree. Paths are as in /proc/PID/cgroup. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "observer/core/process.h"

struct cgroup {
	int fd;
	uint64_t id;
	/* 0 for the root. */
	unsigned level;
	char *path;
	/* The observer made it, and removes it. */
	bool is_ours;
};

#define NO_CGROUP ((struct cgroup){ .fd = -1 })

/* Finds the tree, once, before any of the rest. */
int cgroups_find(struct error *error);

int cgroup_open(struct cgroup *cgroup, const char *path, struct error *error);
/* Makes a child of the process's cgroup, so that the limits there still hold, and moves the process into it.
 */
int cgroup_make_for(struct cgroup *cgroup, const struct process *process, struct error *error);
/* Whether it holds this process and no other, and has no cgroups below it. */
bool cgroup_holds_only(const struct cgroup *cgroup, pid_t pid);
bool cgroup_is_populated(const struct cgroup *cgroup);
/* For when a supervisor has died. Its janitor ends what is in any other cgroup, but may not in ours. */
void cgroup_kill_if_ours(const struct cgroup *cgroup);
/* One of ours is removed, for which this waits until it is empty. */
void cgroup_close(struct cgroup *cgroup);

/* For the spawner, once that core has ended: removes each cgroup that it made, when its run is over. */
void cgroups_remove_left_by(pid_t core);
