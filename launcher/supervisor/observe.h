/* The launcher's side of --observe. The jail never depends on it once the command has started. */
#pragma once

#include "launcher/gate/core/hold.h"
#include "launcher/supervisor/run.h"

/* Connects, so that a missing observer stops the run before anything has been made for it. */
int observe_connect(struct observation **observation, struct error *error);

/* The rest do nothing for a run that is not observed. */

/* While the child is confined and waiting. Returns once all that it does is being recorded. */
int observe_begin(struct run *run, struct error *error);
/* Has the gate hold each TCP connect until the process is probed. */
void observe_hold_connects(struct observation *observation, struct gate *gate);
/* Once the jail is empty: waits until the kernel's account is in the record, or writes a gap. */
void observe_finish(struct observation *observation);
