/* A worker parses what the agent produces, so it is assumed that the agent can take it over. */
#pragma once

#include "common/error.h"

/* From here on the process can add to this folder, use the descriptors that it has, and do little else:
 * it cannot open a file to read it, make a socket, start a program or signal another process. */
int confine_worker(int run_folder, struct error *error);
