/* Serving a run's worker, which is as hostile as the bytes that it parses. */
#pragma once

#include "observer/core/run.h"

/* Returns once the worker has ended. The run stops when `client` sends anything; if that hangs up or is
 * -1, it stops when its cgroup is empty. */
void monitor_run(struct run *run, int client);
