/* What the command starts, and leaves behind. */
#pragma once

#include "launcher/confine/cgroup.h"
#include "launcher/record/run_folder.h"

/* As waitpid() for any child, without waiting. It adds what the jail's processes used to `outcome`. */
pid_t descendants_reap(struct outcome *outcome, int *status, int flags);
/* Returns when nothing of the jail is left. */
void descendants_end(const struct cgroup *cgroup, struct outcome *outcome);
