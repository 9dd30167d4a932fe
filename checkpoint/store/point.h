/* A checkpoint: the trees before and after one run, or one undo.
 *
 * Its file is a list of KEY=VALUE, each ended by a NUL. Readers skip the keys that they don't know. */
#pragma once

#include "checkpoint/store/store.h"

enum root {
	ROOT_WORKSPACE,
	/* A git folder that lies outside the workspace. */
	ROOT_GIT,
	ROOT_COUNT,
};

struct point {
	char *id;
	int64_t time_us;
	/* The second may be NULL, and so may the next two. */
	char *roots[ROOT_COUNT];
	/* The top of the working tree, where that is above the workspace. */
	char *repository;
	/* For an undo, the id of what it takes back. */
	char *undoes;
	/* agentjail's own folders, where they lie in the workspace. */
	struct strings skipped;

	/* Each is a tree that holds the roots. */
	struct hash before, after;
	bool has_after;
	/* An object that lists the paths that steer later runs, each ended by a NUL. */
	struct hash protected;
	/* Sentences on what became of commits and refs, and on what was lost. */
	struct strings history, losses;
};

struct points {
	/* The oldest first. */
	struct point *items;
	size_t count;
};

int point_read(const struct store *store, const char *id, struct point *point);
int point_write(struct store *store, const struct point *point);
/* Its objects stay until they are collected. */
int point_remove(const struct store *store, const char *id);
void point_free(struct point *point);

/* Returns -EBADMSG, with the others in the list, if a file is damaged. */
int points_read(const struct store *store, struct points *points);
void points_free(struct points *points);
