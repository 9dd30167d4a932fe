/* What the supervisor, its front and the janitor may call. The supervisor's helpers inherit this, and then
 * narrow it.
 *
 * Left out is all that mounts, makes a namespace, traces a process, changes ids, or reaches keyrings,
 * System V IPC, BPF or io_uring. */
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "common/cleanup.h"
#include "launcher/confine/syscall_numbers.h"
#include "launcher/confine/syscalls.h"

/* clang-format off */
const uint16_t supervisor_syscalls[] = {
	/* Files: the record, the changes that the gate makes for the jail, checkpoints. */
	SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_lseek, SYS_openat, SYS_openat2,
	SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_fcntl, SYS_flock, SYS_fstat, SYS_newfstatat, SYS_statx,
	SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir,
	SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat,
	SYS_readlinkat, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_fsync, SYS_fdatasync, SYS_syncfs,
	SYS_sendfile, SYS_splice, SYS_tee, SYS_copy_file_range, SYS_pipe2, SYS_umask, SYS_utimensat, SYS_fchmod,
	SYS_fchmodat, SYS_fchmodat2, SYS_fchown, SYS_fchownat, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr,
	SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, SYS_inotify_init1, SYS_inotify_add_watch,
	SYS_inotify_rm_watch, SYS_memfd_create,

	/* Memory, threads, and what the C library does of itself. */
	SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_mlock, SYS_futex, SYS_rseq,
	SYS_set_tid_address, SYS_set_robust_list, SYS_sched_yield, SYS_sched_getaffinity, SYS_getrandom, SYS_uname,
	SYS_sysinfo, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getgroups, SYS_getrusage, SYS_prlimit64,
	SYS_restart_syscall, SYS_exit, SYS_exit_group,

	/* Starting helpers, which confine themselves; ending the jail; reading a caller's arguments. */
	SYS_execve, SYS_execveat, SYS_wait4, SYS_waitid, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid,
	SYS_setpgid, SYS_getsid, SYS_setsid, SYS_prctl, SYS_capget, SYS_capset, SYS_seccomp,
	SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self, SYS_kill, SYS_tgkill,
	SYS_pidfd_open, SYS_pidfd_send_signal, SYS_pidfd_getfd, SYS_process_vm_readv, SYS_process_vm_writev,

	/* Waiting, signals and time. */
	SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_signalfd4,
	SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigpending, SYS_rt_sigreturn, SYS_rt_sigtimedwait,
	SYS_rt_sigqueueinfo, SYS_sigaltstack, SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep,
	SYS_gettimeofday, SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_timerfd_create,
	SYS_timerfd_settime,

	/* Sockets: the gate's own, and the jail's. */
	SYS_socket, SYS_socketpair, SYS_bind, SYS_connect, SYS_listen, SYS_accept, SYS_accept4, SYS_shutdown,
	SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
	SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,

#ifdef __x86_64__
	/* Older forms of the above. */
	SYS_access, SYS_alarm, SYS_arch_prctl, SYS_chmod, SYS_chown, SYS_lchown, SYS_dup2, SYS_epoll_wait,
	SYS_getpgrp, SYS_link, SYS_lstat, SYS_stat, SYS_mkdir, SYS_open, SYS_pipe, SYS_poll, SYS_readlink,
	SYS_rename, SYS_rmdir, SYS_select, SYS_symlink, SYS_time, SYS_unlink, SYS_vfork,

	/* The kernel's trampolines, should someone probe the supervisor. */
	SYS_uretprobe, SYS_uprobe,
#endif
};

const struct refusal supervisor_refusals[] = {
	{ .number = SYS_clone, .error = EPERM, .tests = { { TEST_MASKED, 0, CLONE_NEWUSER, CLONE_NEWUSER } } },
	{ .number = SYS_ioctl, .error = EPERM, .tests = { { TEST_MASKED, 1, TIOCSTI, UINT32_MAX } } },
	{ .number = SYS_ioctl, .error = EPERM, .tests = { { TEST_MASKED, 1, TIOCLINUX, UINT32_MAX } } },
};
/* clang-format on */

const size_t supervisor_syscall_count = COUNT_OF(supervisor_syscalls);
const size_t supervisor_refusal_count = COUNT_OF(supervisor_refusals);
