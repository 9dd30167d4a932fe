#include "observer/worker/confine.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/sandbox.h"

#define HEAP_MAX ((rlim_t)2 << 30)

static int allow_appending(scmp_filter_ctx filter)
{
	/* Only to write, which Landlock guards on every ABI; O_PATH it does not guard at all. And only at a
	 * file's end, so that what is in the record, the gate's decisions above all, stays as it is. */
	return seccomp_rule_add(
	        filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 2,
	        SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_APPEND | O_TRUNC | O_PATH, O_WRONLY | O_APPEND),
	        SCMP_A3(SCMP_CMP_MASKED_EQ, ALLPERMS & ~(S_IRUSR | S_IWUSR), 0));
}

int confine_worker(int run_folder, struct error *error)
{
	const struct sandbox_path folder = { .fd = run_folder,
		                             .rights = RIGHT_WRITE_FILE | RIGHT_MAKE_REG | RIGHT_MAKE_DIR };
	const int calls[] = { SCMP_SYS(mkdirat), SCMP_SYS(readlinkat) };
	const struct sandbox sandbox = { .paths = &folder,
		                         .path_count = 1,
		                         .calls = calls,
		                         .call_count = COUNT_OF(calls),
		                         .add_rules = allow_appending };

	if (setrlimit(RLIMIT_DATA, &(struct rlimit){ HEAP_MAX, HEAP_MAX }) < 0 && errno != EPERM)
		return FAIL_ERRNO(error, "cannot limit the worker's memory");
	int r = sandbox_enter(&sandbox, error);
	if (r < 0)
		error_prefix(error, "cannot confine the worker");
	return r;
}
