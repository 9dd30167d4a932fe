/* What Landlock refuses. Newer kernels have tracepoints for that. On the others, the results of
 * Landlock's hook functions tell the same. The loader takes one set, and of it what the kernel has. */
#include <linux/landlock.h>

#include "bpf/call.h"

#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_IOCTL_DEV (1ULL << 15)
#define ACCESS_REMOVE (LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE)
/* From MAKE_CHAR to MAKE_SYM. */
#define ACCESS_MAKE (0x7fULL << 6)
#define ACCESS_BIND_TCP 1
#define ACCESS_CONNECT_TCP 2

#define REQUEST_CHANGE_TOPOLOGY 2
#define PTRACE_MODE_NOAUDIT 0x4
#define OPENED_TO_EXECUTE 0x20

/* Each program takes the next draft. */
#define OWN_DRAFT (DRAFT_DENIAL + __COUNTER__)

struct landlock_blockers {
	__u32 access;
	enum landlock_request_type {
		LANDLOCK_REQUEST_PTRACE = 1
	} type;
} __attribute__((preserve_access_index));

struct denial {
	struct run_state *run;
	struct draft *draft;
	struct denial_event *event;
};

static __always_inline bool begin_denial(struct denial *denial, __u32 owner, enum denial_kind kind)
{
	denial->run = current_run();
	if (!denial->run)
		return false;
	denial->draft = draft_begin(owner, EVENT_DENIAL, sizeof(struct denial_event));
	if (!denial->draft)
		return false;
	denial->event = (void *)denial->draft->bytes;
	__builtin_memset(&denial->event->kind, 0, sizeof(struct denial_event) - sizeof(struct event_header));
	denial->event->kind = kind;
	return true;
}

static __always_inline int emit_denial(const struct denial *denial)
{
	draft_emit(denial->run, denial->draft, false);
	return 0;
}

static __always_inline int emit_address(const struct denial *denial, const void *address, __u64 length)
{
	struct socket_address *copy = &denial->event->address;

	barrier_var(length);
	if (length <= sizeof(copy->bytes) && !bpf_probe_read_kernel(copy->bytes, length, address))
		copy->length = length;
	return emit_denial(denial);
}

static __always_inline int emit_network(const struct denial *denial, __u64 rights, const void *address,
                                        __u32 length)
{
	denial->event->rights = rights;
	return emit_address(denial, address, length < 28 ? length : 28);
}

static __always_inline int emit_abstract_socket(const struct denial *denial, const struct sock *peer)
{
	const struct unix_address *address = BPF_CORE_READ((struct unix_sock *)peer, addr);

	return emit_address(denial, &address->name, (__u32)BPF_CORE_READ(address, len));
}

static __always_inline int emit_process(const struct denial *denial, const struct task_struct *target,
                                        int signal)
{
	denial->event->target_pid = BPF_CORE_READ(target, tgid);
	denial->event->signal = signal;
	return emit_denial(denial);
}

/* For rights over an entry, the tracepoint names only the folder. The call's arguments have the rest. */
static __always_inline void add_entry_name(struct draft *draft, __u64 rights)
{
	struct call call;

	if (rights & (ACCESS_REMOVE | ACCESS_MAKE | ACCESS_REFER) &&
	    call_read(&call, (void *)bpf_task_pt_regs(bpf_get_current_task_btf()))) {
		const struct path_call *kind = path_call_of(call.number);

		if (kind) {
			__u8 name = kind->source.name && !(rights & ACCESS_MAKE) ? kind->source.name
			                                                         : kind->target.name;

			draft_add_user_text(draft, (void *)call_argument(&call, name));
			return;
		}
	}
	draft_add_empty(draft);
}

SEC("?tp_btf/landlock_deny_access_fs")
int BPF_PROG(on_file_denial, void *domain, bool same_exec, bool logged, struct landlock_blockers *blockers,
             struct path *path)
{
	struct denial denial;

	if (!begin_denial(&denial, OWN_DRAFT, DENIAL_FILE))
		return 0;
	if (blockers->type == REQUEST_CHANGE_TOPOLOGY)
		denial.event->kind = DENIAL_MOUNT;
	denial.event->rights = BPF_CORE_READ_BITFIELD_PROBED(blockers, access);
	draft_add_path(denial.draft, path);
	add_entry_name(denial.draft, denial.event->rights);
	return emit_denial(&denial);
}

