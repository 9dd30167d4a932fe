/* Looking up a path's rights. The kernel has paths leaf first and the table has them root first, so the
 * walk goes up, keeping the last names that it passed, and then down the table.
 *
 * It goes up to the root of the mount namespace and not of the process, so chroot() renames nothing. */
#pragma once

#include "bpf/enforcement.h"

#define PATH_STEPS_MAX 65536
#define MNT_NS_INTERNAL ((void *)-22L)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, RULE_ENTRIES_MAX);
	__type(key, struct path_key);
	__type(value, struct path_entry);
} rule_paths SEC(".maps");

struct rights_walk {
	struct dentry *dentry;
	struct mount *mount;
	const unsigned char *names[RULE_DEPTH_MAX];
	__u32 depth;
	__u32 reached_root;
	__u32 rights;
	struct path_entry entry;
	struct path_key key;
};

/* By task and not by CPU: these programs can be preempted. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct rights_walk);
} rights_walks SEC(".maps");

static long step_up(__u64 index, struct rights_walk **context)
{
	struct rights_walk *walk = *context;
	struct dentry *dentry = walk->dentry;
	struct mount *mount = walk->mount;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		walk->reached_root = walk->mount == mount;
		return walk->mount == mount;
	}
	walk->names[walk->depth++ & (RULE_DEPTH_MAX - 1)] = BPF_CORE_READ(dentry, d_name.name);
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	return walk->dentry == dentry;
}

/* `name` is in kernel memory, or NULL for the empty one. */
static __always_inline const struct path_entry *find_entry(struct rights_walk *walk, __u32 parent,
                                                           const void *name)
{
	__builtin_memset(&walk->key, 0, sizeof(walk->key));
	walk->key.parent = parent;
	if (name)
		bpf_probe_read_kernel_str(walk->key.name, sizeof(walk->key.name), name);
	return bpf_map_lookup_elem(&rule_paths, &walk->key);
}

static long step_down(__u64 index, struct rights_walk **context)
{
	struct rights_walk *walk = *context;
	const struct path_entry *entry = find_entry(
	        walk, walk->entry.id, walk->names[(walk->depth - 1 - index) & (RULE_DEPTH_MAX - 1)]);

	if (!entry) {
		walk->rights = walk->entry.rights_beneath;
		return 1;
	}
	walk->entry = *entry;
	walk->rights = entry->rights;
	return 0;
}

static __always_inline struct rights_walk *this_walk(void)
{
	return bpf_task_storage_get(&rights_walks, bpf_get_current_task_btf(), NULL,
	                            BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline bool is_named_as_lock(struct rights_walk *walk, const struct dentry *dentry)
{
	const char *name = (const char *)BPF_CORE_READ(dentry, d_name.name);
	long size = bpf_probe_read_kernel_str(walk->key.name, sizeof(walk->key.name), name);
	const long ending_size = sizeof(".lock");

	return size >= ending_size &&
	       !bpf_probe_read_kernel(walk->key.name, ending_size, name + size - ending_size) &&
	       name_starts_with(walk->key.name, ".lock", ending_size);
}

/* What cannot be named from the task's own namespace has no rights, unless `any_namespace`: a detached
 * mount, or one reached through /proc/PID/root, could put any file under any name. */
static __noinline __u32 path_rights(struct vfsmount *place, struct dentry *dentry, bool any_namespace)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct mount *mount = (void *)place - bpf_core_field_offset(struct mount, mnt);
	struct rights_walk *walk = this_walk();

	if (!walk)
		return 0;
	/* Overlayfs opens its layers' files through such mounts too, once its own have been judged. */
	bool is_nameless = BPF_CORE_READ(mount, mnt_ns) == MNT_NS_INTERNAL;
	const struct path_entry *top =
	        find_entry(walk, is_nameless ? PARENT_OF_NAMELESS : PARENT_OF_ROOT, NULL);
	if (!top || is_nameless)
		return top ? top->rights : 0;
	walk->entry = *top;
	walk->rights = top->rights;
	walk->dentry = dentry;
	walk->mount = mount;
	walk->depth = walk->reached_root = 0;
	bpf_loop(PATH_STEPS_MAX, step_up, &walk, 0);
	if (!walk->reached_root ||
	    (!any_namespace && walk->mount != BPF_CORE_READ(task, nsproxy, mnt_ns, root)))
		return 0;
	bpf_loop(walk->depth, step_down, &walk, 0);
	if (walk->rights & MAY_LOCK && is_named_as_lock(walk, dentry))
		walk->rights |= MAY_MKDIR;
	return walk->rights;
}
