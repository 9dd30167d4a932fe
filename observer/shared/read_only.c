#include "observer/shared/read_only.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/sandbox.h"

/* Landlock would not do: a workload's files lie in another mount namespace, beneath no path of ours. */
static int allow_opening_to_read(scmp_filter_ctx filter)
{
	/* A filter cannot read the flags of openat2(). On ENOSYS, resolve_path() does without it. */
	int r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), 0);

	return r < 0 ? r
	             : seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
	                                SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
}

int confine_to_reading(struct error *error)
{
	/* clang-format off */
	static const int calls[] = {
		SCMP_SYS(getdents64), SCMP_SYS(readlink), SCMP_SYS(readlinkat), SCMP_SYS(access), SCMP_SYS(faccessat),
		SCMP_SYS(faccessat2), SCMP_SYS(getcwd), SCMP_SYS(fchdir), SCMP_SYS(chroot), SCMP_SYS(sysinfo),
	};
	/* clang-format on */

	return sandbox_enter(&(struct sandbox){ .all_files = true,
	                                        .calls = calls,
	                                        .call_count = COUNT_OF(calls),
	                                        .add_rules = allow_opening_to_read },
	                     error);
}
