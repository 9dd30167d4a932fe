/* The calls that the filter hands to the gate, beside those that it refuses. */
#pragma once

#include "launcher/confine/syscalls.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/files/handlers.h"

struct trap {
	int number;
	enum condition when;
	/* TEST_MASKED or TEST_NOT, or none. It is for the filter alone: the call's first row whose `when`
	 * holds gives the answer, so a handler checks the arguments again. */
	struct argument_test test;
	int64_t (*answer)(struct call *call, const struct trap *trap);

	int64_t (*handler)(struct call *call);
	/* An enum mode_change and where its value is, or an enum path_use. */
	uint8_t kind;
	uint8_t value;
	struct path_arguments paths[2];
};

/* The calls that a filter with these options must hand over. */
void traps_list(const struct filter_options *options, struct trapped_calls *listed);
int64_t trap_answer(struct call *call);
