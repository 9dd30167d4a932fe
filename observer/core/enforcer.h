/* Loading, filling and attaching the programs that hold a cgroup to a policy. */
#pragma once

#include "common/buffer.h"
#include "observer/core/cgroups.h"
#include "observer/core/pins.h"

struct enforcer {
	volatile struct enforcement *state;
	int *links;
	size_t link_count;
	/* Why file rules cannot be applied, or empty. */
	struct error lsm_missing;
};

/* After the common programs are loaded. All is attached, and switched off. */
int enforcer_attach(struct enforcer *enforcer, const struct cgroup *cgroup, bool wants_file_rules,
                    struct error *error);
/* Takes the rows of observer/survey/tables.h. */
int enforcer_fill(struct cursor rows, struct error *error);
/* Switches it on, in the place of any earlier rules. Unless it `stays`, it ends with this process. */
int enforcer_start(struct enforcer *enforcer, enum enforcement_mode mode, bool stays, struct error *error);
void enforcer_close(struct enforcer *enforcer);
