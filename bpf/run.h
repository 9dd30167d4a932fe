/* What every program starts and ends with: finding the run, and handing it an event.
 *
 * The loader shares a map among all the objects that declare it under the same name. */
#pragma once

#include "bpf/events.h"
#include "bpf/kernel.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct switches);
} switches SEC(".maps");

/* Not preallocated, so that a program still holding an ended run never sees another in its place. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, RUNS_MAX);
	__type(key, __u64);
	__type(value, struct run_state);
} runs SEC(".maps");

/* By the run's serial number. Each run has a ring of its own, so a noisy one loses only its own events. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, RUN_MAPS_MAX);
	__type(key, __u64);
	__array(
	        values, struct {
		        __uint(type, BPF_MAP_TYPE_RINGBUF);
		        __uint(max_entries, 4096);
	        });
} rings SEC(".maps");

#define PFA_NO_NEW_PRIVS 1

/* The run that covers the current task's cgroup. Runs never nest, so there is at most one. */
static __always_inline struct run_state *run_of_cgroup(void)
{
	const __u32 zero = 0;
	const struct switches *now = bpf_map_lookup_elem(&switches, &zero);
	const struct task_struct *task = bpf_get_current_task_btf();

	if (!now || !(now->takes_any_task || task->atomic_flags & PFA_NO_NEW_PRIVS))
		return NULL;
	__u32 levels = now->levels;
	for (int level = 1; level <= CGROUP_LEVEL_MAX && levels >> level; level++) {
		if (!(levels >> level & 1))
			continue;
		__u64 cgroup = bpf_get_current_ancestor_cgroup_id(level);
		if (!cgroup)
			break;
		struct run_state *run = bpf_map_lookup_elem(&runs, &cgroup);
		if (run)
			return run;
	}
	return NULL;
}

/* A user can move any process of theirs into the cgroup and run `sudo` there, so being in it proves
 * nothing. A task counts only if it has the user's ids, no privilege, and no way to gain any. */
static __always_inline bool run_owns_task(const struct run_state *run)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct cred *cred = task->real_cred;

	if (run->flags & RUN_ANY_TASK)
		return true;
	__u32 foreign = (cred->uid.val ^ run->uid) | (cred->euid.val ^ run->uid) |
	                (cred->suid.val ^ run->uid) | (cred->gid.val ^ run->gid) |
	                (cred->egid.val ^ run->gid) | (cred->sgid.val ^ run->gid);
	if (foreign || !(task->atomic_flags & PFA_NO_NEW_PRIVS))
		return false;
	__u64 capabilities = 1;
	bpf_core_read(&capabilities, sizeof(capabilities), &cred->cap_permitted);
	return !capabilities || cred->user_ns->level > 0;
}

/* The first call of every program. NULL means that the task is none of our business. */
static __always_inline struct run_state *current_run(void)
{
	struct run_state *run = run_of_cgroup();

	return run && run_owns_task(run) ? run : NULL;
}

static __always_inline void identify(struct process_identity *identity, const struct task_struct *task)
{
	const struct task_struct *leader = task->group_leader;

	identity->start_ns = leader->start_boottime;
	identity->pid = leader->tgid;
	identity->unused = 0;
	__builtin_memcpy(identity->comm, leader->comm, COMM_SIZE);
}

/* Parent first. Returns how many there are. */
static __always_inline __u32 list_ancestors(struct process_identity *ancestors, const __u32 room,
                                            const struct task_struct *task)
{
	__u32 count = 0;

	for (; count < room && task->tgid > 1; count++) {
		task = task->real_parent;
		identify(&ancestors[count], task);
	}
	return count;
}

static __always_inline void fill_header_for(struct event_header *header, enum event_kind kind,
                                            const struct task_struct *task)
{
	header->kind = kind;
	header->tid = task->pid;
	header->time_ns = bpf_ktime_get_ns();
	identify(&header->process, task);
	header->cgroup = task->cgroups->dfl_cgrp->kn->id;
}

static __always_inline void fill_header(struct event_header *header, enum event_kind kind)
{
	fill_header_for(header, kind, bpf_get_current_task_btf());
}

