/* Finding the cgroup that a command names, and what is in it. */
#pragma once

#include "common/proc.h"
#include "observer/core/cgroups.h"
#include "observer/shared/attach_options.h"

int target_open(const struct target *target, struct cgroup *cgroup, struct error *error);
/* Refuses a cgroup that would take in more than a workload. */
int target_check(const struct target *target, const struct cgroup *cgroup, struct error *error);
bool target_is_gone(const struct cgroup *cgroup);

/* Visits the cgroup, and if `visit` returns true, likewise those below it. */
void target_walk(const struct cgroup *cgroup, bool (*visit)(void *context, const struct cgroup *cgroup),
                 void *context);

/* A cgroup's own come before those of the cgroups below it, each in the order in which they joined. */
struct pids target_processes(const struct cgroup *cgroup);
