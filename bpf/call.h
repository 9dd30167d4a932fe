/* The system call that the current task is in: its arguments, its descriptors and its paths. */
#pragma once

#include <asm/unistd.h>
#include <linux/errno.h>

#include "bpf/texts.h"

#define AT_FDCWD (-100)
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFDIR 0040000
#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define TS_COMPAT 0x2

struct call {
	__u64 number;
	__u64 arguments[6];
};

static __always_inline __u64 call_number(const struct pt_regs *registers)
{
#ifdef __TARGET_ARCH_arm64
	return registers->syscallno;
#else
	return registers->orig_rax;
#endif
}

/* False for a 32-bit call, whose numbers mean other things. A jail refuses those. */
static __always_inline bool call_read(struct call *call, const struct pt_regs *registers)
{
#ifdef __TARGET_ARCH_arm64
	*call = (struct call){ call_number(registers),
		               { registers->orig_x0, registers->regs[1], registers->regs[2],
		                 registers->regs[3], registers->regs[4], registers->regs[5] } };
	return !(registers->pstate & PSR_MODE32_BIT);
#else
	const struct task_struct *task = bpf_get_current_task_btf();

	*call = (struct call){ call_number(registers),
		               { registers->rdi, registers->rsi, registers->rdx, registers->r10,
		                 registers->r8, registers->r9 } };
	return !(task->thread_info.status & TS_COMPAT);
#endif
}

static __always_inline struct file *file_of_fd(__u32 fd)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct fdtable *table = task->files->fdt;
	struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline __u32 file_type(const struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
}

/* Arguments are counted from 1 here, so that 0 can mean none. */
struct named_path {
	__u8 folder;
	__u8 name;
};

struct path_call {
	__u8 use;
	/* The entry that is used, and for a rename the one that it comes from. */
	struct named_path target, source;
};

static const struct path_call path_calls[] = {
	[__NR_openat] = { USE_TO_OPEN, { 1, 2 } },
	[__NR_openat2] = { USE_TO_OPEN, { 1, 2 } },
	[__NR_truncate] = { USE_TO_TRUNCATE, { 0, 1 } },
	[__NR_execve] = { USE_TO_EXEC, { 0, 1 } },
	[__NR_execveat] = { USE_TO_EXEC, { 1, 2 } },
	[__NR_mkdirat] = { USE_TO_MKDIR, { 1, 2 } },
	[__NR_mknodat] = { USE_TO_CREATE, { 1, 2 } },
	[__NR_linkat] = { USE_TO_CREATE, { 3, 4 } },
	[__NR_symlinkat] = { USE_TO_CREATE, { 2, 3 } },
	[__NR_unlinkat] = { USE_TO_REMOVE, { 1, 2 } },
	[__NR_renameat] = { USE_TO_RENAME, { 3, 4 }, { 1, 2 } },
	[__NR_renameat2] = { USE_TO_RENAME, { 3, 4 }, { 1, 2 } },
#ifdef __NR_open
	[__NR_open] = { USE_TO_OPEN, { 0, 1 } },
	[__NR_creat] = { USE_TO_OPEN, { 0, 1 } },
	[__NR_mkdir] = { USE_TO_MKDIR, { 0, 1 } },
	[__NR_mknod] = { USE_TO_CREATE, { 0, 1 } },
	[__NR_link] = { USE_TO_CREATE, { 0, 2 } },
	[__NR_symlink] = { USE_TO_CREATE, { 0, 2 } },
	[__NR_unlink] = { USE_TO_REMOVE, { 0, 1 } },
	[__NR_rmdir] = { USE_TO_RMDIR, { 0, 1 } },
	[__NR_rename] = { USE_TO_RENAME, { 0, 2 }, { 0, 1 } },
#endif
};

static __always_inline const struct path_call *path_call_of(__u64 number)
{
	barrier_var(number);
	if (number >= sizeof(path_calls) / sizeof(path_calls[0]) || !path_calls[number].target.name)
		return NULL;
	return &path_calls[number];
}

static __always_inline __u64 call_argument(const struct call *call, __u8 position)
{
	return call->arguments[(position - 1) & 3];
}
