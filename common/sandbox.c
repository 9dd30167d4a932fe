#include "common/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/cleanup.h"

#define ALWAYS 0
#define CALL(name) SCMP_SYS(name)
#define CALLS(...) (const int[]){ __VA_ARGS__ }, COUNT_OF(((const int[]){ __VA_ARGS__ }))

/* libseccomp skips the calls that this architecture lacks. */
/* clang-format off */
static const struct {
	unsigned group;
	const int *calls;
	size_t count;
} plain_calls[] = {
	/* Descriptors that the process has. */
	{ ALWAYS, CALLS(CALL(read), CALL(readv), CALL(pread64), CALL(write), CALL(writev), CALL(pwrite64),
		CALL(lseek), CALL(close), CALL(fstat), CALL(poll), CALL(ppoll),
		CALL(sendmsg), CALL(recvmsg), CALL(sendto), CALL(recvfrom), CALL(shutdown)) },
	/* Memory, and what the C library does of itself. Its fstat() is newfstatat. */
	{ ALWAYS, CALLS(CALL(brk), CALL(munmap), CALL(mremap), CALL(madvise), CALL(newfstatat), CALL(statx),
		CALL(futex), CALL(getpid), CALL(gettid), CALL(getuid), CALL(geteuid), CALL(getgid), CALL(getegid),
		CALL(getrandom), CALL(clock_gettime), CALL(gettimeofday), CALL(clock_nanosleep), CALL(sched_yield),
		CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn), CALL(sigaltstack),
		CALL(restart_syscall), CALL(exit), CALL(exit_group)) },
	{ SANDBOX_OPEN, CALLS(CALL(open), CALL(openat), CALL(openat2), CALL(getdents64), CALL(stat), CALL(lstat),
		CALL(readlink), CALL(readlinkat), CALL(access), CALL(faccessat), CALL(faccessat2), CALL(fstatfs),
		CALL(getcwd), CALL(fchdir), CALL(fadvise64), CALL(flock), CALL(dup), CALL(dup2), CALL(dup3)) },
	{ SANDBOX_MODIFY, CALLS(CALL(mkdir), CALL(mkdirat), CALL(rmdir), CALL(unlink), CALL(unlinkat),
		CALL(rename), CALL(renameat), CALL(renameat2), CALL(linkat), CALL(symlinkat), CALL(ftruncate),
		CALL(fallocate), CALL(fsync), CALL(fdatasync), CALL(syncfs), CALL(copy_file_range), CALL(sendfile),
		CALL(umask)) },
	{ SANDBOX_MODES, CALLS(CALL(fchmod), CALL(fchmodat), CALL(utimensat)) },
	{ SANDBOX_EVENTS, CALLS(CALL(epoll_create1), CALL(epoll_ctl), CALL(epoll_wait), CALL(epoll_pwait),
		CALL(eventfd2), CALL(timerfd_create), CALL(timerfd_settime), CALL(signalfd4), CALL(pipe2),
		CALL(socketpair), CALL(splice)) },
	{ SANDBOX_NETWORK, CALLS(CALL(socket), CALL(connect), CALL(bind), CALL(getsockname), CALL(getpeername),
		CALL(getsockopt), CALL(setsockopt), CALL(sendmmsg), CALL(uname)) },
	{ SANDBOX_THREADS, CALLS(CALL(set_robust_list), CALL(rseq), CALL(sched_getaffinity)) },
	{ SANDBOX_LIBRARIES, CALLS(CALL(mmap), CALL(mprotect)) },
};
/* clang-format on */

/* Allowed when (argument & mask) == value. */
static const struct {
	unsigned group;
	int call;
	unsigned argument;
	uint32_t mask, value;
} conditional_calls[] = {
	{ ALWAYS, CALL(mmap), 2, PROT_EXEC, 0 },
	{ ALWAYS, CALL(mprotect), 2, PROT_EXEC, 0 },
	/* Other commands of fcntl() could aim signals at another process. */
	{ ALWAYS, CALL(fcntl), 1, UINT32_MAX, F_GETFD },
	{ ALWAYS, CALL(fcntl), 1, UINT32_MAX, F_SETFD },
	{ ALWAYS, CALL(fcntl), 1, UINT32_MAX, F_GETFL },
	{ SANDBOX_OPEN | SANDBOX_EVENTS | SANDBOX_NETWORK, CALL(fcntl), 1, UINT32_MAX, F_SETFL },
	{ SANDBOX_OPEN | SANDBOX_EVENTS, CALL(fcntl), 1, UINT32_MAX, F_DUPFD_CLOEXEC },
	{ SANDBOX_NETWORK, CALL(ioctl), 1, UINT32_MAX, FIONREAD },
	{ SANDBOX_NETWORK, CALL(ioctl), 1, UINT32_MAX, FIONBIO },
	{ SANDBOX_THREADS, CALL(clone), 0, CLONE_THREAD, CLONE_THREAD },
};

