/* How `agentjail allow` and `kill` reach a supervisor: through a FIFO in the control folder.
 * Landlock keeps every jail out of that folder on every ABI, which is not true of a socket.
 *
 * The FIFO is named by the run's id, and the run's other files there add an ending to that. They have
 * no folder of their own: freeing a folder's block can take as long as a fifth of the whole launch.
 *
 * A request is one line, "ASKER VERB [ARGUMENT]". The supervisor answers "ok" or "no REASON" into the
 * FIFO "ID.reply-ASKER". */
#pragma once

#include "launcher/supervisor/supervisor.h"

/* All that is pointed to must outlive the control. */
struct control_config {
	const char *fifo;
	const struct plan *plan;
	/* The gate's policy: the plan's rules, and those that `allow` adds. */
	struct policy *live_policy;
	/* As from view_create(). */
	const int *view;
	struct run_folder *folder;
	struct supervisor *supervisor;
};

struct control;

int control_open(struct control **opened, const struct control_config *config, struct error *error);
void control_close(struct control **control);
void control_remove_files(const char *fifo);
