/* The file, program and unix-socket rules of an attached cgroup. These hooks run for every task on the
 * machine, so each starts by asking for the cgroup. */
#include <linux/errno.h>
#include <linux/magic.h>

#include "bpf/path_rules.h"
#include "bpf/texts.h"

#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define OPENED_TO_EXECUTE 0x20
#define O_TRUNC 01000
#define PTRACE_MODE_NOAUDIT 0x4
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
/* For the verifier: a name has at most 107 bytes. */
#define SOCKET_NAME_MASK 0x7f

/* Only a task that has been refused something gets one. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct draft);
} refusal_drafts SEC(".maps");

static __always_inline bool applies(struct decision *decision)
{
	return decision_begin(decision) &&
	       bpf_get_current_ancestor_cgroup_id(decision->state->level) == decision->state->cgroup;
}

struct attempt {
	enum refusal_kind kind;
	__u32 detail;
	struct path target, source;
	const void *name;
};

/* `path` is on the stack, and not one of the kernel's. */
static __always_inline void add_path(struct draft *draft, const struct path *path)
{
	if (path->dentry)
		draft_add_path(draft, path);
}

static __noinline void report(const struct decision *decision, const struct attempt *attempt)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct run_state *run = count_refusal(decision);

	if (!run)
		return;
	struct draft *draft =
	        bpf_task_storage_get(&refusal_drafts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!draft) {
		count_loss(run, EVENT_REFUSAL);
		return;
	}
	struct refusal_event *event = (void *)draft->bytes;
	__builtin_memset(event, 0, sizeof(*event));
	fill_header(&event->header, EVENT_REFUSAL);
	event->kind = attempt->kind;
	event->detail = attempt->detail;
	event->is_enforced = decision->mode == MODE_ENFORCE;
	draft->length = sizeof(*event);
	add_path(draft, &attempt->target);
	add_path(draft, &attempt->source);
	draft_add_kernel_text(draft, attempt->name);
	emit_ancestry(run, task);
	draft_emit(run, draft, false);
}

static __always_inline int outcome_of_refusal(const struct decision *decision)
{
	return decision->mode == MODE_ENFORCE ? -EACCES : 0;
}

static __always_inline int refuse(const struct decision *decision, const struct attempt *attempt)
{
	report(decision, attempt);
	return outcome_of_refusal(decision);
}

static __always_inline bool has_rights(const struct path *path, __u32 rights)
{
	return (path_rights(path->mnt, path->dentry, false) & rights) == rights;
}

/* An entry of the folder, or with NULL the path itself. */
static __always_inline struct path path_of(const struct path *folder, struct dentry *entry)
{
	return (struct path){ BPF_CORE_READ(folder, mnt), entry ?: BPF_CORE_READ(folder, dentry) };
}

static __always_inline int require(__u32 rights, enum file_attempt tried, const struct path *folder,
                                   struct dentry *entry)
{
	struct decision decision;

	if (!applies(&decision))
		return 0;
	const struct attempt attempt = { REFUSED_FILE, tried, path_of(folder, entry) };
	return has_rights(&attempt.target, rights) ? 0 : refuse(&decision, &attempt);
}

SEC("lsm/file_open")
int BPF_PROG(on_open, struct file *file)
{
	struct enforcement *state = enforcement_now();
	/* A file that is opened neither to read nor to write still takes ioctls. */
	bool writes = (file->f_mode & (FMODE_READ | FMODE_WRITE)) != FMODE_READ || file->f_flags & O_TRUNC;

	if (state && !state->lsm_runs)
		state->lsm_runs = true;
	/* Before Linux 6.7, overlayfs opens a layer's file under the path that has just been judged. */
	if (file->f_inode != file->f_path.dentry->d_inode)
		return 0;
	return require((writes ? MAY_WRITE : 0) | (file->f_mode & FMODE_READ ? MAY_READ : 0),
	               writes                              ? TRIED_WRITE
	               : file->f_flags & OPENED_TO_EXECUTE ? TRIED_EXEC
	                                                   : TRIED_READ,
	               &file->f_path, NULL);
}

