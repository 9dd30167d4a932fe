/* A login session's cgroup belongs to root, and is shared. systemd hands out one that is neither. */
#include <string.h>

#include "common/cleanup.h"
#include "launcher/confine/cgroup.h"

#define SYSTEMD_RUN "/usr/bin/systemd-run"
#define SCOPE_ARGUMENT_VARIABLE "AGENTJAIL_SCOPE_ARGUMENT_"
#define SCOPE_PREFIX "agentjail-scope-"

bool cgroup_scope_is_available(const struct cgroup_tree *tree)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");
	AUTO_FREE char *manager = must_format("%s/systemd/private", geteuid() == 0 ? "/run"
	                                                            : runtime      ? runtime
	                                                                           : "");

	return tree->mount && !strstr(tree->own_name, SCOPE_PREFIX) && access(SYSTEMD_RUN, X_OK) == 0 &&
	       access(manager, W_OK) == 0;
}

char *cgroup_scope_ancestor(const struct cgroup_tree *tree)
{
	uid_t user = geteuid();

	return user == 0
	               ? must_strdup(tree->mount)
	               : must_format("%s/user.slice/user-%u.slice/user@%u.service", tree->mount, user, user);
}

/* Some versions of systemd-run expand "$NAME" in arguments, and all copy them into the unit's
 * description and so into the journal. Variables carry them past untouched and unlogged. */
void cgroup_exec_in_scope(char *const *argv, const char *run_id)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *unit = must_format("--unit=" SCOPE_PREFIX "%s", run_id);

	if (!self)
		return;
	for (size_t i = 0; argv[i]; i++) {
		AUTO_FREE char *name = must_format(SCOPE_ARGUMENT_VARIABLE "%zu", i);
		setenv(name, argv[i], 1);
	}
	execl(SYSTEMD_RUN, SYSTEMD_RUN, geteuid() == 0 ? "--system" : "--user", "--scope", "--quiet",
	      "--collect", "--property=Delegate=yes", unit, "--", self, SCOPE_MARK, (char *)NULL);
}

void cgroup_take_scope_arguments(struct strings *arguments)
{
	for (size_t i = 0;; i++) {
		AUTO_FREE char *name = must_format(SCOPE_ARGUMENT_VARIABLE "%zu", i);
		const char *value = getenv(name);

		if (!value)
			return;
		strings_add(arguments, value);
		unsetenv(name);
	}
}
