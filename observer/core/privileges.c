#include "observer/core/privileges.h"

#include <cap-ng.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/sandbox.h"
#include "observer/core/uprobe.h"

static const unsigned core_capabilities[] = {
	/* To make a ring for each run, and to attach programs. */
	CAP_BPF,
	CAP_PERFMON,
	/* To open a jailed process's /proc/PID/maps, and the files in /proc/PID/map_files. */
	CAP_SYS_PTRACE,
	CAP_CHECKPOINT_RESTORE,
	/* To look into that folder, and to make a cgroup below one that a user owns. */
	CAP_DAC_OVERRIDE,
	/* Only where uprobes_need_admin() says so. It must come last. */
	CAP_SYS_ADMIN,
};

/* To become the user of a run. */
static const unsigned spawner_capabilities[] = { CAP_SETUID, CAP_SETGID };

/* To read any file of a workload's, from within its root. */
static const unsigned surveyor_capabilities[] = { CAP_DAC_READ_SEARCH, CAP_SYS_CHROOT };

/* From its exec until it has made itself undumpable, a worker could be traced by any process of its user.
 * A user may do that to the worker of their own run. But an attached cgroup's worker may share `nobody` with
 * strangers, so it holds this harmless capability meanwhile: a tracer needs all that its target has. */
static const unsigned shield = CAP_WAKE_ALARM;

/* clang-format off */
/* It can start no program, and has no network. */
static const int core_calls[] = {
	SCMP_SYS(bpf), SCMP_SYS(perf_event_open), SCMP_SYS(ioctl), SCMP_SYS(fcntl),
	SCMP_SYS(accept4), SCMP_SYS(socketpair), SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(signalfd4),
	SCMP_SYS(pidfd_open), SCMP_SYS(pidfd_getfd), SCMP_SYS(memfd_create), SCMP_SYS(uname), SCMP_SYS(sysinfo),
	SCMP_SYS(statfs), SCMP_SYS(connect),
};

/* A worker inherits this filter, so it allows for loading a program, and for that confining itself. */
static const int spawner_calls[] = {
	SCMP_SYS(clone), SCMP_SYS(close_range), SCMP_SYS(prctl), SCMP_SYS(capget), SCMP_SYS(capset),
	SCMP_SYS(setgroups), SCMP_SYS(setresgid), SCMP_SYS(setresuid), SCMP_SYS(execveat),
	SCMP_SYS(arch_prctl), SCMP_SYS(set_tid_address), SCMP_SYS(prlimit64), SCMP_SYS(statfs),
	SCMP_SYS(seccomp), SCMP_SYS(landlock_create_ruleset), SCMP_SYS(landlock_add_rule),
	SCMP_SYS(landlock_restrict_self),
};
/* clang-format on */

static int allow_syslog(scmp_filter_ctx filter)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2, SCMP_A0(SCMP_CMP_EQ, AF_UNIX, 0),
	                        SCMP_A1(SCMP_CMP_EQ, SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

static void choose(capng_type_t sets, const unsigned *capabilities, size_t count)
{
	for (size_t i = 0; i < count; i++)
		capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED | sets, capabilities[i]);
}

/* Both work on cgroups, tracefs and the /proc folders of any user, so no Landlock domain would fit. */
static int confine(struct sandbox sandbox, struct error *error)
{
	sandbox.all_files = true;
	sandbox.groups |= SANDBOX_OPEN | SANDBOX_MODIFY | SANDBOX_THREADS;
	if (capng_apply(CAPNG_SELECT_BOTH) < 0)
		return FAIL_ERRNO(error, "cannot give up capabilities");
	return sandbox_enter(&sandbox, error);
}

int privileges_keep_for_core(struct error *error)
{
	capng_clear(CAPNG_SELECT_ALL);
	choose(0, core_capabilities, COUNT_OF(core_capabilities) - (uprobes_need_admin() ? 0 : 1));
	return confine((struct sandbox){ .groups = SANDBOX_EVENTS,
	                                 .calls = core_calls,
	                                 .call_count = COUNT_OF(core_calls),
	                                 .add_rules = allow_syslog },
	               error);
}

static bool holds_shield(void)
{
	return capng_get_caps_process() == 0 && capng_have_capability(CAPNG_PERMITTED, shield);
}

int privileges_keep_for_spawner(bool shields_workers, struct error *error)
{
	bool keeps_shield = shields_workers && holds_shield();

	capng_clear(CAPNG_SELECT_ALL);
	choose(0, spawner_capabilities, COUNT_OF(spawner_capabilities));
	choose(CAPNG_BOUNDING_SET, &shield, keeps_shield);
	return confine((struct sandbox){ .groups = SANDBOX_LIBRARIES,
	                                 .calls = spawner_calls,
	                                 .call_count = COUNT_OF(spawner_calls) },
	               error);
}

static int become(uid_t uid, gid_t gid, const unsigned *capabilities, size_t count)
{
	if (prctl(PR_SET_KEEPCAPS, 1) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
		return negative_errno();
	capng_clear(CAPNG_SELECT_ALL);
	choose(CAPNG_INHERITABLE, capabilities, count);
	if (capng_apply(CAPNG_SELECT_CAPS) < 0)
		return negative_errno();
	/* Only ambient capabilities outlive the exec. */
	for (size_t i = 0; i < count; i++)
		if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capabilities[i], 0, 0) < 0)
			return negative_errno();
	return 0;
}

int privileges_become_worker(uid_t uid, gid_t gid)
{
	return become(uid, gid, &shield, prctl(PR_CAPBSET_READ, shield) == 1);
}

int privileges_become_surveyor(uid_t uid, gid_t gid)
{
	return become(uid, gid, surveyor_capabilities, COUNT_OF(surveyor_capabilities));
}
