/* What each of the observer's privileged processes keeps: capabilities, and system calls. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* Both before a thread is started. */
int privileges_keep_for_core(struct error *error);
int privileges_keep_for_spawner(bool shields_workers, struct error *error);

/* Both just before agentjail-worker is run. */
int privileges_become_worker(uid_t uid, gid_t gid);
int privileges_become_surveyor(uid_t uid, gid_t gid);
