#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/landlock_abi.h"
#include "launcher/confine/confine.h"
#include "launcher/confine/filter.h"

#define FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)

struct filter_options filter_options_for(const struct plan *plan, bool without_getfd)
{
	const struct policy *policy = &plan->policy;
	bool gated = plan->layers[LAYER_GATE], guards_unix = plan->landlock_abi >= LANDLOCK_ABI_UNIX;

	return (struct filter_options){ .ids = { plan->layers[LAYER_MOUNTS], geteuid(), getegid() },
		                        .holds = {
		                                [WHEN_GATED] = gated,
		                                [WHEN_NO_PTRACE] = !policy_find(policy, KEY_PTRACE),
		                                [WHEN_SHARED_IPC] = !(policy_find(policy, KEY_IPC) &&
		                                                      plan->layers[LAYER_MOUNTS]),
		                                [WHEN_NO_INTERNET] =
		                                        !gated && policy_find(policy, KEY_OFFLINE),
		                                [WHEN_UNIX_CONNECT_UNGUARDED] = !gated && !guards_unix,
		                                [WHEN_UNIX_SEND_UNGUARDED] = !guards_unix,
		                                [WHEN_NO_LISTENER] = !gated && !guards_unix &&
		                                                     !policy_find(policy, KEY_LISTEN),
		                                [WHEN_TRUNCATE_UNGUARDED] =
		                                        plan->landlock_abi < LANDLOCK_ABI_TRUNCATE,
		                                [WHEN_IOCTL_UNGUARDED] =
		                                        plan->landlock_abi < LANDLOCK_ABI_IOCTL,
		                                [WHEN_NO_GETFD] = gated && without_getfd,
		                                [WHEN_NO_MOUNTS] = gated && !plan->layers[LAYER_MOUNTS],
		                                [WHEN_PAIRS_SWAPPED] = gated && !guards_unix,
		                                [WHEN_REAL_UDP] = gated && policy_find(policy, KEY_UDP) &&
		                                                  !policy_find(policy, KEY_OFFLINE),
		                                [WHEN_LOCKS] = gated && policy_find(policy, KEY_MKDIR),
		                                [WHEN_COPIES] = gated && plan->settings.served.count > 0,
		                                [WHEN_TRACING] = gated && (plan->options->trace ||
		                                                           plan->options->learning),
		                        } };
}

int seccomp_explain_listener(int cause, struct error *error)
{
	if (cause == EBUSY)
		return FAIL(error, EBUSY,
		            "cannot start the gate: a process can have one seccomp listener, and it is taken "
		            "(by another jail, or WSL's mirrored networking)" NO_GATE_ADVICE);
	return FAIL(error, ENOTSUP, "cannot start the gate: no seccomp listener: %s" NO_GATE_ADVICE,
	            strerror(cause));
}

/* Without WAIT_KILLABLE_RECV (Linux 5.19), a signal can make a call report EINTR after the gate made it. */
static int install_with_listener(const struct sock_fprog *program, int *listener, struct error *error)
{
	unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;

	*listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | FILTER_FLAG_WAIT_KILLABLE_RECV,
	                         program);
	if (*listener < 0 && errno == EINVAL)
		*listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);
	return *listener < 0 ? seccomp_explain_listener(errno, error) : 0;
}

int seccomp_install(struct confinement *confinement, struct error *error)
{
	struct filter filter;
	int r = filter_build(&confinement->filter, &confinement->traps, &filter);

	if (r < 0)
		return FAIL(error, EINVAL, "cannot build the seccomp filter: %s", strerror(-r));
	struct sock_fprog program = { .len = filter.length, .filter = filter.code };
	if (confinement->filter.holds[WHEN_GATED])
		return install_with_listener(&program, &confinement->listener, error);
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
		return FAIL_ERRNO(error, "cannot install the seccomp filter");
	return 0;
}

int seccomp_limit_self(void)
{
	struct filter filter;
	int r = filter_build_for_supervisor(&filter);

	if (r < 0)
		return r;
	struct sock_fprog program = { .len = filter.length, .filter = filter.code };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0)
		return negative_errno();
	return 0;
}
