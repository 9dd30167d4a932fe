/* What was refused, tallied for the few lines that a run prints at its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct refusals {
	struct tally *items;
	size_t count;
	/* Refusals that came after the table was full. */
	uint64_t untallied;
};

/* `hint` is the flag that would allow it; `note` stands in its place where there is none. */
void refusals_add(struct refusals *refusals, const char *comm, const char *action, const char *target,
                  const char *hint, const char *note, bool asks_ipv6);
/* `folder` is the run's, if `agentjail report` would not find it by itself. */
void refusals_print(const struct refusals *refusals, bool audit, const char *folder);
