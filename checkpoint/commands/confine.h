/* Every command closes this sandbox before it reads anything of the agent's. */
#pragma once

#include "checkpoint/workspace/scan.h"

/* Leaves the store, and the scope to read or also to change. No program can be run, and no socket made.
 * Either may be NULL. */
int confine(const char *store_path, const struct scope *scope, bool may_restore, struct error *error);
