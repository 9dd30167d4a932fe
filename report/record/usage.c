#include "report/record/usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"

#define PROCESSES_MAX 65536

/* As proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_USER_TIME = 14,
	STAT_CHILDREN_SYSTEM_TIME = 17,
	STAT_START_TIME = 22,
	STAT_RESIDENT = 24,
};

bool task_read_status(pid_t pid, struct task_status *status)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(4096);
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	char *rest = read_file_at(AT_FDCWD, path, &text) < 0 ? NULL : strrchr(buffer_text(&text), ')');
	if (!rest || !strsep(&rest, " "))
		return false;
	*status = (struct task_status){ .is_zombie = rest && *rest == 'Z',
		                        .is_janitor = strstr(text.data, " (agentjail-clean)") != NULL };
	for (int field = STAT_STATE; rest && field <= STAT_RESIDENT; field++) {
		uint64_t number = strtoull(strsep(&rest, " "), NULL, 10);

		if (field >= STAT_USER_TIME && field <= STAT_CHILDREN_SYSTEM_TIME)
			status->cpu_ticks += number;
		else if (field == STAT_START_TIME)
			status->start_ticks = number;
		else if (field == STAT_RESIDENT)
			status->resident_pages = number;
	}
	return true;
}

static void add_children(pid_t pid, pid_t *pids, size_t *count)
{
	char path[300];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	AUTO_CLOSEDIR DIR *threads = opendir(path);
	for (struct dirent *thread; threads && (thread = readdir(threads));) {
		AUTO(buffer_free) struct buffer list = BUFFER_UP_TO((size_t)8 * PROCESSES_MAX);

		snprintf(path, sizeof(path), "%s/children", thread->d_name);
		if (*thread->d_name == '.' || read_file_at(dirfd(threads), path, &list) < 0)
			continue;
		char *rest = list.data;
		for (long child; rest && *count < PROCESSES_MAX && (child = strtol(rest, &rest, 10)) > 0;)
			pids[(*count)++] = (pid_t)child;
	}
}

struct usage usage_under(pid_t supervisor)
{
	AUTO_FREE pid_t *pids = must_calloc(PROCESSES_MAX, sizeof(pid_t));
	struct usage usage = { 0 };
	size_t count = 0;

	pids[count++] = supervisor;
	for (size_t i = 0; i < count; i++) {
		struct task_status task;

		if (!task_read_status(pids[i], &task))
			continue;
		add_children(pids[i], pids, &count);
		usage.cpu_us += task.cpu_ticks * 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
		/* The janitor is the supervisor's first child, and no part of the jail. */
		if (i > 0 && !task.is_zombie && !(i == 1 && task.is_janitor)) {
			usage.memory += task.resident_pages * (uint64_t)sysconf(_SC_PAGESIZE);
			usage.processes++;
		}
	}
	return usage;
}
