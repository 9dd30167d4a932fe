/* What this machine offers, gathered into the request that a plan is made from. */
#pragma once

#include "launcher/confine/cgroup.h"
#include "plan/plan.h"

struct machine {
	struct plan_request request;
	struct cgroup_tree cgroups;
	/* Holds the text of request.mounts_obstacle. */
	struct error obstacle;
};

/* Assumes that there are mounts: a run finds out by trying. */
int machine_examine(struct machine *machine, const struct options *options, struct error *error);
void machine_free(struct machine *machine);

/* A plan for `show`, `why` and `learn`, made after a trial of the mounts layer. */
struct inspection {
	struct machine machine;
	struct plan plan;
};
int inspection_make(struct inspection *inspection, const struct options *options, struct error *error);
void inspection_free(struct inspection *inspection);
