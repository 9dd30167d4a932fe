/* `exec` and `exit` events, and the lineage that links a process to a tool call. */
#pragma once

#include "common/table.h"
#include "observer/worker/output.h"

struct processes {
	struct output *output;
	struct linker *linker;
	/* Lineage ends before this process. */
	uint32_t supervisor;
	/* Those that are in the record and have not ended. */
	struct table live;
};

/* For a process that appears in some other event, so that its end is recorded too. */
void processes_note(struct processes *processes, const struct process_identity *process);
void processes_add_arguments(struct processes *processes, const struct chunk_event *chunk);
void processes_exec(struct processes *processes, const struct exec_event *exec, struct cursor texts);
void processes_exit(struct processes *processes, const struct exit_event *exit);
void processes_free(struct processes *processes);
