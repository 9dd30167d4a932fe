/* Starting agentjail-worker, the executable that holds every parser, so that root links none. */
#pragma once

#include "common/error.h"

/* Returns a descriptor. It keeps to this release's worker, even if the package is upgraded meanwhile. */
int worker_program_open(struct error *error);
/* Returns only if it fails. `arguments` follow the program's name. `socket` becomes CORE_SOCKET, unless it
 * is negative. */
int worker_program_run(int program, int socket, char *const *arguments, struct error *error);
