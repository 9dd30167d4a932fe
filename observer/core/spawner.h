/* The process that forks the workers and, however the core ends, removes what that has left.
 *
 * It is forked before anything is loaded, so that no worker inherits a BPF descriptor, and so that the
 * core never forks: copying and closing its uprobe links would stall the probed processes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* Each worker gets its socket to the core and the ids of its user. privileges.c explains the shield. */
int spawner_start(bool shields_workers, struct error *error);
/* Becomes readable if the spawner dies. */
int spawner_fd(void);
/* Once the probes are loaded. */
int spawner_share_tracefs(struct error *error);
/* Starts a worker and returns the core's socket to it. Any thread may call it. */
int spawner_spawn(uid_t uid, gid_t gid);
