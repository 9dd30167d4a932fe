/* The gate opens the paths of trapped calls itself, and a file system that does not answer then holds up the
 * whole loop. Nothing interrupts such a wait, so a thread looks out for it and calls config.on_stall. */
#pragma once

#include "launcher/gate/core/state.h"

/* Around the work on one call. The thread starts at the first. */
void stall_watch_begin(struct gate *gate);
void stall_watch_end(void);
