/* Compares protected and watched paths before and after the run, and names what changed. */
#pragma once

#include "launcher/changes/snapshot.h"
#include "launcher/supervisor/run.h"

struct guard {
	struct snapshot before;
};

int guard_begin(struct guard *guard, const struct policy *policy, struct error *error);
/* Call it once nothing of the jail is left. */
void guard_finish(const struct guard *guard, struct run *run);
void guard_free(struct guard *guard);
