#include "observer/core/privileges.h"

#include <cap-ng.h>
#include <linux/capability.h>
#include <sys/prctl.h>

#include "common/cleanup.h"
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

static int keep_only(const unsigned *capabilities, size_t count, struct error *error)
{
	capng_clear(CAPNG_SELECT_ALL);
	for (size_t i = 0; i < count; i++)
		capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, capabilities[i]);
	if (capng_apply(CAPNG_SELECT_BOTH) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return FAIL_ERRNO(error, "cannot give up capabilities");
	return 0;
}

int privileges_keep_for_core(struct error *error)
{
	return keep_only(core_capabilities, COUNT_OF(core_capabilities) - (uprobes_need_admin() ? 0 : 1),
	                 error);
}

int privileges_keep_for_spawner(struct error *error)
{
	return keep_only(spawner_capabilities, COUNT_OF(spawner_capabilities), error);
}
