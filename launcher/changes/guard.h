/* Compares protected and watched paths before and after the run, and names what changed. */
#pragma once

#include "launcher/changes/coverage.h"
#include "launcher/record/run_folder.h"

struct guard {
	struct snapshot before;
	struct coverage coverage;
	struct buffer refs;
};

int guard_begin(struct guard *guard, const struct plan *plan, struct error *error);
/* Call it once nothing of the jail is left. A run with a checkpoint walks the whole workspace anyway, so it
 * can afford a thorough search for repositories. */
void guard_finish(struct guard *guard, const struct plan *plan, struct run_folder *folder, bool is_thorough);
void guard_free(struct guard *guard);
