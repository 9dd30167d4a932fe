/* `agentjail-observer attach`: a core with one run, which plays the launcher's part as well. */
#pragma once

#include "observer/core/cgroups.h"
#include "observer/shared/attach_options.h"

/* Returns after SIGINT, SIGTERM or SIGHUP, after `detach`, or once the cgroup has been removed. */
int attach(const struct attach_options *options, const struct cgroup *cgroup, struct error *error);
