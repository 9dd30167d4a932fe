/* Walks what differs between two scans. */
#pragma once

#include "checkpoint/store/tree.h"

struct change {
	/* Absolute; and as it is shown, which is from the workspace for what lies there. */
	const char *path, *shown;
	/* The path's ending from within a ".git" or the outside git folder, or NULL. */
	const char *in_git;
	/* One may be NULL. A folder comes before what is in it, and comes even if only that may differ. */
	const struct node *before, *after;
};

/* Returns 0 to go on, COMPARE_SKIP to leave a folder's contents out, or -errno. */
#define COMPARE_SKIP 1
typedef int (*change_visitor)(void *context, const struct change *change);

/* With a NULL `before`, all that `after` holds is added. */
int compare_scans(const struct store *store, const struct point *point, const struct hash *before,
                  const struct hash *after, change_visitor visit, void *context);

/* False for a folder that is one on both sides with the same mode, or that came or went with its contents. */
bool change_is_notable(const struct change *change);
/* "added", "removed" or "modified". */
const char *change_word(const struct change *change);
/* What is there afterwards, or else what was: "file", "folder", "symlink", "fifo" or "special". */
const char *change_kind(const struct change *change);

/* The path in hand during a walk. */
struct walk_path {
	struct buffer text;
	size_t workspace_length;
	/* Where the ending from within a git folder starts, or 0. */
	size_t git_at;
};

void walk_path_begin(struct walk_path *path, const struct point *point, enum root root);
/* Returns what walk_path_leave() needs. */
size_t walk_path_enter(struct walk_path *path, const char *name);
void walk_path_leave(struct walk_path *path, size_t length);
const char *walk_path_shown(const struct walk_path *path);
const char *walk_path_in_git(const struct walk_path *path);
