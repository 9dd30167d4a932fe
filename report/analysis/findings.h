/* Findings: the events that matter, gathered into short stories.
 *
 * A story is what one tool call did, or without the observer one subtree of the agent. Its steps are
 * the refusals and alerts in it, and the traffic around them. An attempt on a credential also draws
 * in what goes out over the network soon after, even from later tool calls: that is what theft looks
 * like, and its halves would each seem small. */
#pragma once

#include "report/record/concern.h"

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

/* For an event of the agent's own process, such as a built-in tool's read: the tool call, in the reply
 * to `model_call`, whose arguments name its file or host. 0 if none does. */
uint32_t infer_tool_call(const struct run *run, uint32_t event, uint32_t model_call);
