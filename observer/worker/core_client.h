/* The worker's calls to the core. `core` is worker->requests. Each waits for its answer, and gives
 * -ESRCH for a process that is gone and -EPERM for one that is not the run's. */
#pragma once

#include <sys/types.h>

#include "observer/shared/requests.h"

/* These return a descriptor. */
int core_open_maps(int core, pid_t pid);
int core_open_mapped(int core, pid_t pid, struct mapping_range mapping);
int core_open_arguments(int core, pid_t pid);
int core_open_runtime_file(int core, pid_t pid);

int core_attach(int core, pid_t pid, struct mapping_range mapping, const struct probe_point *points,
                size_t count);
