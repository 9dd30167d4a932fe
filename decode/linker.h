/* Ties a model's shell tool call to the process that ran it, by command text and lineage. */
#pragma once

#include "common/json.h"

struct process_key {
	int32_t pid;
	/* As `pid_start` in the record. */
	uint64_t start;
};

struct linker_exec {
	/* The process itself, then its parent and so on up to the run's command, with those that never
	 * exec'd. A shorter list makes links `inferred` that could have been `exact`. */
	const struct process_key *lineage;
	size_t lineage_length;
	/* Before redaction, and ending with NULL. */
	char *const *argv;
	/* Whether argv was cut at a limit. */
	bool truncated;
	int64_t time_us;
};

/* One command that a model asked for. The strings are copied. */
struct linker_call {
	const char *id;
	const char *command;
	/* The process that received the answer. */
	struct process_key caller;
	/* The same for the calls of one answer, and higher for a later one. */
	uint64_t turn;
	int64_t time_us;
};

struct linker;

struct linker *linker_new(void);
void linker_free(struct linker *linker);

void linker_add_call(struct linker *linker, const struct linker_call *call);
/* Call it for every exec, in order with the decoder's input. If the exec starts a tool call's subtree,
 * adds `tool_call` and `link` to its event and returns true. */
bool linker_explain(struct linker *linker, const struct linker_exec *exec, struct json_writer *event);
