#pragma once

#include <signal.h>
#include <stdbool.h>

/* Signals are blocked while a run is prepared, so a long step must ask whether the user has given up. */
static inline bool is_interrupted(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}
