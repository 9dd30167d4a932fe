/* Giving up capabilities. It must happen before a process has threads. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* `needs_admin` is for kernels whose only uprobes are perf events. */
int privileges_keep_for_core(bool needs_admin, struct error *error);
int privileges_keep_for_spawner(struct error *error);
