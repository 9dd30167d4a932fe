/* Which cgroups are attached. Each has a file, named by its id and holding its path, for as long as it has an
 * observer or pinned rules. A running observer holds a lock on it. */
#pragma once

#include "observer/core/cgroups.h"

/* Returns the locked file, or -EBUSY if an observer has it. */
int registry_claim(const struct cgroup *cgroup, struct error *error);
/* Keeps the entry if rules are pinned. */
void registry_release(uint64_t cgroup, int *claim);
/* 0 if none is running. */
pid_t registry_observer(uint64_t cgroup);
/* Clears away what cgroups that are gone and observers that were killed have left, and visits the rest. */
void registry_sweep(void (*visit)(const struct cgroup *cgroup));
