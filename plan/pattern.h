/* The paths that a pattern means. A "*" stands for any part of one name, and "**" for any number of folders.
 */
#pragma once

#include "common/memory.h"

/* How many folders one pattern may have listed. */
#define PATTERN_FOLDER_COUNT_MAX 1000000

struct matches {
	/* Without "**", the last components need not exist. */
	struct strings paths;
	/* Folders that could not be listed, and so may hold more. */
	struct strings closed;
	size_t listed_count;
};

/* `pattern` is as expand_variables() makes it. False if it needs too many folders listed. */
bool pattern_expand(const char *pattern, struct matches *matches);
void matches_free(struct matches *matches);
