/* Changes to files, seen as their system calls succeed. */
#pragma once

#include "bpf/call.h"

#define FMODE_CREATED 0x100000
#define O_UNNAMED 020000000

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

static __noinline void note_path_call(struct run_state *run, const struct call *call,
                                      const struct path_call *kind, long result)
{
	if (result < 0)
		return;
	if (kind->operation == FILE_WRITE && call->number != __NR_truncate) {
		note_open(run, result);
		return;
	}
	struct draft *draft = begin_file_event(kind->operation);
	if (!draft)
		return;
	if (kind->source.name)
		add_named_path(draft, call, kind->source);
	add_named_path(draft, call, kind->target);
	draft_emit(run, draft, false);
}