SEC("?tp_btf/landlock_deny_access_net")
int BPF_PROG(on_network_denial, void *domain, bool same_exec, bool logged, struct landlock_blockers *blockers,
             struct sock *sock, __u16 family, void *address, int length)
{
	struct denial denial;

	if (!begin_denial(&denial, OWN_DRAFT, DENIAL_NETWORK))
		return 0;
	return emit_network(&denial, BPF_CORE_READ_BITFIELD_PROBED(blockers, access), address, length);
}

SEC("?tp_btf/landlock_deny_scope_signal")
int BPF_PROG(on_signal_denial, void *domain, bool same_exec, bool logged, __u64 other_domain,
             struct task_struct *target, int signal)
{
	struct denial denial;

	return begin_denial(&denial, OWN_DRAFT, DENIAL_SIGNAL) ? emit_process(&denial, target, signal) : 0;
}

SEC("?tp_btf/landlock_deny_ptrace")
int BPF_PROG(on_ptrace_denial, void *domain, bool same_exec, bool logged, __u64 other_domain,
             struct task_struct *target)
{
	struct denial denial;

	return begin_denial(&denial, OWN_DRAFT, DENIAL_PTRACE) ? emit_process(&denial, target, 0) : 0;
}

SEC("?tp_btf/landlock_deny_scope_abstract_unix_socket")
int BPF_PROG(on_socket_denial, void *domain, bool same_exec, bool logged, __u64 other_domain,
             struct sock *peer)
{
	struct denial denial;

	return begin_denial(&denial, OWN_DRAFT, DENIAL_ABSTRACT_SOCKET) ? emit_abstract_socket(&denial, peer)
	                                                                : 0;
}

/* The rest is for kernels without the tracepoints. A hook does not say which of the rights that were
 * asked for were missing, so these report them all. */

static __always_inline int hook_result(void *context)
{
	__u64 result = 0;

	bpf_get_func_ret(context, &result);
	return (int)result;
}

/* Landlock refuses with EPERM, EACCES or EXDEV. Its other errors are about bad arguments. */
static __always_inline bool begin_if_refused(struct denial *denial, void *context, __u32 owner,
                                             enum denial_kind kind)
{
	if (!run_of_cgroup())
		return false;
	int result = hook_result(context);
	return (result == -EPERM || result == -EACCES || result == -EXDEV) &&
	       begin_denial(denial, owner, kind);
}

static __always_inline int emit_file(const struct denial *denial, __u64 rights, const struct path *path,
                                     const struct dentry *entry)
{
	denial->event->rights = rights;
	draft_add_path(denial->draft, path);
	draft_add_kernel_text(denial->draft, entry ? BPF_CORE_READ(entry, d_name.name) : NULL);
	return emit_denial(denial);
}

static __always_inline __u64 rights_to_open(const struct file *file)
{
	__u32 mode = BPF_CORE_READ(file, f_mode);

	if (file_type(file) == S_IFDIR)
		return LANDLOCK_ACCESS_FS_READ_DIR;
	return (mode & FMODE_READ ? LANDLOCK_ACCESS_FS_READ_FILE : 0) |
	       (mode & FMODE_WRITE ? LANDLOCK_ACCESS_FS_WRITE_FILE : 0) |
	       (BPF_CORE_READ(file, f_flags) & OPENED_TO_EXECUTE ? LANDLOCK_ACCESS_FS_EXECUTE : 0);
}

static __always_inline __u64 right_to_make(__u32 mode)
{
	static const __u32 by_type[16] = {
		[0] = LANDLOCK_ACCESS_FS_MAKE_REG,   [1] = LANDLOCK_ACCESS_FS_MAKE_FIFO,
		[2] = LANDLOCK_ACCESS_FS_MAKE_CHAR,  [4] = LANDLOCK_ACCESS_FS_MAKE_DIR,
		[6] = LANDLOCK_ACCESS_FS_MAKE_BLOCK, [8] = LANDLOCK_ACCESS_FS_MAKE_REG,
		[10] = LANDLOCK_ACCESS_FS_MAKE_SYM,  [12] = LANDLOCK_ACCESS_FS_MAKE_SOCK,
	};

	return by_type[mode >> 12 & 15];
}

