/* Lets the observer look at a process before a TCP connect of its goes on. */
#pragma once

#include <sys/types.h>

#include "policy/verdict.h"

/* After this long the connect goes on without an answer. */
#define HOLD_WAIT_US 5000000

struct gate;

struct held_connect {
	/* For gate_release(). */
	uint64_t ticket;
	/* The process, not the thread, and field 22 of its /proc/PID/stat. */
	pid_t pid;
	uint64_t pid_start;
	/* The cookie of the jail's socket. */
	uint64_t cookie;
	/* The real peer. Its name is the latest that resolved to the address, or NULL. */
	const struct peer *peer;
	/* All of its names if there are several, and else none. */
	const struct strings *candidates;
	/* The socket will be connected to the gate's relay, so the kernel will not know the real peer. */
	bool relayed;
	/* The peer is a listener in this jail. */
	bool stays_in_jail;
};

/* Called from the loop for each allowed TCP connect; it must not block or keep the pointer.
 * False lets the connect go on at once. True holds it until gate_release(), from a later handler. */
typedef bool (*hold_hook)(void *context, const struct held_connect *connect);

void gate_set_hold(struct gate *gate, hold_hook hook, void *context);
/* Does nothing if the wait has already ended or the caller has died. */
void gate_release(struct gate *gate, uint64_t ticket);
