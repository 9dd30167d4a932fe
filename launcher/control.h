/* How `agentjail allow` and `kill` reach a supervisor: through a FIFO in the run's control folder.
 * Landlock keeps every jail out of that folder on every ABI, which is not true of a socket.
 *
 * A request is one line, "ASKER VERB [ARGUMENT]". The supervisor answers "ok" or "no REASON" into the
 * FIFO "reply-ASKER" beside it. */
#pragma once

#include "launcher/run.h"

#define CONTROL_FIFO "control"
#define CONTROL_RECORD_LINK "record"
/* What `ps` shows: the supervisor's pid, the start time, then the arguments, each ended by a NUL. */
#define CONTROL_SUMMARY "summary"
#define CONTROL_REPLY_PREFIX "reply-"

struct control;

int control_open(struct control **control, struct run *run, struct error *error);
void control_close(struct control **control);
