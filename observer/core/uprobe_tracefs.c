/* Probes for kernels without uprobe_multi links, such as Debian 12's.
 *
 * A perf event of the "uprobe" kind takes a grace period to close, one after another, so short-lived
 * clients would leave a backlog of minutes. Here a probe is defined once in tracefs, and each process
 * gets a plain event on it, which is quick to close. The program hangs on one event and runs for all.
 *
 * That one event is for the first process, and outlives it. It must never be for the observer itself or
 * for all processes: that would put breakpoints into them, at offsets that a worker chose. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"
#include "observer/core/uprobe.h"
#include "observer/core/uprobe_backends.h"

#define GROUP "agentjail"
/* Takes the pid of the core. */
#define NAME_PREFIX "p%d_"
#define RELEASE_TRIES 300
#define RELEASE_PAUSE_MS 100

struct definition {
	char name[32];
	uint64_t event_id;
	/* Holds the event that the program hangs on. */
	int link;
};

struct probe_definitions {
	struct probe_point points[PROBE_POINTS_MAX];
	struct definition items[PROBE_POINTS_MAX];
	size_t count;
};

/* Set before the first run. */
static int tracefs = -1;

/* O_APPEND matters: opening this file to truncate it would delete everyone's probes. */
static int command(const char *line)
{
	AUTO_CLOSE int file = openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);

	return file < 0 ? negative_errno() : write_all(file, line, strlen(line));
}

/* The kernel refuses for a probe that is in use, as those of another running observer are. */
static void undefine(const char *name)
{
	AUTO_FREE char *line = must_format("-:" GROUP "/%s\n", name);

	command(line);
}

/* Returns how many it found. */
static size_t remove_leftovers(const char *prefix)
{
	int folder = openat(tracefs, "events/" GROUP, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *listing = folder < 0 ? NULL : fdopendir(folder);
	AUTO(strings_free) struct strings names = { 0 };

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (text_after(entry->d_name, prefix))
			strings_add(&names, entry->d_name);
	for (size_t i = 0; i < names.count; i++)
		undefine(names.items[i]);
	return names.count;
}

/* Debian and Ubuntu add levels above 2, and default to them. Those refuse perf events even to CAP_PERFMON. */
bool uprobes_need_admin(void)
{
	AUTO(buffer_free) struct buffer level = BUFFER_UP_TO(32);

	return tracefs >= 0 && read_file_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", &level) == 0 &&
	       strtol(buffer_text(&level), NULL, 10) > 2;
}

int uprobes_tracefs(void)
{
	return tracefs;
}

/* The kernel is still closing that core's events, one grace period after another. */
void uprobes_remove_left_by(pid_t core, int its_tracefs)
{
	AUTO_FREE char *prefix = must_format(NAME_PREFIX, core);

	tracefs = its_tracefs;
	for (int i = 0; i < RELEASE_TRIES && remove_leftovers(prefix) > 0; i++)
		poll(NULL, 0, RELEASE_PAUSE_MS);
}

/* A mount of its own, attached nowhere, so that it does not matter where or whether the host has one. */
int uprobe_tracefs_open(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return negative_errno();
	tracefs = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	if (tracefs < 0)
		return negative_errno();
	remove_leftovers("p");
	return 0;
}

static int open_event(const struct definition *definition, pid_t pid)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attributes),
		.config = definition->event_id,
		.disabled = true,
	};
	long event = syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? negative_errno() : (int)event;
}

static int define(const struct probe_job *job, const struct probe_point *point, struct definition *definition)
{
	AUTO(buffer_free) struct buffer id = BUFFER_UP_TO(32);
	uint64_t unique;

	definition->link = -1;
	if (getrandom(&unique, sizeof(unique), 0) < 0)
		return negative_errno();
	snprintf(definition->name, sizeof(definition->name), NAME_PREFIX "%016" PRIx64, getpid(), unique);
	AUTO_FREE char *line = must_format("%c:" GROUP "/%s /proc/self/fd/%d:0x%" PRIx64 "\n",
	                                   point->program == TLS_PROGRAM_LEAVE ? 'r' : 'p', definition->name,
	                                   job->file, point->offset);
	AUTO_FREE char *id_path = must_format("events/" GROUP "/%s/id", definition->name);
	int result = command(line);
	if (result == 0)
		result = read_file_at(tracefs, id_path, &id);
	if (result < 0)
		return result;
	definition->event_id = strtoull(buffer_text(&id), NULL, 10);

	AUTO_CLOSE int event = open_event(definition, job->pid);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = point->argument);
	if (event < 0)
		return event;
	definition->link = bpf_link_create(job->programs[point->program], event, BPF_PERF_EVENT, &options);
	return definition->link < 0 ? definition->link : 0;
}

int uprobe_tracefs_define(const struct probe_job *job, struct probe_definitions **definitions)
{
	struct probe_definitions *made = *definitions = must_calloc(1, sizeof(*made));
	int result = 0;

	for (; result == 0 && made->count < job->count; made->count++) {
		made->points[made->count] = job->points[made->count];
		result = define(job, &job->points[made->count], &made->items[made->count]);
	}
	return result;
}

bool uprobe_tracefs_fits(const struct probe_definitions *definitions, const struct probe_job *job)
{
	return definitions->count == job->count &&
	       !memcmp(definitions->points, job->points, job->count * sizeof(*job->points));
}

int uprobe_tracefs_attach(const struct probe_definitions *definitions, pid_t pid,
                          struct probe_handles *handles)
{
	for (size_t i = 0; i < definitions->count; i++) {
		int event = open_event(&definitions->items[i], pid);

		if (event < 0)
			return event;
		handles->fds[handles->count++] = event;
	}
	return 0;
}

void uprobe_tracefs_remove(struct probe_definitions *definitions)
{
	for (size_t i = 0; i < definitions->count; i++) {
		close_fd(&definitions->items[i].link);
		undefine(definitions->items[i].name);
	}
	free(definitions);
}
