#include "report/record/usage.h"

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/proc.h"
#include "common/text.h"

#define PROCESSES_MAX 65536

static void add_children(pid_t pid, struct pids *pids)
{
	AUTO_FREE char *path = must_format("/proc/%d/task", pid);
	AUTO_CLOSEDIR DIR *threads = opendir(path);

	for (struct dirent *thread; threads && (thread = readdir(threads));) {
		AUTO_FREE char *children = must_format("%s/children", thread->d_name);

		if (*thread->d_name != '.')
			(void)pids_read(pids, dirfd(threads), children);
	}
}

struct usage usage_under(pid_t supervisor)
{
	AUTO(pids_free) struct pids pids = { 0 };
	struct usage usage = { 0 };

	pids_add(&pids, supervisor);
	for (size_t i = 0; i < pids.count && i < PROCESSES_MAX; i++) {
		struct process_status task;

		if (process_read_status(pids.items[i], &task) < 0)
			continue;
		add_children(pids.items[i], &pids);
		usage.cpu_us += (uint64_t)(task.cpu_ticks * 1000000 / sysconf(_SC_CLK_TCK));
		/* The janitor is the supervisor's first child, and no part of the jail. */
		if (i > 0 && task.state != 'Z' && !(i == 1 && text_equals(task.comm, "agentjail-clean"))) {
			usage.memory += (uint64_t)(task.resident_pages * sysconf(_SC_PAGESIZE));
			usage.processes++;
		}
	}
	return usage;
}
