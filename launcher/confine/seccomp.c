#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/confine/confine.h"
#include "launcher/confine/filter.h"
#include "launcher/confine/landlock_abi.h"

struct filter_options filter_options_for(const struct plan *plan)
{
	const struct policy *policy = &plan->policy;
	bool gated = plan->layers[LAYER_GATE], guards_unix = plan->landlock_abi >= LANDLOCK_ABI_UNIX;

	return (struct filter_options){ {
		[WHEN_GATED] = gated,
		[WHEN_NO_PTRACE] = !policy_find(policy, KEY_PTRACE),
		[WHEN_NO_INTERNET] = !gated && policy_find(policy, KEY_OFFLINE),
		[WHEN_UNIX_CONNECT_UNGUARDED] = !gated && !guards_unix,
		[WHEN_UNIX_SEND_UNGUARDED] = !guards_unix,
		[WHEN_NO_LISTENER] = !gated && !guards_unix && !policy_find(policy, KEY_LISTEN),
		[WHEN_TRUNCATE_UNGUARDED] = plan->landlock_abi < LANDLOCK_ABI_TRUNCATE,
		[WHEN_IOCTL_UNGUARDED] = plan->landlock_abi < LANDLOCK_ABI_IOCTL,
	} };
}

int seccomp_install(struct confinement *confinement, struct error *error)
{
	struct filter_options options = filter_options_for(confinement->plan);
	struct filter filter;
	int r = filter_build(&options, &filter);

	if (r < 0)
		return FAIL(error, EINVAL, "cannot build the seccomp filter: %s", strerror(-r));
	struct sock_fprog program = { .len = filter.length, .filter = filter.code };
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
		return FAIL_ERRNO(error, "cannot install the seccomp filter");
	return 0;
}
