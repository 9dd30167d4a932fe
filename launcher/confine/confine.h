/* The layers that the child applies to itself before it runs the command. */
#pragma once

#include "launcher/confine/syscalls.h"
#include "plan/plan.h"

struct confinement {
	const struct plan *plan;
	/* A folder out of the jail's reach, which the mounts layer covers with a tmpfs to work in. */
	const char *staging;
	struct filter_options filter;
	struct trapped_calls traps;
	/* From mounts_unshare() on. */
	bool in_user_namespace;
	/* From landlock_begin() until landlock_enforce(). */
	int ruleset;
	/* For the gate, once the filter is in place; else -1. */
	int listener;
};

int landlock_begin(struct confinement *confinement, struct error *error);
int mounts_unshare(struct confinement *confinement, struct error *error);
int mounts_arrange(struct confinement *confinement, struct error *error);
int capabilities_drop(struct confinement *confinement, struct error *error);
int landlock_enforce(struct confinement *confinement, struct error *error);
int seccomp_install(struct confinement *confinement, struct error *error);

#define NO_GATE_ADVICE "; --no-gate runs without host rules"
/* Words the failure to get a listener, whose errno is `cause`. */
int seccomp_explain_listener(int cause, struct error *error);
/* For the supervisor and the janitor, with all their threads. */
int seccomp_limit_self(void);

/* `without_getfd`: the host refuses pidfd_getfd(). */
struct filter_options filter_options_for(const struct plan *plan, bool without_getfd);

/* What mounts_unshare() returns where this host does not let us mount at all. */
#define MOUNTS_UNAVAILABLE (-ENOTSUP)

/* Tries the mounts layer in a child process. */
int mounts_probe(struct error *error);
/* 0 where the kernel has no Landlock. */
int landlock_abi(void);
