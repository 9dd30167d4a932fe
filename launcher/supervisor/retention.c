/* Keeps the disk bounded: now and then, a run starts with `agentjail prune`. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "launcher/supervisor/run.h"

#define INTERVAL_SECONDS 3600

/* Beside this program, or in a build folder. */
char *find_report_program(void)
{
	static const char *const places[] = { "agentjail-report", "../report/agentjail-report" };
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL), *folder = path_parent(self ? self : "/");
	char *found = NULL;

	for (size_t i = 0; !found && i < COUNT_OF(places); i++) {
		AUTO_FREE char *path = path_join(folder, places[i]);

		found = realpath(path, NULL);
	}
	return found;
}

/* The stamp is renewed first, so that runs that start together do not all prune. */
static bool is_due(const char *state)
{
	AUTO_FREE char *stamp = path_join(state, "pruned");
	struct stat status;

	if (stat(stamp, &status) < 0) {
		(void)mknod(stamp, S_IFREG | 0600, 0);
		return false;
	}
	return labs(time(NULL) - status.st_mtime) >= INTERVAL_SECONDS &&
	       utimensat(AT_FDCWD, stamp, NULL, 0) == 0;
}

void retention_apply(const struct plan *plan)
{
	if (plan->options->record || !is_due(plan->places.state))
		return;
	AUTO_FREE char *program = find_report_program();
	char *const argv[] = { program, (char *)"prune", (char *)"--quiet", NULL };
	pid_t child;

	/* Nobody asked for this, and it runs outside the jail: so not from PATH, nor from where an agent
	 * writes. */
	if (!program || plan_is_agent_writable(plan, program))
		say("old runs are not being removed: run agentjail prune");
	else if (posix_spawn(&child, program, NULL, NULL, argv, environ) == 0)
		(void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}
