#include "launcher/supervisor/retention.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/store.h"

#define INTERVAL_SECONDS 3600

/* The stamp is renewed first, so that runs that start together do not all prune. */
static bool is_due(const struct places *places)
{
	AUTO_FREE char *stamp = store_part_path(places, STORE_PRUNED, NULL);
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
	if (plan->options->record || !is_due(&plan->places))
		return;
	AUTO_FREE char *program = places_find_program("agentjail-report", "report");
	char *const argv[] = { program, (char *)"prune", (char *)"--quiet", NULL };
	pid_t child;

	/* Nobody asked for this, and it runs outside the jail: so not from PATH, nor from where an agent
	 * writes. */
	if (!program || plan_is_agent_writable(plan, program))
		say("old runs are not being removed: run agentjail prune");
	else if (posix_spawn(&child, program, NULL, NULL, argv, environ) == 0)
		(void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}
