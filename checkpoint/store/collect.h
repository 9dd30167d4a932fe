/* Removes the objects that no checkpoint uses. */
#pragma once

#include "checkpoint/store/tree.h"

struct collector {
	struct store *store;
	/* For each pack, a byte for each of its slots. */
	uint8_t **marks;
	size_t pack_count;
	/* The large objects in use, by the start of their hash. */
	struct table large;
	/* Of all that is marked. */
	uint64_t bytes;
};

/* The store is locked. */
void collector_begin(struct collector *collector, struct store *store);
/* Marks all that a checkpoint uses. */
int collector_mark(struct collector *collector, const struct point *point);
/* Removes what is not marked, and merges small packs. Only store_unlock() may follow. */
int collector_sweep(struct collector *collector);
void collector_free(struct collector *collector);
