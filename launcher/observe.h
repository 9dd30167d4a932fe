/* The launcher's side of --observe. The jail never depends on it once the command has started. */
#pragma once

#include <sys/types.h>

#include "common/record.h"
#include "launcher/gate/hold.h"
#include "launcher/loop.h"

struct observation;

/* Connects, so that a missing observer stops the run before anything has been made for it. */
int observe_connect(struct observation **observation, struct error *error);

struct observed_jail {
	/* A child of this process, fully confined, that has not yet run the command. */
	pid_t pid;
	/* It is alone in a cgroup. If not, the observer makes one. */
	bool has_cgroup;
	bool has_gate;
	int run_folder;
	struct record *record;
	const struct policy *policy;
	char *const *environment;
	const char *home;
};

/* Returns once all that the process does is being recorded. */
int observe_begin(struct observation *observation, const struct observed_jail *jail, struct error *error);
/* The jail's cgroup, as in /proc/PID/cgroup. */
const char *observe_cgroup(const struct observation *observation);
/* Has `gate`, if there is one, hold each TCP connect until the process is probed, and notices a death. */
int observe_watch(struct observation *observation, struct loop *loop, struct gate *gate);
/* Once the jail is empty: waits until the kernel's account is in the record, or writes a gap. */
void observe_finish(struct observation *observation);
void observe_free(struct observation **observation);
