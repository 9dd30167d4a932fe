/* Secrets that a model spells out over several events.
 *
 * A model that repeats a key sends it a few characters at a time, each in JSON of its own, where no search
 * of the bytes finds it. So the stream is held back, its deltas are joined and searched, and those that
 * carry part of a secret are overwritten with asterisks before any of it is stored. */
#pragma once

#include "common/json_view.h"
#include "common/redact.h"

struct deltas {
	/* The stream that is held back. */
	struct buffer *held;
	struct buffer joined;
	struct delta *items;
	size_t count;
	int64_t channel;
};

void deltas_init(struct deltas *deltas, struct buffer *held);
/* `string` lies in the held stream. It continues the last delta if that had the same channel. */
void deltas_add(struct deltas *deltas, int64_t channel, struct view string);
/* Overwrites, then forgets the deltas. `whole` is false if the text may go on. */
void deltas_blot(struct deltas *deltas, const struct redactor *redactor, bool whole);
size_t deltas_memory(const struct deltas *deltas);
void deltas_free(struct deltas *deltas);
