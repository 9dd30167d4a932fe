/* The supervisor's own children, as opposed to the jail's.
 *
 * The supervisor reaps every child, and kills all that are left when the command ends. A helper is spared
 * that, and its status is kept for whoever started it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* As fork(). */
pid_t helper_fork(void);
/* Waits for it to end, unless it has. Returns its status as from waitpid(), or -1. */
int helper_wait(pid_t pid);

bool helper_is_running(pid_t pid);
/* For whoever has reaped some child. False if that was no helper. */
bool helper_reaped(pid_t pid, int status);
