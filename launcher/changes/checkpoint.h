/* The launcher's side of a checkpoint. agentjail-checkpoint does the work, in a process of its own. */
#pragma once

#include "common/checkpoint_protocol.h"
#include "launcher/record/run_folder.h"

struct checkpoint {
	/* Negative if the run has no checkpoint. */
	int channel;
	pid_t keeper;
	bool is_taken;
	/* The keeper's latest line. */
	struct buffer reply;
};

#define CHECKPOINT_NONE ((struct checkpoint){ .channel = -1 })

/* Returns once the checkpoint is taken, if the run is to have one. It fails only if that was asked for.
 * `steering` has the paths that "undo --protected" restores beside those that rules name. */
int checkpoint_take(struct checkpoint *checkpoint, const struct plan *plan, const char *id,
                    const struct strings *steering, struct error *error);
/* Writes the keeper's latest word to the record, and says what the user should know of it. */
void checkpoint_report(struct checkpoint *checkpoint, const struct plan *plan, struct run_folder *folder);
/* Has the keeper take its second look. Call it once nothing of the jail is left. */
void checkpoint_finish(struct checkpoint *checkpoint);
void checkpoint_free(struct checkpoint *checkpoint);

/* For any of the program's commands. Starting it returns the socket to it. */
void checkpoint_add_entry(struct buffer *request, enum checkpoint_request letter, const char *text);
int checkpoint_start_program(const struct plan *plan, const char *command, pid_t *pid, struct error *error);
