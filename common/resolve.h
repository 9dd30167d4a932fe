/* Following a path, and keeping note of the symlinks on the way. */
#pragma once

#include "common/memory.h"

struct resolved {
	/* Absolute and free of symlinks. Past a missing component it is the rest, as written. */
	char *path;
	/* 0 if the path exists; else why not, as an errno. */
	int missing;
	/* Pairs: where each symlink lies, then what it holds. */
	struct strings links;
};

/* `path` is absolute. */
struct resolved resolve_path(const char *path);
/* As a process whose root folder that is would follow it. It opens nothing. */
struct resolved resolve_path_under(int root, const char *path);
void resolved_free(struct resolved *resolved);
/* The same, when only the path matters. */
char *resolve_to_text(const char *path);
/* Whether nothing is there, or for a path to be made, no folder to make it in. It takes only readlinkat(). */
bool path_is_absent(const char *path, bool is_to_be_made);
bool path_is_absent_at(int folder, const char *path, bool is_to_be_made);
/* Opens a path that was resolved earlier. If a symlink has appeared in it since, fails with -ELOOP. */
int open_resolved(const char *path, int flags);
