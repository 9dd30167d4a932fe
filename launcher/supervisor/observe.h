/* The launcher's side of --observe. The jail never depends on it once the command has started. */
#pragma once

#include "launcher/gate/core/hold.h"
#include "launcher/supervisor/supervisor.h"

/* All that is pointed to must outlive the observation. */
struct observe_config {
	const struct plan *plan;
	struct supervisor *supervisor;
	struct run_folder *folder;
	/* If it has no name, the observer makes a cgroup and names it. */
	struct cgroup *cgroup;
};

struct observation;

/* Connects, so that a missing observer stops the run before anything has been made for it. */
int observe_connect(struct observation **observation, struct error *error);

/* A file with what a worker or the broker must know of the run, or -errno. */
int observe_make_settings(const struct plan *plan);

/* The rest do nothing for a run that is not observed. */

/* While the child is confined and waiting. Returns once all that it does is being recorded. */
int observe_begin(struct observation *observation, const struct observe_config *config, struct error *error);
/* Has the gate hold each TCP connect until the process is probed. */
void observe_hold_connects(struct observation *observation, struct gate *gate);
/* Once the jail is empty: waits until the kernel's account is in the record, or writes a gap. */
void observe_finish(struct observation *observation);
/* Once the run folder is sealed: has the observer write its digest to the system log. */
void observe_send_seal(const struct observation *observation);
