#include "common/cleanup.h"
#include "launcher/confine/syscall_numbers.h"
#include "launcher/confine/syscalls.h"

/* Allowed with any arguments. Calls that are allowed with most are in syscalls_refused.c. */
/* clang-format off */
const uint16_t allowed_syscalls[] = {
	/* Files. Landlock decides, but for modes, owners and attributes, which are the gate's. */
	SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev,
	SYS_preadv2, SYS_pwritev2, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_fcntl,
	SYS_flock, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat,
	SYS_faccessat2, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat, SYS_mknodat,
	SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_readlinkat, SYS_ftruncate,
	SYS_fallocate, SYS_fadvise64, SYS_readahead, SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs,
	SYS_sync_file_range, SYS_sendfile, SYS_splice, SYS_tee, SYS_vmsplice, SYS_copy_file_range,
	SYS_pipe2, SYS_umask, SYS_utimensat, SYS_fchmod, SYS_fchmodat, SYS_fchmodat2, SYS_fchown,
	SYS_fchownat, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr,
	SYS_flistxattr, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr,
	SYS_fremovexattr, SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch,
	SYS_name_to_handle_at, SYS_memfd_create, SYS_cachestat, SYS_io_setup, SYS_io_destroy, SYS_io_submit,
	SYS_io_cancel, SYS_io_getevents, SYS_io_pgetevents,

	/* Memory */
	SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_mincore, SYS_msync,
	SYS_mlock, SYS_mlock2, SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_membarrier, SYS_mseal,
	SYS_map_shadow_stack, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect, SYS_mbind,
	SYS_get_mempolicy, SYS_set_mempolicy, SYS_set_mempolicy_home_node,

	/* Processes. Without capabilities, the calls that set ids can change nothing. */
	SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_getpid, SYS_getppid,
	SYS_gettid, SYS_getpgid, SYS_setpgid, SYS_getsid, SYS_setsid, SYS_set_tid_address,
	SYS_set_robust_list, SYS_get_robust_list, SYS_rseq, SYS_rseq_slice_yield, SYS_pidfd_open,
	SYS_personality, SYS_getrlimit, SYS_setrlimit, SYS_getrusage, SYS_times, SYS_getuid, SYS_geteuid,
	SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_setuid, SYS_setgid,
	SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_setfsuid, SYS_setfsgid, SYS_setgroups,
	SYS_capget, SYS_capset, SYS_landlock_create_ruleset, SYS_landlock_add_rule,
	SYS_landlock_restrict_self,

	/* Scheduling and waiting */
	SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_sched_getattr, SYS_sched_setattr,
	SYS_sched_getparam, SYS_sched_setparam, SYS_sched_getscheduler, SYS_sched_setscheduler,
	SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_sched_rr_get_interval, SYS_getpriority,
	SYS_setpriority, SYS_ioprio_get, SYS_ioprio_set, SYS_getcpu, SYS_futex, SYS_futex_waitv,
	SYS_futex_wake, SYS_futex_wait, SYS_futex_requeue, SYS_ppoll, SYS_pselect6, SYS_epoll_create1,
	SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_eventfd2, SYS_restart_syscall,

	/* Signals. Landlock keeps them inside the jail from ABI 6. */
	SYS_kill, SYS_tkill, SYS_tgkill, SYS_pidfd_send_signal, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo,
	SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigpending, SYS_rt_sigreturn, SYS_rt_sigsuspend,
	SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_signalfd4,

	/* Time, and facts about the machine. Adjusting the clock takes a capability. */
	SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
	SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_delete, SYS_timer_gettime,
	SYS_timer_settime, SYS_timer_getoverrun, SYS_timerfd_create, SYS_timerfd_gettime,
	SYS_timerfd_settime, SYS_adjtimex, SYS_clock_adjtime, SYS_getrandom, SYS_uname, SYS_sysinfo,

	/* Sockets. Landlock and the gate decide where they lead. */
	SYS_bind, SYS_connect, SYS_accept, SYS_accept4, SYS_shutdown, SYS_getsockname, SYS_getpeername,
	SYS_getsockopt, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,

#ifdef __x86_64__
	/* Older forms of the above */
	SYS_access, SYS_alarm, SYS_arch_prctl, SYS_chmod, SYS_chown, SYS_lchown, SYS_creat, SYS_dup2,
	SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_fork, SYS_vfork, SYS_futimesat,
	SYS_get_thread_area, SYS_set_thread_area, SYS_getdents, SYS_getpgrp, SYS_inotify_init, SYS_link,
	SYS_lstat, SYS_stat, SYS_mkdir, SYS_mknod, SYS_pause, SYS_pipe, SYS_poll, SYS_readlink, SYS_rename,
	SYS_rmdir, SYS_select, SYS_signalfd, SYS_symlink, SYS_time, SYS_unlink, SYS_utime, SYS_utimes,

	/* Only the kernel's own trampolines can use these. Refused, they crash a probed process. */
	SYS_uretprobe, SYS_uprobe,
#endif
};
/* clang-format on */

const size_t allowed_syscall_count = COUNT_OF(allowed_syscalls);
