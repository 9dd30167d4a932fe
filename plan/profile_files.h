/* Where profiles come from: files, the user's and the system's folders, then the built-in ones. */
#pragma once

#include "common/places.h"
#include "policy/merge.h"

struct profile_search {
	const struct places *places;
	/* Pairs: a path, then what was read there. A pipe gives its text only once, and a file must not
	 * change between two plans for one run. May be NULL. */
	struct strings *texts;
};

/* A profile_finder. Its context is a struct profile_search. */
int profile_find(void *context, const char *reference, const char *referrer, struct profile_text *found,
                 struct error *error);
