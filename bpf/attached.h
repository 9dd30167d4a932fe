/* What the common programs add for an attached cgroup, where no gate tells of processes and connects. */
#pragma once

#include "bpf/attached_events.h"
#include "bpf/run.h"

#define DNS_PORT 53
#define PROT_EXEC 0x4
/* A cgroup that lies deeper than this below an attached one is not known to lie within it. */
#define CGROUP_NESTING_MAX 32

static __always_inline bool cgroup_lies_within(const struct cgroup *cgroup, __u64 id, int level)
{
	for (int i = 0; i < CGROUP_NESTING_MAX && BPF_CORE_READ(cgroup, level) > level; i++)
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	return BPF_CORE_READ(cgroup, kn, id) == id;
}

/* An accepted socket starts as a copy of its listener, backlog and all. */
static __always_inline bool was_accepted(const struct sock *sock)
{
	return BPF_CORE_READ(sock, sk_max_ack_backlog) != 0;
}

static __always_inline void *reserve_event(struct run_state *run, enum event_kind kind, const __u64 size)
{
	void *ring = bpf_map_lookup_elem(&rings, &run->serial);
	void *event = ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;

	if (!event)
		count_loss(run, kind);
	return event;
}

static __always_inline void emit_ancestry(struct run_state *run, const struct task_struct *task)
{
	struct ancestry_event *event = reserve_event(run, EVENT_ANCESTRY, sizeof(*event));

	if (!event)
		return;
	fill_header_for(&event->header, EVENT_ANCESTRY, task);
	event->count = list_ancestors(event->ancestors, ANCESTRY_MAX, task);
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

static __always_inline bool name_starts_with(const char *name, const char *start, const int length)
{
	char difference = 0;

	for (int i = 0; i < length; i++)
		difference |= name[i] ^ start[i];
	return !difference;
}

/* At its exec a program has no libraries yet, and at its connect the handshake is about to start. The time
 * in between is what lets probes come first. Other names are still found at the connect. */
static __always_inline void note_mapping(struct run_state *run, const struct file *file)
{
	struct event_header header;
	char name[8] = {};

	bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	if (!name_starts_with(name, "libssl", 6) && !name_starts_with(name, "libgnut", 7) &&
	    !name_starts_with(name, "libnspr", 7))
		return;
	fill_header(&header, EVENT_MAPPED);
	emit_event(run, &header, sizeof(header), true);
}
