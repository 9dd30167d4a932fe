/* What a live run is using, from /proc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct usage {
	uint64_t cpu_us;
	uint64_t memory;
	uint64_t processes;
};

/* The supervisor is a subreaper, so its descendants are the whole jail, with or without a cgroup. */
struct usage usage_under(pid_t supervisor);
