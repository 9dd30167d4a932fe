/* Compiles the tables of syscalls.h into a seccomp program. */
#pragma once

#include <linux/filter.h>

#include "launcher/confine/syscalls.h"

struct filter {
	struct sock_filter code[BPF_MAXINSNS];
	unsigned short length;
};

int filter_build(const struct filter_options *options, struct filter *filter);
