/* All that a worker can ask of the core, and all that the core tells it. The core trusts none of it:
 * at each request it checks that the process belongs to the run. */
#pragma once

#include <stdint.h>

#include "bpf/events.h"

/* Where agentjail-worker finds its socket to the core when it starts. */
#define CORE_SOCKET 3

enum request_kind {
	/* Answered with a descriptor of /proc/PID/maps, which the confined worker cannot open itself. */
	REQUEST_OPEN_MAPS,
	/* Answered with a read-only descriptor of the regular file that is mapped at `mapping`. */
	REQUEST_OPEN_MAPPED,
	/* Puts uprobes into that file, for this process alone. They go when the process does. */
	REQUEST_ATTACH,
	/* For attached cgroups only. Answered with /proc/PID/cmdline, and with the file that a runtime keeps
	 * on the process's container. */
	REQUEST_OPEN_ARGUMENTS,
	REQUEST_OPEN_RUNTIME_FILE,
	REQUEST_KINDS,
};

/* A line of /proc/PID/maps. */
struct mapping_range {
	uint64_t start;
	uint64_t end;
};

#define PROBE_POINTS_MAX 64

struct probe_point {
	/* In the file. */
	uint64_t offset;
	/* Which of the uprobe programs runs there. */
	uint32_t program;
	/* Reaches that program through bpf_get_attach_cookie(). */
	uint32_t argument;
};

struct request {
	uint32_t kind;
	int32_t pid;
	struct mapping_range mapping;
	uint64_t point_count;
	struct probe_point points[PROBE_POINTS_MAX];
};

struct answer {
	/* 0 or -errno. */
	int32_t result;
};

/* Comes unasked, on a socket of its own: when events have been lost, and when the run is over. */
struct notice {
	/* Totals since the start. */
	uint64_t lost[EVENT_KINDS];
	/* Nothing more will enter the ring. */
	uint64_t is_last;
};

/* The first message on the worker's socket, with the descriptors below. */
struct welcome {
	uint32_t run_flags;
	uint32_t ring_size;
	/* Why Landlock's denials cannot be seen, or empty. */
	char denials_missing[1024];
};

enum {
	WELCOME_RING,
	WELCOME_NOTICES,
	WELCOME_LAUNCHER,
	/* Memory that the workers of one user share, and that the core never reads. */
	WELCOME_CACHE,
	/* The jail's root folder, to follow the paths of refused calls. An attached cgroup has none. */
	WELCOME_ROOT,
	WELCOME_FDS,
};
