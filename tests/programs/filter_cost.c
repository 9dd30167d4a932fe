/* filter_cost ours|libseccomp|precompiled: prints the microseconds that it takes to get a jail's filter
 * in place. "precompiled" leaves out the time that libseccomp takes to compile. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/record.h"
#include "launcher/confine/filter.h"
#include "launcher/gate/calls/traps.h"
#include "tests/unit/libseccomp_filter.h"

static int load(const struct sock_fprog *program)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, program);
}

int main(int argc, char **argv)
{
	const struct filter_options options = {
		.holds = { [WHEN_GATED] = true, [WHEN_NO_PTRACE] = true, [WHEN_SHARED_IPC] = true }
	};
	static struct trapped_calls traps;
	static struct filter filter;
	int r = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);

	traps_list(&options, &traps);
	int64_t started = time_monotonic_us();
	if (strcmp(argv[1], "ours") == 0) {
		r |= filter_build(&options, &traps, &filter) ||
		     load(&(struct sock_fprog){ filter.length, filter.code });
	} else {
		struct libseccomp_programs programs = libseccomp_compile(&options, &traps);

		if (strcmp(argv[1], "precompiled") == 0)
			started = time_monotonic_us();
		r |= load(&programs.allowlist) || load(&programs.refusals);
	}
	printf("%lld\n", (long long)(time_monotonic_us() - started));
	return r != 0;
}
