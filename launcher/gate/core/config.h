/* What the supervisor gives the gate. */
#pragma once

#include "common/loop.h"
#include "common/record.h"
#include "launcher/confine/syscalls.h"
#include "policy/policy.h"
struct decision;

/* Is shown each decision, before it is recorded. */
struct decision_hook {
	void (*see)(void *context, const struct decision *decision);
	void *context;
};

/* All that is pointed to must outlive the gate. The policy may gain rules meanwhile. */
struct gate_config {
	/* As the jail's filter was built with. */
	struct filter_options filter;
	bool audit;
	/* When tracing, record each allowed path too, once. */
	bool trace_allowed;
	/* May be NULL. */
	const struct decision_hook *hook;
	/* Called each second from another thread while one call holds the loop up, which it cannot leave
	 * meanwhile. */
	void (*on_stall)(void *context);
	void *stall_context;
	const struct policy *policy;
	const char *home;
	/* In pairs: a file of settings, then the text that the jail reads in its stead. */
	const struct strings *copies;
	struct loop *loop;
	struct record *record;
	/* The socket to the broker, or -1. */
	int broker;
};