#define FILE_HOOK(name, rights, path, entry, ...)                                                            \
	SEC("?fexit/hook_" #name)                                                                            \
	int BPF_PROG(after_##name, __VA_ARGS__)                                                              \
	{                                                                                                    \
		struct denial denial;                                                                        \
                                                                                                             \
		if (!begin_if_refused(&denial, ctx, OWN_DRAFT, DENIAL_FILE))                                 \
			return 0;                                                                            \
		return emit_file(&denial, rights, path, entry);                                              \
	}

#define RIGHTS_TO_MOVE(from)                                                                                 \
	(hook_result(ctx) == -EXDEV ? ACCESS_REFER : right_to_make(BPF_CORE_READ(from, d_inode, i_mode)))

FILE_HOOK(file_open, rights_to_open(file), &file->f_path, NULL, struct file *file)
FILE_HOOK(file_truncate, ACCESS_TRUNCATE, &file->f_path, NULL, struct file *file)
FILE_HOOK(file_ioctl, ACCESS_IOCTL_DEV, &file->f_path, NULL, struct file *file)
FILE_HOOK(path_truncate, ACCESS_TRUNCATE, path, NULL, struct path *path)
FILE_HOOK(path_mknod, right_to_make(mode), folder, entry, struct path *folder, struct dentry *entry,
          __u16 mode)
FILE_HOOK(path_mkdir, LANDLOCK_ACCESS_FS_MAKE_DIR, folder, entry, struct path *folder, struct dentry *entry)
FILE_HOOK(path_symlink, LANDLOCK_ACCESS_FS_MAKE_SYM, folder, entry, struct path *folder, struct dentry *entry)
FILE_HOOK(path_unlink, LANDLOCK_ACCESS_FS_REMOVE_FILE, folder, entry, struct path *folder,
          struct dentry *entry)
FILE_HOOK(path_rmdir, LANDLOCK_ACCESS_FS_REMOVE_DIR, folder, entry, struct path *folder, struct dentry *entry)
FILE_HOOK(path_link, RIGHTS_TO_MOVE(from), folder, entry, struct dentry *from, struct path *folder,
          struct dentry *entry)

/* The hook does not say which end was refused, so the event has both. */
SEC("?fexit/hook_path_rename")
int BPF_PROG(after_rename, struct path *old_folder, struct dentry *from, struct path *folder,
             struct dentry *entry)
{
	struct denial denial;

	if (!begin_if_refused(&denial, ctx, OWN_DRAFT, DENIAL_RENAME))
		return 0;
	draft_add_path(denial.draft, old_folder);
	draft_add_kernel_text(denial.draft, BPF_CORE_READ(from, d_name.name));
	return emit_file(&denial, RIGHTS_TO_MOVE(from), folder, entry);
}

#define OTHER_HOOK(name, kind, emit, ...)                                                                    \
	SEC("?fexit/hook_" #name)                                                                            \
	int BPF_PROG(after_##name, __VA_ARGS__)                                                              \
	{                                                                                                    \
		struct denial denial;                                                                        \
                                                                                                             \
		return begin_if_refused(&denial, ctx, OWN_DRAFT, kind) ? (emit) : 0;                         \
	}

OTHER_HOOK(socket_bind, DENIAL_NETWORK, emit_network(&denial, ACCESS_BIND_TCP, address, length), void *socket,
           void *address, int length)
OTHER_HOOK(socket_connect, DENIAL_NETWORK, emit_network(&denial, ACCESS_CONNECT_TCP, address, length),
           void *socket, void *address, int length)
OTHER_HOOK(task_kill, DENIAL_SIGNAL, emit_process(&denial, target, signal), struct task_struct *target,
           void *details, int signal)
/* The kernel makes these checks in passing, to blank fields of /proc/PID/stat for one. */
OTHER_HOOK(ptrace_access_check, DENIAL_PTRACE,
           mode &PTRACE_MODE_NOAUDIT ? 0 : emit_process(&denial, target, 0), struct task_struct *target,
           unsigned mode)
OTHER_HOOK(unix_stream_connect, DENIAL_ABSTRACT_SOCKET, emit_abstract_socket(&denial, peer), void *sock,
           struct sock *peer)
OTHER_HOOK(unix_may_send, DENIAL_ABSTRACT_SOCKET, emit_abstract_socket(&denial, BPF_CORE_READ(peer, sk)),
           void *socket, struct socket *peer)
OTHER_HOOK(sb_mount, DENIAL_MOUNT, emit_file(&denial, 0, path, NULL), void *device, struct path *path)