/* This is asked of a program and of a script's interpreter. The ELF loader need only be readable, so it
 * need not be on the list of programs, where it would run any other. */
SEC("lsm/bprm_check_security")
int BPF_PROG(on_program, struct linux_binprm *program)
{
	struct decision decision;

	if (!applies(&decision))
		return 0;
	const struct attempt attempt = { REFUSED_FILE, TRIED_EXEC, path_of(&program->file->f_path, NULL) };
	__u32 rights = path_rights(attempt.target.mnt, attempt.target.dentry, false);
	if (rights & MAY_EXEC)
		return 0;
	/* If it is not even readable, opening it has been reported. */
	return rights & MAY_READ ? refuse(&decision, &attempt) : outcome_of_refusal(&decision);
}

#define ENTRY_HOOK(name, rights, tried)                                                                      \
	SEC("lsm/path_" #name)                                                                               \
	int BPF_PROG(on_##name, struct path *folder, struct dentry *entry)                                   \
	{                                                                                                    \
		return require(rights, tried, folder, entry);                                                \
	}

#define PATH_HOOK(name, rights, tried)                                                                       \
	SEC("lsm/path_" #name)                                                                               \
	int BPF_PROG(on_##name, struct path *path)                                                           \
	{                                                                                                    \
		return require(rights, tried, path, NULL);                                                   \
	}

ENTRY_HOOK(symlink, MAY_WRITE | MAY_MOVE, TRIED_CREATE)
ENTRY_HOOK(mkdir, MAY_MKDIR, TRIED_MKDIR)
ENTRY_HOOK(unlink, MAY_WRITE, TRIED_REMOVE)
ENTRY_HOOK(rmdir, MAY_MKDIR, TRIED_RMDIR)
PATH_HOOK(truncate, MAY_WRITE, TRIED_WRITE)
PATH_HOOK(chmod, MAY_CHANGE_MODE, TRIED_CHMOD)
PATH_HOOK(chown, MAY_CHANGE_MODE, TRIED_CHOWN)

/* open(O_CREAT) asks this before it knows whether the file exists, and heeds the answer only if it does not.
 * In /proc that is the rule, and the link that is there may lead to something writable. */
SEC("lsm/path_mknod")
int BPF_PROG(on_mknod, struct path *folder, struct dentry *entry)
{
	return entry->d_sb->s_magic == PROC_SUPER_MAGIC ? 0 : require(MAY_WRITE, TRIED_CREATE, folder, entry);
}

/* A new name gives a file the rights of its new place, so the old one must have had them. */
static __always_inline int require_both(enum file_attempt tried, const struct path *folder,
                                        struct dentry *from, struct dentry *entry)
{
	struct decision decision;

	if (!applies(&decision))
		return 0;
	const struct attempt attempt = { REFUSED_FILE, tried, path_of(folder, entry), path_of(folder, from) };
	if (has_rights(&attempt.target, MAY_WRITE | MAY_MOVE) &&
	    has_rights(&attempt.source, MAY_WRITE | MAY_MOVE))
		return 0;
	return refuse(&decision, &attempt);
}

SEC("lsm/path_rename")
int BPF_PROG(on_rename, struct path *old_folder, struct dentry *from, struct path *folder,
             struct dentry *entry)
{
	return require_both(TRIED_RENAME, folder, from, entry);
}

SEC("lsm/path_link")
int BPF_PROG(on_link, struct dentry *from, struct path *folder, struct dentry *entry)
{
	return require_both(TRIED_LINK, folder, from, entry);
}

/* The rules go by path, so they hold only while the mounts stay as they are. */
#define MOUNT_HOOK(name)                                                                                     \
	SEC("lsm/" #name)                                                                                    \
	int on_##name(void *context)                                                                         \
	{                                                                                                    \
		struct decision decision;                                                                    \
                                                                                                             \
		return applies(&decision) ? refuse(&decision, &(struct attempt){ REFUSED_MOUNT }) : 0;       \
	}

MOUNT_HOOK(sb_mount)
MOUNT_HOOK(sb_umount)
MOUNT_HOOK(sb_pivotroot)
MOUNT_HOOK(move_mount)

/* The kernel keeps the name with no NUL after it. The attempt gets a copy that has one. */
static __always_inline bool allows_abstract_socket(struct attempt *attempt, const char *name, __u64 length)
{
	struct rights_walk *walk = this_walk();

	if (!walk)
		return false;
	__builtin_memset(&walk->key, 0, sizeof(walk->key));
	walk->key.parent = PARENT_OF_ABSTRACT_SOCKETS;
	attempt->name = walk->key.name;
	long size = bpf_probe_read_kernel_str(walk->key.name, (length & SOCKET_NAME_MASK) + 1, name);
	/* The name may go on past a NUL, and then it is another. */
	return size == (long)length + 1 && bpf_map_lookup_elem(&rule_paths, &walk->key);
}

/* A socket file is known by the path at which its listener bound it, in that process's namespace. */
static __always_inline int judge_unix_peer(const struct sock *peer)
{
	const int before_name = sizeof(unsigned short) + 1;
	const struct unix_sock *local = (void *)peer;
	struct decision decision;

	if (!applies(&decision) || is_inside(&decision, BPF_CORE_READ(peer, sk_cgrp_data.cgroup)))
		return 0;
	const struct unix_address *address = BPF_CORE_READ(local, addr);
	struct attempt attempt = { REFUSED_UNIX_SOCKET, .target = path_of(&local->path, NULL) };
	if (!address)
		return 0;
	if (attempt.target.dentry)
		return path_rights(attempt.target.mnt, attempt.target.dentry, true) & MAY_CONNECT
		               ? 0
		               : refuse(&decision, &attempt);
	attempt.kind = REFUSED_ABSTRACT_SOCKET;
	return allows_abstract_socket(&attempt, (const char *)&address->name + before_name,
	                              BPF_CORE_READ(address, len) - before_name)
	               ? 0
	               : refuse(&decision, &attempt);
}

/* A number, on which the verifier lets a program compute. */
static __always_inline const struct sock *as_address(const struct sock *sock)
{
	const struct sock *address = NULL;

	bpf_probe_read_kernel(&address, sizeof(address), &sock);
	return address;
}

SEC("lsm/unix_stream_connect")
int BPF_PROG(on_unix_connect, struct sock *own, struct sock *peer)
{
	return judge_unix_peer(as_address(peer));
}

SEC("lsm/unix_may_send")
int BPF_PROG(on_unix_send, struct socket *own, struct socket *peer)
{
	return judge_unix_peer(BPF_CORE_READ(peer, sk));
}

/* Packet sockets and their like pass by the cgroup's programs. */
SEC("lsm/socket_create")
int BPF_PROG(on_socket, int family, int type, int protocol, int is_kernels)
{
	struct decision decision;

	if (is_kernels || family == AF_UNIX || family == AF_INET || family == AF_INET6 ||
	    family == AF_NETLINK || !applies(&decision))
		return 0;
	return refuse(&decision, &(struct attempt){ REFUSED_SOCKET });
}

/* A process outside has no rules, and would do anything for one that may trace it. */
SEC("lsm/ptrace_access_check")
int BPF_PROG(on_ptrace, struct task_struct *target, unsigned mode)
{
	struct decision decision;

	if (!applies(&decision) || is_inside(&decision, BPF_CORE_READ(target, cgroups, dfl_cgrp)))
		return 0;
	/* The kernel makes these checks in passing, to blank fields of /proc/PID/stat for one. */
	if (mode & PTRACE_MODE_NOAUDIT)
		return outcome_of_refusal(&decision);
	return refuse(&decision, &(struct attempt){ REFUSED_PTRACE, target->tgid });
}
