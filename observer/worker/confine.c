#include "observer/worker/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/cleanup.h"

#define HEAP_MAX ((rlim_t)2 << 30)
/* The rights of Landlock's first ABI. The later ones guard calls that the filter refuses. */
#define ALL_FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

/* clang-format off */
static const int allowed_calls[] = {
	/* Descriptors that it has. */
	SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(pwrite64), SCMP_SYS(writev),
	SCMP_SYS(lseek), SCMP_SYS(close), SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(statx),
	SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(sendmsg), SCMP_SYS(recvmsg),
	/* Files, as far as Landlock lets it. */
	SCMP_SYS(mkdirat),
	/* Memory. */
	SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise),
	/* What the C library does of itself. */
	SCMP_SYS(futex), SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(getrandom), SCMP_SYS(clock_gettime),
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
	SCMP_SYS(exit), SCMP_SYS(exit_group),
};
/* clang-format on */

static int restrict_files(int run_folder)
{
	const struct landlock_ruleset_attr handled = { .handled_access_fs = ALL_FILE_RIGHTS };
	const struct landlock_path_beneath_attr rule = {
		.allowed_access = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
		                  LANDLOCK_ACCESS_FS_MAKE_DIR,
		.parent_fd = run_folder,
	};
	AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0 ||
	    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		return negative_errno();
	return 0;
}

static int restrict_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = filter ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < COUNT_OF(allowed_calls); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	/* Only to write, which Landlock guards on every ABI; O_PATH it does not guard at all. And only at a
	 * file's end, so that what is in the record, the gate's decisions above all, stays as it is. */
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 2,
		                     SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_APPEND | O_TRUNC | O_PATH,
		                             O_WRONLY | O_APPEND),
		                     SCMP_A3(SCMP_CMP_MASKED_EQ, ALLPERMS & ~(S_IRUSR | S_IWUSR), 0));
	/* libelf asks this of each descriptor. Other commands could aim signals at another process. */
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
		                     SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0));
	const int mapping_calls[] = { SCMP_SYS(mmap), SCMP_SYS(mprotect) };
	for (size_t i = 0; r == 0 && i < COUNT_OF(mapping_calls); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, mapping_calls[i], 1,
		                     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

int confine_worker(int run_folder, struct error *error)
{
	int r = setrlimit(RLIMIT_DATA, &(struct rlimit){ HEAP_MAX, HEAP_MAX }) < 0 && errno != EPERM
	                ? negative_errno()
	                : restrict_files(run_folder);

	if (r == 0)
		r = restrict_calls();
	return r < 0 ? FAIL(error, -r, "cannot confine the worker: %s", strerror(-r)) : 0;
}
