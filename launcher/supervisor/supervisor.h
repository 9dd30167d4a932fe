/* Waits for the command, and stands in for it toward the shell. */
#pragma once

#include "common/loop.h"
#include "launcher/record/run_folder.h"
#include "launcher/supervisor/child.h"

struct supervisor {
	struct loop *loop;
	struct child child;
	/* 0 if there is none; see front.h. */
	pid_t front;
	struct outcome outcome;
	/* On the monotonic clock; 0 for never. */
	int64_t timeout_at;
	/* Set to end the run: SIGTERM now, and SIGKILL if that is not enough. */
	bool must_end;
	/* Set, to what `stopped_on` will say, to kill it without that grace. */
	const char *stop_cause;
	/* It has loaded its own seccomp filter. */
	bool is_filtered;
};

/* Keeps the mask that was in force, for the command. */
void supervisor_block_signals(struct supervisor *supervisor);
/* On a terminal, goes on in a new process, and leaves the calling one as the front. */
int supervisor_leave_front(struct supervisor *supervisor, struct error *error);
/* Releases the child, and returns when the command has ended. `timeout` may be NULL. */
int supervisor_watch(struct supervisor *supervisor, const struct rule *timeout);
/* For another thread, while the loop is stalled: whether the loop would now end the run. Fills in the
 * outcome. */
bool supervisor_is_due_to_end(struct supervisor *supervisor);
