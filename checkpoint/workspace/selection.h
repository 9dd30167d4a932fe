/* Which paths a command is about. Pure. */
#pragma once

#include "common/memory.h"

struct selection {
	/* Absolute. None means all. */
	struct strings paths;
	/* If set, a path must also lie in `protected`, or be a git folder's settings or hooks. */
	bool only_protected;
	struct strings protected;
};

enum selected {
	SELECTED_NOTHING,
	/* Only some of what may be beneath the path. */
	SELECTED_PART,
	SELECTED_ALL,
};

/* `in_git` is the path's ending from within a git folder, or NULL. */
enum selected selection_judge(const struct selection *selection, const char *path, const char *in_git);
void selection_free(struct selection *selection);
