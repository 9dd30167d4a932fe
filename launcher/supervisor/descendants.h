/* What the command starts, and leaves behind. */
#pragma once

#include "launcher/supervisor/supervisor.h"

/* As waitpid() for any child, without waiting. It adds what the jail's processes used to `outcome`. */
pid_t descendants_reap(struct outcome *outcome, int *status, int flags);
/* Returns when nothing of the jail is left. */
void descendants_end(struct supervisor *supervisor, const struct cgroup *cgroup);
