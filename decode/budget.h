/* Counts memory against a connection's limit and the run's at once. */
#pragma once

#include "common/buffer.h"

struct budget {
	size_t used;
	size_t limit;
	struct budget *parent;
};

/* Says that something now takes `size` bytes, where it took *charged. False if it grew past a limit: it is
 * counted all the same, and its owner must give up what it holds. */
bool budget_charge(struct budget *budget, size_t *charged, size_t size);
/* As buffer_append() and buffer_free(), for a buffer that is only ever grown this way. */
bool budget_append(struct budget *budget, struct buffer *buffer, const void *bytes, size_t length);
void budget_release(struct budget *budget, struct buffer *buffer);
