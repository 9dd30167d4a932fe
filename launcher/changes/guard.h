/* Compares protected and watched paths before and after the run, and names what changed. */
#pragma once

#include "launcher/changes/snapshot.h"
#include "launcher/record/run_folder.h"

struct guard {
	struct snapshot before;
	/* Of struct repository_place. */
	struct table places;
	struct buffer refs;
};

int guard_begin(struct guard *guard, const struct plan *plan, struct error *error);
/* Call it once nothing of the jail is left. */
void guard_finish(struct guard *guard, const struct plan *plan, struct run_folder *folder);
void guard_free(struct guard *guard);