static __always_inline void count_loss(struct run_state *run, __u64 kind)
{
	barrier_var(kind);
	if (kind < EVENT_KINDS)
		__sync_fetch_and_add(&run->lost[kind], 1);
}

/* The worker looks at the ring ten times a second anyway. Waking it for each event would cost the
 * agent a context switch, so that is kept for when there is much to read. */
#define WAKE_AT_BYTES (128 << 10)

static __always_inline __u64 wake_flag(__u64 waiting, __u64 size)
{
	bool passes_a_mark = waiting / WAKE_AT_BYTES != (waiting + size + BPF_RINGBUF_HDR_SZ) / WAKE_AT_BYTES;

	return passes_a_mark ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* `event` starts with a struct event_header. With `urgent`, the worker is woken at once. */
static __always_inline bool emit_event(struct run_state *run, void *event, __u64 size, bool urgent)
{
	void *ring = bpf_map_lookup_elem(&rings, &run->serial);

	if (ring) {
		__u64 wake = urgent ? BPF_RB_FORCE_WAKEUP
		                    : wake_flag(bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA), size);

		if (!bpf_ringbuf_output(ring, event, size, wake))
			return true;
	}
	count_loss(run, ((const struct event_header *)event)->kind);
	return false;
}

struct chunk_job {
	struct run_state *run;
	struct chunk_event *chunk;
	const char *bytes;
	__u64 length;
};

static __always_inline bool emit_chunk_sized(void *ring, const struct chunk_job *job, __u64 start,
                                             __u64 length, const __u64 room, __u64 waiting)
{
	struct chunk_event *chunk = bpf_ringbuf_reserve(ring, sizeof(*chunk) + room, 0);

	if (!chunk)
		return false;
	*chunk = *job->chunk;
	chunk->offset += start;
	chunk->length = length;
	barrier_var(length);
	if (length > room || bpf_probe_read_user(chunk + 1, length, job->bytes + start)) {
		bpf_ringbuf_discard(chunk, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_ringbuf_submit(chunk, wake_flag(waiting, sizeof(*chunk) + room));
	return true;
}

/* The bytes go straight into the ring: a per-CPU buffer would cost a copy, and is not safe in a uprobe,
 * which can be preempted. A reservation's size must be a constant, hence the classes. */
static __always_inline bool emit_chunk(const struct chunk_job *job, __u64 start, __u64 length)
{
	void *ring = bpf_map_lookup_elem(&rings, &job->run->serial);

	if (!ring)
		return false;
	/* The last eighth of the ring is kept for other events, so that a download hides no process. */
	__u64 waiting = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
	if (waiting + CHUNK_DATA_MAX > job->run->ring_size - job->run->ring_size / 8)
		return false;
	if (length <= 256)
		return emit_chunk_sized(ring, job, start, length, 256, waiting);
	if (length <= 1024)
		return emit_chunk_sized(ring, job, start, length, 1024, waiting);
	if (length <= 4096)
		return emit_chunk_sized(ring, job, start, length, 4096, waiting);
	if (length <= 16384)
		return emit_chunk_sized(ring, job, start, length, 16384, waiting);
	return emit_chunk_sized(ring, job, start, length, CHUNK_DATA_MAX, waiting);
}

/* It changes nothing on the stack, or the verifier would have to follow it turn by turn. */
static __attribute__((unused)) long emit_next_chunk(__u64 index, const struct chunk_job *job)
{
	__u64 start = index * CHUNK_DATA_MAX;
	__u64 left = job->length - start;

	if (!emit_chunk(job, start, left < CHUNK_DATA_MAX ? left : CHUNK_DATA_MAX))
		count_loss(job->run, job->chunk->header.kind);
	return 0;
}

/* Emits `length` bytes of the current process's memory, however many, as chunks. The caller fills all of
 * `chunk` but its `length`. Its `offset` advances past the bytes, whether they arrived or not. */
static __always_inline void emit_user_bytes(struct run_state *run, struct chunk_event *chunk,
                                            const void *bytes, __u32 length)
{
	struct chunk_job job = { .run = run, .chunk = chunk, .bytes = bytes, .length = length };

	bpf_loop(((__u64)length + CHUNK_DATA_MAX - 1) / CHUNK_DATA_MAX, emit_next_chunk, &job, 0);
	chunk->offset += length;
}
