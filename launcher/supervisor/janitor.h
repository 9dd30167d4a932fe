/* A process that waits for the supervisor to finish or be killed, then ends what is left in the cgroup
 * and removes what the run made. It also keeps root's capabilities, which the supervisor gives up and
 * which removing a cgroup can take. */
#pragma once

#include "launcher/confine/cgroup.h"
#include "launcher/supervisor/remains.h"

struct janitor {
	/* What it removes. None of them need exist yet when it starts. */
	const struct cgroup *cgroup;
	struct remains remains;
	const char *control_fifo;

	pid_t pid;
	int channel;
};

int janitor_start(struct janitor *janitor, struct error *error);
/* Has it remove the cgroup, the temporary folder and the mounts, while the supervisor ends the record. Takes
 * over `mount_namespace`, which may be -1. */
void janitor_remove_jail(const struct janitor *janitor, int mount_namespace);
/* Removes the control files, and lets it go. */
void janitor_dismiss(struct janitor *janitor);
/* Returns when the run's cgroup and temporary folder are gone. */
void janitor_await(const struct janitor *janitor);
