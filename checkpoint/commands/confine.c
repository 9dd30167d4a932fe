#include "checkpoint/commands/confine.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/resource.h>

#include "common/cleanup.h"
#include "common/sandbox.h"

/* A scan takes about half a kilobyte of stack for each level of folders, and a restore twice that. */
#define STACK_SIZE ((rlim_t)64 << 20)

static int add_rules(scmp_filter_ctx filter)
{
	static const unsigned locks[] = { F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW };
	int r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1,
	                         SCMP_A1(SCMP_CMP_EQ, FICLONE, 0));

	for (size_t i = 0; r == 0 && i < COUNT_OF(locks); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
		                     SCMP_A1(SCMP_CMP_EQ, locks[i], 0));
	/* A plain fork, and limits on itself, for the child that reads commits. */
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
		                     SCMP_A0(SCMP_CMP_MASKED_EQ,
		                             ~(uint64_t)(CSIGNAL | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID),
		                             0));
	return r
	               ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 1,
	                                   SCMP_A0(SCMP_CMP_EQ, 0, 0));
}

static void raise_limit(__rlimit_resource_t resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0 || limit.rlim_cur >= wanted)
		return;
	limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
	(void)setrlimit(resource, &limit);
}

int confine(const char *store_path, const struct scope *scope, bool may_restore, struct error *error)
{
	static const int calls[] = { SCMP_SYS(chmod), SCMP_SYS(mknodat),   SCMP_SYS(memfd_create),
		                     SCMP_SYS(pipe2), SCMP_SYS(wait4),     SCMP_SYS(set_robust_list),
		                     SCMP_SYS(alarm), SCMP_SYS(setitimer), SCMP_SYS(setsid) };
	struct sandbox_path paths[2 + ROOT_COUNT] = { { .path = store_path, .rights = SANDBOX_WRITE } };
	const struct ignore_level *top = scope ? scope->above : NULL;
	size_t count = store_path ? 1 : 0;

	for (enum root root = 0; scope && root < ROOT_COUNT; root++)
		if (scope->roots[root] >= 0)
			paths[count++] =
			        (struct sandbox_path){ .fd = scope->roots[root],
				                       .rights = may_restore ? SANDBOX_WRITE : SANDBOX_READ };
	while (top && top->parent)
		top = top->parent;
	if (top && top->fd >= 0)
		paths[count++] = (struct sandbox_path){ .fd = top->fd, .rights = RIGHT_READ_FILE };
	raise_limit(RLIMIT_NOFILE, RLIM_INFINITY);
	raise_limit(RLIMIT_STACK, STACK_SIZE);
	return sandbox_enter(&(struct sandbox){ .paths = paths,
	                                        .path_count = count,
	                                        .groups = SANDBOX_OPEN | SANDBOX_MODIFY | SANDBOX_MODES,
	                                        .calls = calls,
	                                        .call_count = COUNT_OF(calls),
	                                        .add_rules = add_rules },
	                     error);
}
