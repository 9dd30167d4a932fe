/* What `diff` and `undo` share: their arguments, and finding the checkpoint that those name. */
#pragma once

#include "checkpoint/workspace/scan.h"
#include "checkpoint/workspace/selection.h"

struct command_switch {
	const char *name, *short_name;
	bool *is_on;
};

struct subject {
	/* As typed, or NULL. */
	const char *name;
	struct selection selection;
	struct store store;
	/* All of the workspace's, and the one meant. */
	struct points points;
	struct point *point;
	struct scope scope;
	/* The id of a run that is live in the workspace, or NULL; and whether the one meant is. */
	char *live_run;
	bool is_live;
};

#define SUBJECT_NONE ((struct subject){ .store = STORE_CLOSED })

/* Takes [SWITCH...] [RUN|DIR] [-- PATH...]. `switches` ends with a zeroed one. For --help it prints and
 * exits. */
int subject_parse(struct subject *subject, char *const *argv, const struct command_switch *switches,
                  const char *help, const struct places *places, struct error *error);
/* Finds the checkpoint, closes the sandbox, and locks the store. */
int subject_open(struct subject *subject, const struct places *places, bool may_restore, struct error *error);
/* Scans the workspace as it is now. */
int subject_scan(struct subject *subject, struct scan_result *present, struct error *error);
/* For a run with no second look: takes the next checkpoint's first for it. False if there is none. */
bool subject_borrow_end(struct subject *subject);
int subject_fail_to_read(const struct subject *subject, int r, struct error *error);
void subject_free(struct subject *subject);
