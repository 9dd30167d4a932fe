/* Copies the workspace into the store, reading only what has changed since the last time. */
#pragma once

#include "checkpoint/git/ignore.h"
#include "checkpoint/store/tree.h"

/* What a scan covers: a point's folders, opened before the sandbox closed. */
struct scope {
	/* O_PATH, or negative for a root that is not there. */
	int roots[ROOT_COUNT];
	/* The folders above the workspace, up to the top of its working tree. May be NULL. */
	struct ignore_level *above;
	uint64_t file_limit, total_limit;
};

struct scan_request {
	/* An earlier scan, whose stamps spare the reading. May be NULL. */
	const struct hash *cache;
	/* For a later look at a checkpoint: what that one left out or took in, this one does too. And what
	 * is past a limit is then left out, where a first look fails. May be NULL. */
	const struct hash *base;
};

struct scan_result {
	struct hash top;
	uint64_t files, added_bytes;
	/* The first of what was left out: a path and a reason each. `news` has those that the cache had not.
	 */
	struct strings left_out, news;
	uint64_t left_out_count;
};

/* A size, or "unlimited". */
int limit_from_environment(const char *variable, const char *fallback, uint64_t *limit, struct error *error);
int scope_open(struct scope *scope, const struct point *point, struct error *error);
/* Commits what it stored. */
int scan_run(struct store *store, const struct point *point, const struct scope *scope,
             struct scan_request request, struct scan_result *result, struct error *error);
void scan_result_free(struct scan_result *result);