static int grant(int ruleset, uint64_t handled, const struct sandbox_path *path)
{
	AUTO_CLOSE int opened = path->path ? open(path->path, O_PATH | O_CLOEXEC) : -1;
	struct path_attributes rule = { path->rights & handled, path->path ? opened : path->fd };
	struct stat status;

	if (path->path && opened < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : negative_errno();
	if (fstat(rule.fd, &status) < 0)
		return negative_errno();
	if (!S_ISDIR(status.st_mode))
		rule.allowed &= RIGHTS_ON_FILES;
	return syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) < 0 ? negative_errno()
	                                                                                : 0;
}

static int restrict_files(const struct sandbox *sandbox, struct error *error)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, CREATE_RULESET_VERSION);
	struct ruleset_attributes handled = { .handled_files = RIGHT_REFER - 1 };

	handled.handled_files |= abi >= LANDLOCK_ABI_REFER ? RIGHT_REFER : 0;
	handled.handled_files |= abi >= LANDLOCK_ABI_TRUNCATE ? RIGHT_TRUNCATE : 0;
	handled.handled_files |= abi >= LANDLOCK_ABI_IOCTL ? RIGHT_IOCTL_DEV : 0;
	handled.scoped = abi >= LANDLOCK_ABI_SCOPES ? SCOPE_ABSTRACT_SOCKET | SCOPE_SIGNAL : 0;
	if (!(sandbox->groups & SANDBOX_NETWORK)) {
		handled.handled_files |= abi >= LANDLOCK_ABI_UNIX ? RIGHT_RESOLVE_UNIX : 0;
		handled.handled_network |= abi >= LANDLOCK_ABI_TCP ? RIGHT_BIND_TCP | RIGHT_CONNECT_TCP : 0;
		handled.handled_network |= abi >= LANDLOCK_ABI_UDP ? RIGHT_BIND_UDP | RIGHT_SEND_UDP : 0;
	}

	AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	if (ruleset < 0)
		return FAIL_ERRNO(error, "cannot make a Landlock ruleset");
	for (size_t i = 0; i < sandbox->path_count; i++) {
		const struct sandbox_path *path = &sandbox->paths[i];

		if (grant(ruleset, handled.handled_files, path) < 0)
			return FAIL_ERRNO(error, "cannot grant %s", path->path ? path->path : "an open file");
	}
	if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		return FAIL_ERRNO(error, "cannot enter a Landlock domain");
	return 0;
}

static bool wants(const struct sandbox *sandbox, unsigned group)
{
	return group == ALWAYS || (sandbox->groups & group);
}

static int add_calls(scmp_filter_ctx filter, const int *calls, size_t count)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	return r;
}

static int restrict_calls(const struct sandbox *sandbox)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = filter ? add_calls(filter, sandbox->calls, sandbox->call_count) : -ENOMEM;

	for (size_t i = 0; r == 0 && i < COUNT_OF(plain_calls); i++)
		if (wants(sandbox, plain_calls[i].group))
			r = add_calls(filter, plain_calls[i].calls, plain_calls[i].count);
	for (size_t i = 0; r == 0 && i < COUNT_OF(conditional_calls); i++)
		if (wants(sandbox, conditional_calls[i].group))
			r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, conditional_calls[i].call, 1,
			                     SCMP_CMP(conditional_calls[i].argument, SCMP_CMP_MASKED_EQ,
			                              conditional_calls[i].mask, conditional_calls[i].value));
	/* A filter can't read clone3's flags. On ENOSYS the C library uses clone. */
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), CALL(clone3), 0);
	if (r == 0 && sandbox->add_rules)
		r = sandbox->add_rules(filter);
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

int sandbox_enter(const struct sandbox *sandbox, struct error *error)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return FAIL_ERRNO(error, "cannot set no_new_privs");

	int r = sandbox->all_files ? 0 : restrict_files(sandbox, error);
	if (r < 0)
		return r;
	r = restrict_calls(sandbox);
	errno = -r;
	return r < 0 ? FAIL_ERRNO(error, "cannot load a seccomp filter") : 0;
}
