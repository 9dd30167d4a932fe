/* Choosing events. Values of one kind are alternatives; kinds must all match. */
#pragma once

#include "report/record/run.h"

struct filter {
	/* Names, fnmatch() patterns or pids. */
	struct strings processes;
	struct strings hosts;
	/* Bits, by enum event_type and enum outcome. */
	unsigned types;
	unsigned outcomes;
};

/* Sets the bit of each name in a list such as "dns,connect". Position 0 of `names` is not a choice. */
int parse_choices(const char *list, const char *const *names, size_t count, unsigned *bits,
                  struct error *error);
/* The same for a single name, giving its position. */
int parse_choice(const char *name, const char *const *names, size_t count, uint8_t *choice,
                 struct error *error);
/* Whether the pattern matches the host, with its port or without. */
bool host_matches(const char *pattern, const char *host);
bool filter_is_empty(const struct filter *filter);
bool filter_accepts(const struct filter *filter, const struct run *run, uint32_t event);
void filter_free(struct filter *filter);
