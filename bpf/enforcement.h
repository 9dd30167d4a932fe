/* What the programs that enforce a policy on an attached cgroup share. They are pinned, so they go on when
 * the observer is gone; then there is no run, and refusals are only counted. */
#pragma once

#include "bpf/attached.h"
#include "bpf/rules.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct enforcement);
} enforcement SEC(".maps");

static __always_inline struct enforcement *enforcement_now(void)
{
	return bpf_map_lookup_elem(&enforcement, &(__u32){ 0 });
}

/* The mode is read once for each decision, so that an event never says other than what was done. */
struct decision {
	struct enforcement *state;
	__u32 mode;
};

static __always_inline bool decision_begin(struct decision *decision)
{
	decision->state = enforcement_now();
	if (!decision->state)
		return false;
	decision->mode = *(volatile __u32 *)&decision->state->mode;
	return decision->mode != MODE_OFF;
}

static __always_inline bool is_inside(const struct decision *decision, const struct cgroup *cgroup)
{
	return cgroup_lies_within(cgroup, decision->state->cgroup, decision->state->level);
}

/* Counts a refusal, and returns the run to tell of it. */
static __always_inline struct run_state *count_refusal(const struct decision *decision)
{
	if (decision->mode == MODE_ENFORCE)
		__sync_fetch_and_add(&decision->state->refusals, 1);
	return bpf_map_lookup_elem(&runs, &decision->state->cgroup);
}
