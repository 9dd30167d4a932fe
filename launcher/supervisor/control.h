/* How `agentjail allow` and `kill` reach a supervisor: through a FIFO in the control folder.
 * Landlock keeps every jail out of that folder on every ABI, which is not true of a socket.
 *
 * The FIFO is named by the run's id, and the run's other files there add an ending to that. They have
 * no folder of their own: freeing a folder's block can take as long as a fifth of the whole launch.
 *
 * A request is one line, "ASKER VERB [ARGUMENT]". The supervisor answers "ok" or "no REASON" into the
 * FIFO "ID.reply-ASKER". */
#pragma once

#include "launcher/supervisor/run.h"

#define CONTROL_FOLDER "live"
#define CONTROL_RECORD_LINK ".record"
/* What `ps` shows: the supervisor's pid, the start time, then the arguments, each ended by a NUL. */
#define CONTROL_SUMMARY ".summary"
#define CONTROL_REPLY_PREFIX ".reply-"

struct control;

int control_open(struct control **opened, struct run *run, struct error *error);
void control_close(struct control **control);
void control_remove_files(const struct run *run);
