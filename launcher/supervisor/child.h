/* The process that confines itself while the supervisor gets ready, and then becomes the command. */
#pragma once

#include <signal.h>

#include "launcher/confine/cgroup.h"
#include "launcher/confine/syscalls.h"
#include "plan/plan.h"

struct child {
	pid_t pid;
	/* The caller's mask, for the command to get back. */
	sigset_t signals;
	/* What its seccomp filter is built with. */
	struct filter_options filter;
	bool is_confined;
	/* The supervisor's end of a socket pair to it, until it runs the command. */
	int channel;
	/* The filter's listener, until the gate takes it over. */
	int listener;
	/* Keeps the jail's mounts for the janitor to take down, which is slow, while the supervisor ends the
	 * record. */
	int mount_namespace;
};

#define CHILD_NONE                                                                                           \
	{                                                                                                    \
		.channel = -1, .listener = -1, .mount_namespace = -1                                         \
	}

int child_start(struct child *child, const struct plan *plan, const struct cgroup *cgroup,
                struct error *error);
/* Returns MOUNTS_UNAVAILABLE, with the child gone, if this host refuses mounts. */
int child_await_namespace(struct child *child, struct error *error);
/* May be called again. */
int child_await_confined(struct child *child, struct error *error);
/* Lets it run the command. */
void child_release(struct child *child);
void child_abandon(struct child *child);
