/* What a live run is using, from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct task_status {
	bool is_zombie;
	/* Going by its name. */
	bool is_janitor;
	uint64_t start_ticks;
	/* Its own, and that of the children it has reaped. */
	uint64_t cpu_ticks;
	uint64_t resident_pages;
};

bool task_read_status(pid_t pid, struct task_status *status);

struct usage {
	uint64_t cpu_us;
	uint64_t memory;
	uint64_t processes;
};

/* The supervisor is a subreaper, so its descendants are the whole jail, with or without a cgroup. */
struct usage usage_under(pid_t supervisor);
