/* The privileged core: it loads the programs, gives up what it no longer needs, and takes clients. */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "observer/core/client.h"

struct serve_options {
	const char *socket_path;
	/* NULL for the usual one. */
	const char *group;
	struct client_limits limits;
	/* Shows libbpf's messages, the verifier's among them. */
	bool verbose;
};

/* Returns 0 after SIGINT, SIGTERM or SIGHUP. Runs that are under way go on unobserved, and say so. */
int serve(const struct serve_options *options, struct error *error);

/* The steps that `attach` shares. */
int core_check_host(struct error *error);
void core_allow_many_fds(void);
int core_load(bool verbose, struct error *error);
/* Returns a descriptor that the three signals make readable. */
int core_catch_signals(struct error *error);
