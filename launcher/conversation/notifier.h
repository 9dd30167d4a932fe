/* Runs the user's `notify` commands. It is a process of its own, forked before the supervisor confines
 * itself, so that a slow command never holds up the gate. */
#pragma once

#include "plan/plan.h"

struct notifier {
	pid_t pid;
	int socket;
	/* For refusals and for alerts apart, so that a flood of one cannot crowd out the other: when the
	 * allowance will be whole again, on the monotonic clock. */
	int64_t rested_at_us[2];
	uint64_t dropped;
};

/* Does nothing if no rule asks for it. */
int notifier_start(struct notifier *notifier, const struct plan *plan, struct error *error);
/* Never blocks. `line` is the event, without a newline, and `sentence` says the same for people. */
void notifier_send(struct notifier *notifier, bool is_alert, const char *sentence, const char *line,
                   size_t length);
/* Waits a short while for what is left, and says what went wrong. */
void notifier_finish(struct notifier *notifier);
