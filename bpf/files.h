/* Changes to files, seen as their system calls succeed, and the failures that a mount may have caused. */
#pragma once

#include "bpf/call.h"

#define FMODE_CREATED 0x100000
#define O_UNNAMED 020000000
#define O_ONLY_PATH 010000000
/* O_WRONLY | O_CREAT | O_TRUNC */
#define FLAGS_OF_CREAT 01101
#define AT_REMOVEDIR 0x200

static __always_inline struct draft *begin_file_event(enum file_operation operation)
{
	struct draft *draft = draft_begin(DRAFT_SYSCALL, EVENT_FILE, sizeof(struct file_event));

	if (draft)
		((struct file_event *)draft->bytes)->operation = operation;
	return draft;
}

/* The kernel's own path for the file, with symlinks resolved. */
static __always_inline void note_open(struct run_state *run, __u32 fd)
{
	struct file *file = file_of_fd(fd);
	__u32 mode = BPF_CORE_READ(file, f_mode);

	if (!(mode & (FMODE_WRITE | FMODE_CREATED)) || file_type(file) != S_IFREG ||
	    BPF_CORE_READ(file, f_flags) & O_UNNAMED)
		return;
	struct draft *draft = begin_file_event(mode & FMODE_CREATED ? FILE_CREATE : FILE_WRITE);
	if (!draft)
		return;
	draft_add_path(draft, &file->f_path);
	draft_add_empty(draft);
	draft_emit(run, draft, false);
}

/* These calls leave no descriptor behind, so the name is the one that the caller gave. */
static __always_inline void add_named_path(struct draft *draft, const struct call *call,
                                           struct named_path named)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	int fd = named.folder ? (int)call_argument(call, named.folder) : AT_FDCWD;

	draft_add_path(draft, fd == AT_FDCWD ? &BPF_CORE_READ(task, fs)->pwd : &file_of_fd(fd)->f_path);
	draft_add_user_text(draft, (void *)call_argument(call, named.name));
}

static __always_inline void emit_with_paths(struct run_state *run, struct draft *draft,
                                            const struct call *call, const struct path_call *kind,
                                            bool urgent)
{
	if (kind->source.name)
		add_named_path(draft, call, kind->source);
	add_named_path(draft, call, kind->target);
	draft_emit(run, draft, urgent);
}

static __noinline void note_change(struct run_state *run, const struct call *call,
                                   const struct path_call *kind, long result)
{
	__u8 use = kind->use;

	if (use == USE_TO_OPEN)
		note_open(run, result);
	if (use == USE_TO_OPEN || use == USE_TO_EXEC)
		return;
	struct draft *draft = begin_file_event(use == USE_TO_TRUNCATE                        ? FILE_WRITE
	                                       : use == USE_TO_RENAME                        ? FILE_RENAME
	                                       : use == USE_TO_CREATE || use == USE_TO_MKDIR ? FILE_CREATE
	                                                                                     : FILE_REMOVE);
	if (draft)
		emit_with_paths(run, draft, call, kind, false);
}

/* They follow the path; for openat2(), as the first member of a struct. */
static __always_inline __u32 flags_of_open(const struct call *call, const struct path_call *kind)
{
	__u64 flags = call_argument(call, kind->target.name + 1);

#ifdef __NR_creat
	if (call->number == __NR_creat)
		return FLAGS_OF_CREAT;
#endif
	if (call->number == __NR_openat2)
		bpf_probe_read_user(&flags, sizeof(flags), (void *)flags);
	return flags;
}

/* A stand-in has no mode bits, a protected path is read-only, and a mount point can be neither removed nor
 * left by a rename. */
static __always_inline bool is_error_of_a_mount(long result)
{
	return result == -EACCES || result == -EROFS || result == -EBUSY || result == -EXDEV;
}

/* No hook tells of these refusals, so the worker asks the policy about each. It is woken at once, since it
 * has to follow the path's symlinks while they are still there. */
static __noinline void note_failure(struct run_state *run, const struct call *call,
                                    const struct path_call *kind, long result)
{
	__u32 flags = kind->use == USE_TO_OPEN ? flags_of_open(call, kind) : 0;
	struct draft *draft = draft_begin(DRAFT_SYSCALL, EVENT_FAILED_CALL, sizeof(struct failed_call_event));

	if (!draft || flags & O_ONLY_PATH)
		return;
	struct failed_call_event *event = (void *)draft->bytes;
	bool is_rmdir = call->number == __NR_unlinkat && call->arguments[2] & AT_REMOVEDIR;
	event->use = is_rmdir ? USE_TO_RMDIR : kind->use;
	event->error = -result;
	event->flags = flags;
	emit_with_paths(run, draft, call, kind, true);
}
