/* Compiles the tables of syscalls.h into a seccomp program. */
#pragma once

#include <linux/filter.h>

#include "launcher/confine/syscalls.h"

/* Twice what the tables take. */
#define FILTER_LENGTH_MAX 1024

struct filter {
	struct sock_filter code[FILTER_LENGTH_MAX];
	unsigned short length;
};

int filter_build(const struct filter_options *options, const struct trapped_calls *traps,
                 struct filter *filter);
int filter_build_for_supervisor(struct filter *filter);
