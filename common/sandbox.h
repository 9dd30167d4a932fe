/* How a helper process outside the jail confines itself, in one call:
 *
 *	const struct sandbox_path paths[] = { { "/etc/ssl", .rights = SANDBOX_READ } };
 *	r = sandbox_enter(&(struct sandbox){ .paths = paths, .path_count = COUNT_OF(paths),
 *	                                     .groups = SANDBOX_OPEN | SANDBOX_NETWORK }, error);
 *
 * An empty struct sandbox leaves a process that can compute, and use the descriptors that it has.
 * Call it before starting a thread: both layers bind only the caller and what it starts later. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "common/landlock_abi.h"

#define SANDBOX_READ (RIGHT_READ_FILE | RIGHT_READ_DIR)
#define SANDBOX_WRITE                                                                                        \
	(SANDBOX_READ | RIGHT_WRITE_FILE | RIGHT_TRUNCATE | RIGHT_REMOVE_FILE | RIGHT_REMOVE_DIR |           \
	 RIGHT_MAKE_REG | RIGHT_MAKE_DIR | RIGHT_MAKE_SYM | RIGHT_MAKE_FIFO | RIGHT_REFER)

/* A file, or a folder with all that is beneath it. A path that does not exist grants nothing. */
struct sandbox_path {
	const char *path;
	int fd;          /* used when path is NULL */
	uint64_t rights; /* SANDBOX_READ, SANDBOX_WRITE or any RIGHT_ bits */
};

/* System calls beyond the base. sandbox.c lists each group's. */
enum {
	SANDBOX_OPEN = 1 << 0,   /* open, list and inspect files */
	SANDBOX_MODIFY = 1 << 1, /* make, rename and remove them */
	SANDBOX_MODES = 1 << 2,  /* set modes and times, which Landlock does not limit to the paths */
	SANDBOX_EVENTS = 1 << 3, /* epoll, timers, pipes and socket pairs */
	SANDBOX_NETWORK =
	        1 << 4, /* make sockets, connect and look names up; Landlock then leaves them alone */
	SANDBOX_THREADS = 1 << 5,
	SANDBOX_LIBRARIES = 1 << 6, /* map code, as dlopen() and the C library's name services do */
};

struct sandbox {
	const struct sandbox_path *paths;
	size_t path_count;
	bool all_files; /* no Landlock domain at all: only the calls are limited */

	unsigned groups;
	const int *calls; /* further calls, as SCMP_SYS(name) */
	size_t call_count;
	int (*add_rules)(scmp_filter_ctx filter); /* for calls allowed on a condition; returns -errno */
};

/* Sets no_new_privs, enters a Landlock domain and loads a seccomp allowlist. Other calls fail with EPERM.
 * After a failure the process may be partly confined, and should exit. */
int sandbox_enter(const struct sandbox *sandbox, struct error *error);
