/* A run in one JSON object: what `agentjail runs` prints, and what its index keeps. */
#pragma once

#include "report/record/run.h"

/* `run` has been linked. Returns a new string. */
char *entry_make(const struct run *run, bool has_changed);
/* Whether the events, which are all that an entry is made from, no longer match the seal. */
bool entry_source_has_changed(const struct run *run);

/* Values of one kind are alternatives, but for labels; kinds must all match. */
struct entry_filter {
	struct strings hosts;
	/* KEY=VALUE, where VALUE is a pattern. */
	struct strings labels;
	int64_t since_us;
	/* The least that the worst finding must have: an enum severity. */
	uint8_t severity;
};

bool entry_matches(const struct value *entry, const struct entry_filter *filter);
