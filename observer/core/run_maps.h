/* The maps that a run has to itself, so that it can fill only its own: its ring and its TLS tables.
 *
 * Making them is slow: the kernel clears megabytes, and waits for a grace period as each is added. So one
 * set is kept ready. No set serves twice. */
#pragma once

#include <stdint.h>

#include "common/error.h"

struct run_maps {
	/* What the programs find them by. Never used twice. */
	uint64_t serial;
	int ring;
};

#define NO_RUN_MAPS ((struct run_maps){ .ring = -1 })

/* Once, after the programs are loaded and capabilities given up. It starts a thread. */
int run_maps_prepare(uint32_t ring_size, struct error *error);
/* Any thread may call these two. */
int run_maps_take(struct run_maps *maps, struct error *error);
void run_maps_free(struct run_maps *maps);
