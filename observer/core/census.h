/* Telling the worker what the cgroup held before the observer came. */
#pragma once

#include "common/buffer.h"
#include "observer/core/target.h"

/* After the common programs are loaded. */
int census_load(const struct cgroup *cgroup, struct error *error);
/* Both come once the run is open, so that nothing falls between the census and the hooks. */
void census_list_cgroups(const struct cgroup *cgroup, struct buffer *settings);
int census_take(const struct pids *pids, bool with_programs, struct error *error);
