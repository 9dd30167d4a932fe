/* One run, from its plan to its last event. */
#pragma once

#include "plan/options.h"

struct witness;

/* Runs the command in its jail, once a process. Returns its exit status, or -errno if it cannot start.
 * `witness` may be NULL. */
int run_command(const struct options *options, const struct witness *witness, struct error *error);
