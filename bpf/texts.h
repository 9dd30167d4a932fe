/* Building an event that is followed by paths and names. */
#pragma once

#include "bpf/run.h"

/* Room for four texts, and for the last write to start at any offset that the mask lets through. */
#define DRAFT_MASK 0x3fff
#define DRAFT_SIZE (DRAFT_MASK + 1 + PATH_SIZE + NAME_SIZE)

struct draft {
	/* Kept here and not in a register, so that the verifier need not follow each value of it. */
	__u32 length;
	__u32 unused;
	char bytes[DRAFT_SIZE];
};

/* One each: the kernel never runs a tracing program twice at once on a CPU, but two may interleave. */
enum draft_owner {
	DRAFT_EXEC,
	DRAFT_SYSCALL,
	DRAFT_DESTROY,
	DRAFT_SWEEP,
	DRAFT_CENSUS,
	DRAFT_NEW_CGROUP,
	DRAFT_DENIAL,
	DRAFT_OWNERS = DRAFT_DENIAL + 24,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DRAFT_OWNERS);
	__type(key, __u32);
	__type(value, struct draft);
} drafts SEC(".maps");

/* Returns a draft whose bytes start with a header, and whose texts will start at `fixed_size`. */
static __always_inline struct draft *draft_begin(__u32 owner, enum event_kind kind, __u32 fixed_size)
{
	struct draft *draft = bpf_map_lookup_elem(&drafts, &owner);

	if (!draft)
		return NULL;
	fill_header((struct event_header *)draft->bytes, kind);
	draft->length = fixed_size;
	return draft;
}

static __always_inline char *draft_end(struct draft *draft)
{
	return draft->bytes + (*(volatile __u32 *)&draft->length & DRAFT_MASK);
}

static __always_inline void draft_add_empty(struct draft *draft)
{
	*draft_end(draft) = '\0';
	draft->length++;
}

static __always_inline void draft_keep_text(struct draft *draft, long size)
{
	if (size > 0)
		draft->length += size;
	else
		draft_add_empty(draft);
}

static __always_inline void draft_add_kernel_text(struct draft *draft, const void *text)
{
	draft_keep_text(draft, bpf_probe_read_kernel_str(draft_end(draft), PATH_SIZE, text));
}

static __always_inline void draft_add_user_text(struct draft *draft, const void *text)
{
	draft_keep_text(draft, bpf_probe_read_user_str(draft_end(draft), PATH_SIZE, text));
}

struct path_walk {
	struct draft *draft;
	struct dentry *dentry;
	struct mount *mount;
	__u32 limit;
};

/* Returns 1 at the end of the walk. */
static __attribute__((unused)) long add_path_component(__u64 index, struct path_walk *walk)
{
	struct dentry *dentry = walk->dentry;
	struct mount *mount = walk->mount;
	struct draft *draft = walk->draft;
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		if (walk->mount != mount)
			return 0;
	} else {
		if (draft->length >= walk->limit)
			return 1;
		long size = bpf_probe_read_kernel_str(draft_end(draft), NAME_SIZE,
		                                      BPF_CORE_READ(dentry, d_name.name));
		if (size <= 0)
			return 1;
		draft->length += size - 1;
		*draft_end(draft) = '/';
		draft->length++;
		walk->dentry = parent;
		if (parent != dentry)
			return 0;
	}
	*draft_end(draft) = '/';
	draft->length++;
	return 1;
}

/* bpf_d_path() is refused in tracepoints, so this walks up the tree, as far as the namespace's root. */
static __always_inline void draft_add_path(struct draft *draft, const struct path *path)
{
	struct path_walk walk = {
		.draft = draft,
		.dentry = BPF_CORE_READ(path, dentry),
		.mount = (void *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt),
		.limit = draft->length + PATH_SIZE - 2 * NAME_SIZE,
	};

	bpf_loop(PATH_DEPTH_MAX, add_path_component, &walk, 0);
	draft_add_empty(draft);
}

static __always_inline void draft_emit(struct run_state *run, struct draft *draft, bool urgent)
{
	emit_event(run, draft->bytes, *(volatile __u32 *)&draft->length & DRAFT_MASK, urgent);
}
