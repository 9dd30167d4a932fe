/* Ends what the command left behind. The supervisor is a subreaper, so each leftover becomes its child
 * as soon as that one's parent is gone; killing children until there are none reaches them all. */
#include "launcher/supervisor/descendants.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/proc.h"
#include "launcher/helpers/helpers.h"

/* For kernels that keep no list of children. */
static void search_for_children(struct pids *children)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");

	for (struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct process_status status;

		if (pid > 0 && process_read_status(pid, &status) == 0 && status.parent == getpid())
			pids_add(children, pid);
	}
}

/* Returns how many of the jail's processes it found. */
static size_t kill_children(const struct supervisor *supervisor)
{
	AUTO(pids_free) struct pids children = { 0 };
	/* The main thread's, whichever thread asks. */
	AUTO_FREE char *list = must_format("/proc/self/task/%d/children", getpid());
	int inherited_filters = -1;
	size_t found = 0;

	if (pids_read(&children, AT_FDCWD, list) < 0)
		search_for_children(&children);
	for (size_t i = 0; i < children.count; i++) {
		pid_t child = children.items[i];

		if (child <= 0 || helper_is_running(child))
			continue;
		if (inherited_filters < 0)
			inherited_filters = process_filter_count(getpid()) - supervisor->is_filtered;
		/* A shell that execs agentjail leaves it children of its own, as in `> >(tee log)`. */
		if (process_filter_count(child) > inherited_filters && kill(child, SIGKILL) == 0)
			found++;
	}
	return found;
}

static int64_t microseconds(struct timeval time)
{
	return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

pid_t descendants_reap(struct outcome *outcome, int *status, int flags)
{
	struct rusage usage;
	pid_t child = wait4(-1, status, WNOHANG | flags, &usage);

	if (child > 0 && !WIFSTOPPED(*status) && !WIFCONTINUED(*status) && !helper_reaped(child, *status)) {
		outcome->cpu_user_us += microseconds(usage.ru_utime);
		outcome->cpu_system_us += microseconds(usage.ru_stime);
		outcome->largest_process = MAX(outcome->largest_process, usage.ru_maxrss * 1024);
	}
	return child;
}

void descendants_end(struct supervisor *supervisor, const struct cgroup *cgroup)
{
	for (bool first = true; kill_children(supervisor) > 0; first = false) {
		if (first)
			cgroup_kill(cgroup);
		else
			poll(NULL, 0, 1);
		for (int status; descendants_reap(&supervisor->outcome, &status, __WALL) > 0;)
			continue;
	}
}
