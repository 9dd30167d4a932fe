/* A run, as the core sees it: a cgroup with all below it, a ring, and a worker that reads the ring.
 * Each run is served by a thread of its own, so one that blocks holds up no other. */
#pragma once

#include "bpf/events.h"
#include "observer/core/cgroups.h"
#include "observer/core/run_maps.h"

struct run_terms {
	/* It must outlive the run. */
	const struct cgroup *cgroup;
	/* The worker's ids. Without RUN_ANY_TASK, also those of every task that is seen. */
	uid_t uid;
	gid_t gid;
	enum run_flags flags;
	/* The size that run_maps_prepare() was given. */
	uint32_t ring_size;
	/* See WELCOME_CACHE and WELCOME_ROOT. Only run_open() uses them. */
	int cache, root;
};

struct run {
	struct run_terms terms;
	struct run_maps maps;
	/* The core's ends of the sockets to the worker. */
	int requests;
	int notices;
	struct uprobe_set *uprobes;
	bool holds_hooks;
	/* The programs can find it. */
	bool is_published;
	struct run *next;
};

/* Once, after the hooks are loaded. */
int runs_prepare(struct error *error);

/* Starts recording, and returns a socket to the new worker. Call run_close() even after a failure. */
int run_open(struct run *run, const struct run_terms *terms, struct error *error);
void run_read_losses(const struct run *run, uint64_t lost[EVENT_KINDS]);
/* Reports the connections that are still open, and stops recording. `lost` gets the final counts. */
void run_stop(struct run *run, uint64_t lost[EVENT_KINDS]);
void run_close(struct run *run);
