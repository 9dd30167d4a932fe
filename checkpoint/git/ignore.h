/* Whether git ignores a whole folder. In doubt the answer is no, and the folder is copied. */
#pragma once

#include "checkpoint/store/hash.h"

/* A folder on the way down. The chain starts at the top of the working tree, or else at the workspace. */
struct ignore_level {
	const struct ignore_level *parent;
	const char *name;
	int fd;
	/* It has a ".git". */
	bool is_top;
};

/* Reads the user's own rules. Call it before the sandbox closes. */
void ignore_read_global(const char *config_home);
/* The answer rests on files that `evidence` sums up. If that comes out as `known`, which may be NULL, the
 * answer is yes without a second look. */
bool ignore_covers(const struct ignore_level *folder, const struct hash *known, struct hash *evidence);
