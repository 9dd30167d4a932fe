/* Takes back what a run changed, and nothing else. */
#pragma once

#include "checkpoint/workspace/scan.h"
#include "checkpoint/workspace/selection.h"

/* What became of one path. */
enum outcome {
	OUTCOME_RESTORED,
	OUTCOME_REMOVED,
	/* Both the run and someone after it changed it, so it stays. */
	OUTCOME_CONFLICT,
	/* Only someone after the run changed it. */
	OUTCOME_LATER,
	/* It changed during the run, but belongs to another working tree of the repository. */
	OUTCOME_FOREIGN,
	/* The run changed it, but the checkpoint had left it out. */
	OUTCOME_NOT_COVERED,
	/* The run made it, but it could not be saved first, so it stays. */
	OUTCOME_NOT_SAVED,
	/* It stood in the way, and now has another name. */
	OUTCOME_SET_ASIDE,
	OUTCOME_FAILED,
	OUTCOME_COUNT,
};

struct restore_request {
	const struct point *point;
	const struct scope *scope;
	const struct selection *selection;
	/* A scan of how things are now, which is safe in the store. */
	const struct hash *present;
	/* This undo's id, which names its temporary file. */
	const char *id;
	/* The ids of undos of the same run that did not finish. */
	const struct strings *interrupted;
	bool is_forced, is_dry_run;
	/* `detail` may be NULL. */
	void (*report)(void *context, enum outcome outcome, const char *shown, const char *in_git,
	               const char *detail);
	void *context;
};

/* A path that cannot be restored is an outcome. It fails only if the store cannot be read. */
int restore_run(struct store *store, const struct restore_request *request);
