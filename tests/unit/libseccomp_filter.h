/* The jail's tables, compiled by libseccomp.
 *
 * It takes two programs. In one, a rule that allows a call would override those that refuse it for some
 * arguments, and a default of "allow" would let in every call that a later kernel adds. */
#pragma once

#include <linux/filter.h>

#include "launcher/confine/syscalls.h"

struct libseccomp_programs {
	struct sock_fprog allowlist, refusals;
};

struct libseccomp_programs libseccomp_compile(const struct filter_options *options,
                                              const struct trapped_calls *traps);
void libseccomp_programs_free(struct libseccomp_programs *programs);
