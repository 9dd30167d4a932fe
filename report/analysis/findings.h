/* Findings: the events that matter, gathered into short stories.
 *
 * A story is what one tool call did, or without the observer one subtree of the agent. Its steps are
 * the refusals and alerts in it, and the traffic around them. An attempt on a credential also draws
 * in what goes out over the network soon after, even from later tool calls: that is what theft looks
 * like, and its halves would each seem small. A leak does the same, and also draws in the hosts that
 * were refused just before it, since those may be where the secret was first meant to go. */
#pragma once

#include "report/record/run.h"

enum seen_kind {
	SEEN_NOWHERE,
	SEEN_IN_RESULT,
	SEEN_IN_PROMPT,
	/* What the agent adds to a prompt, such as CLAUDE.md or AGENTS.md. */
	SEEN_IN_NOTES,
};

/* Where a step's host, path or command first entered the conversation. It shows an order, not a cause. */
struct first_seen {
	enum seen_kind kind;
	/* Whose result it was, if the record has that call. */
	uint32_t tool_call;
	/* How much of the start of step_subject() was not seen there. */
	uint32_t skipped;
	bool is_of_command;
};

/* One process's attempts at one thing. */
struct step {
	uint64_t count;
	uint64_t sent;
	uint32_t event;
	uint32_t finding;
	uint32_t tool_call;
	/* The first HTTP request on its connections. */
	uint32_t request;
	/* Named in the tool call's arguments, with no process to prove the link. */
	bool is_inferred;
	struct first_seen origin;
};

struct finding {
	enum severity severity;
	/* That of its worst step. */
	enum concern concern;
	/* Its steps are adjacent, and in order of time. */
	uint32_t first_step;
	uint32_t step_count;
	/* The step that gives the title. */
	uint32_t worst_step;
	/* For an attempt on a credential: the step that then went outward. */
	uint32_t outward_step;
};

struct findings {
	/* Worst first. */
	struct finding *items;
	struct step *steps;
	uint32_t count;
	uint32_t step_count;
	/* Events past the limit of steps for their severity. */
	uint64_t left_out;
};

/* With `unfold`, routine refusals make findings too. */
void findings_gather(struct findings *findings, const struct run *run, bool unfold);
void findings_free(struct findings *findings);

/* For an event whose process has no tool call: the one, in the reply `model_call`, whose arguments name its
 * file or host, as those of a built-in tool do. 0 if none does. */
uint32_t infer_tool_call(const struct run *run, uint32_t event, uint32_t model_call);
/* The host or path that a conversation may have named: for a secret that went to the model, its file. */
const char *step_subject(const struct event *event, const struct value *fields);
