/* What a run adds up to. Every format is made from this. */
#pragma once

#include "report/analysis/findings.h"

#define HOST_ACTORS_MAX 4

struct host_summary {
	/* In run->hosts. */
	uint32_t host;
	/* In run->commands; the unused ones are 0. */
	uint32_t actors[HOST_ACTORS_MAX];
	bool has_more_actors;
	/* An event that gives this name only as one of several that fit; or 0. */
	uint32_t guess;
	/* Let in by `agentjail allow`, since it was last refused. */
	bool was_reached;
	bool was_widened;
	enum severity severity;
	/* The first of its events that is as grave as any. */
	uint32_t gravest_event;
	uint64_t connections;
	uint64_t refused;
	uint64_t would_refuse;
	uint64_t requests;
	uint64_t errors;
	uint64_t sent;
	uint64_t received;
	/* To the first byte of a response; 0 if none was timed. */
	uint32_t median_latency_us;
	uint32_t slow_latency_us;
};

enum sight {
	SIGHT_HOSTS,
	SIGHT_FILES,
	SIGHT_TRAFFIC,
	SIGHT_COUNT,
};

extern const char *const sight_names[SIGHT_COUNT];

struct summary {
	const struct run *run;
	struct findings findings;
	/* From 0, with the most troubling and then the busiest first. */
	struct host_summary *hosts;
	uint32_t host_count;
	uint32_t hosts_reached;
	/* Routine ones count only if they were unfolded. */
	uint64_t refused;
	uint64_t would_refuse;
	uint64_t folded;
	uint64_t by_concern[CONCERN_COUNT];
	uint64_t alerts;
	uint64_t sent;
	uint64_t received;
	struct sum models;
	/* Lines, one for each way in which the record is not whole. */
	struct strings gaps;
	/* How many of them, at the front, are about the file itself. */
	size_t damage_count;
	/* Lines on what this kind of run cannot see. */
	struct strings blind_spots;
	bool watched[SIGHT_COUNT];
	/* The broker read the requests to its own hosts, and nothing read the rest. */
	bool is_only_brokered;
	/* Lines that the launcher printed as warnings at the start. */
	struct strings warnings;
	/* Lines of a profile, as plain text. */
	struct strings snippet;
	/* The targets of steps that belong to a leak or a theft, for which no rule is offered. */
	struct table suspects;
};

/* `run` has been linked, and outlives the summary. */
void summary_make(struct summary *summary, const struct run *run, bool unfold);
void summary_free(struct summary *summary);

/* The parts, in files of their own. */
void summarize_coverage(struct summary *summary);
void summarize_snippet(struct summary *summary);
/* Adds a line for each way in which the run differs from its seal. */
void seal_list_faults(const struct run *run, struct strings *gaps);
/* "whole", "changed" or "not sealed". */
const char *seal_state_name(const struct run *run);
