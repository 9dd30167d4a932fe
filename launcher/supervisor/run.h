/* One run, from its plan to its last event. */
#pragma once

#include "plan/options.h"

struct decision_hook;

/* Runs the command in its jail, once a process. Returns its exit status, or -errno if it cannot start.
 * `hook` may be NULL. */
int run_command(const struct options *options, const struct decision_hook *hook, struct error *error);
