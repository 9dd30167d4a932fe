/* The user's `notify` command runs outside the jail, at moments that the agent chooses. So nothing that the
 * jail can write may decide what it does: not the program, a file in its arguments, nor its environment. */
#pragma once

#include "plan/plan.h"

/* Fails if a command names something that the jail can write. */
int plan_check_notify(const struct plan *plan, struct error *error);
/* The caller's variables, less those that lead into a writable tree. PATH loses only those folders. */
void notify_environment(const struct plan *plan, struct strings *environment);
