/* The command lines of `attach`, `detach` and `enforce`. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/memory.h"

/* One of the three is set. */
struct target {
	pid_t pid;
	const char *cgroup;
	const char *container;
};

struct attach_options {
	/* The words that were parsed. */
	char **argv;
	struct target target;
	const char *record;
	struct strings profiles;
	/* Pairs: a flag such as "allow-host", then its value. */
	struct strings rules;
	const char *workspace;
	struct strings variables, labels, resolvers, ports, networks;
	const char *user;
	uint32_t ring_size;
	bool audit, network_only, until_exit, metadata_only, verbose;
};

/* `argv[0]` is the word before the options. With `target_only`, no other option is taken. Returns 1 if help
 * was all that there was to give. */
int attach_options_parse(struct attach_options *options, int argc, char **argv, bool target_only,
                         struct error *error);
void attach_options_free(struct attach_options *options);
/* The value of --buffer. */
int parse_ring_size(const char *text, uint32_t *size, struct error *error);
