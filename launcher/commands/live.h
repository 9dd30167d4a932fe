/* The asking side of launcher/supervisor/control.h. A live run is known by the path of its FIFO. */
#pragma once

#include "common/error.h"
#include "common/memory.h"

/* Oldest first. */
int live_list(struct strings *fifos, struct error *error);
/* Either end of an id will do, if only one run has it. */
int live_find(const char *id, char **found, struct error *error);
int live_request(const char *fifo, const char *request, struct error *error);
