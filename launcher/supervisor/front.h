/* On a terminal, the process that the shell waits for is not the supervisor but its parent, the front.
 *
 * A shell gives the prompt back only when its own child stops. Were that the supervisor, the gate would stop
 * with it, and so would every process of the jail that Ctrl-Z does not reach, such as a detached server. So
 * the front stops and continues as the command does, passes signals on, and exits as the supervisor does. */
#pragma once

#include <signal.h>

#include "common/error.h"

/* Returns in the supervisor, with the front's pid, or 0 if there is no terminal and so no front.
 * The caller has blocked `passed_on`, which includes SIGCHLD. */
pid_t front_start(const sigset_t *passed_on, struct error *error);
/* Both do nothing if `front` is 0. */
void front_stop(pid_t front, int stop_signal);
void front_continue(pid_t front);
