/* Merging profiles, and all that they extend, into a policy. */
#pragma once

#include "policy/expand.h"
#include "policy/policy.h"

struct profile_text {
	/* What origins and messages call it: a built-in profile's name, or a file's absolute path. */
	char *identity;
	struct buffer text;
	bool built_in;
};

/* Finds the profile that `reference` means inside the profile `referrer` (NULL on the command line),
 * and fills `found`. This is merging's only way to the outside. */
typedef int (*profile_finder)(void *context, const char *reference, const char *referrer,
                              struct profile_text *found, struct error *error);

struct profile_source {
	profile_finder find;
	void *context;
	struct variables variables;
};

/* Merges the profiles; then, if all of them are add-ons, the profile that they name under `alone`. */
int policy_merge_profiles(struct policy *policy, const struct strings *references,
                          const struct profile_source *source, struct error *error);
/* Merges one more profile, whatever it names under `alone`. */
int policy_merge_addon(struct policy *policy, const char *reference, const struct profile_source *source,
                       struct error *error);
/* The same for a text that was read already. It only adds: what it extends brings no `alone` with it. */
int policy_merge_text(struct policy *policy, const char *identity, const struct buffer *text,
                      const struct profile_source *source, struct error *error);

struct built_in_profile {
	const char *name;
	const char *text;
};

/* Made from profiles/ by the build. It ends with a row of NULLs. */
extern const struct built_in_profile built_in_profiles[];
