/* The private home on the disk, from before the jail is made until it has ended. */
#pragma once

#include <time.h>

#include "plan/plan.h"

struct private_home {
	/* The workspace's folder in the store, locked against `prune`; or -1. */
	int lock;
	struct timespec ready;
};

/* Makes the home if need be, and what the plan places in it and in the workspace's caches. */
int private_home_enter(struct private_home *home, const struct plan *plan, struct error *error);
/* Says what the run wrote there that the user would look for in the real home. */
void private_home_name_leftovers(const struct private_home *home, const struct plan *plan);
/* May be called at any time. */
void private_home_leave(struct private_home *home, const struct plan *plan);
