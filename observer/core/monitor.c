#include "observer/core/monitor.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "common/path.h"
#include "common/record.h"
#include "observer/core/process.h"
#include "observer/core/uprobe.h"
#include "observer/shared/container_id.h"

#define TICK_MS 250

/* A result of 0 or more from an opener is a descriptor for the worker. */
static int open_maps(struct run *run, const struct process *process, const struct request *request)
{
	(void)run;
	(void)request;
	int maps = openat(process->folder, "maps", O_RDONLY | O_CLOEXEC);
	return maps < 0 ? negative_errno() : maps;
}

static int open_mapped(struct run *run, const struct process *process, const struct request *request)
{
	return process_open_mapped(process, request->mapping,
	                           run->terms.flags & RUN_ANY_TASK ? 0 : run->terms.uid);
}

static int attach(struct run *run, const struct process *process, const struct request *request)
{
	if (request->point_count > PROBE_POINTS_MAX)
		return -EINVAL;
	AUTO_CLOSE int file = open_mapped(run, process, request);
	if (file < 0)
		return file;
	return uprobe_attach(run->uprobes, process->pid, process->pidfd, file, request->points,
	                     request->point_count);
}

static int open_arguments(struct run *run, const struct process *process, const struct request *request)
{
	(void)run;
	(void)request;
	int arguments = openat(process->folder, "cmdline", O_RDONLY | O_CLOEXEC);
	return arguments < 0 ? negative_errno() : arguments;
}

static int open_runtime_file(struct run *run, const struct process *process, const struct request *request)
{
	char id[CONTAINER_ID_SIZE];

	(void)run;
	(void)request;
	return container_id_of(process->cgroup, id) ? container_open_runtime_file(id) : -ENOENT;
}

static const struct permitted_request {
	int (*serve)(struct run *run, const struct process *process, const struct request *request);
	bool opens;
	/* The run must have these flags. */
	enum run_flags needs;
} permitted_requests[REQUEST_KINDS] = {
	[REQUEST_OPEN_MAPS] = { open_maps, true, 0 },
	[REQUEST_OPEN_MAPPED] = { open_mapped, true, 0 },
	[REQUEST_ATTACH] = { attach, false, 0 },
	[REQUEST_OPEN_ARGUMENTS] = { open_arguments, true, RUN_ATTACHED },
	[REQUEST_OPEN_RUNTIME_FILE] = { open_runtime_file, true, RUN_ATTACHED },
};

static bool run_includes(const struct run *run, const struct process *process)
{
	const struct run_terms *terms = &run->terms;
	struct error unused;

	return path_is_within(process->cgroup, terms->cgroup->path) &&
	       (terms->flags & RUN_ANY_TASK ||
	        process_check_owner(process, terms->uid, terms->gid, &unused) == 0);
}

static int judge_and_serve(struct run *run, const struct request *request)
{
	AUTO(process_close) struct process process = NO_PROCESS;
	int r = run->is_published ? process_open(&process, request->pid) : -ESRCH;

	if (r < 0)
		return r;
	if (!run_includes(run, &process) || permitted_requests[request->kind].needs & ~run->terms.flags)
		return -EPERM;
	return permitted_requests[request->kind].serve(run, &process, request);
}

/* Fails if the worker has ended, sends nonsense, or does not read its answers. */
static int answer_request(struct run *run)
{
	struct request request;
	int r = message_receive(run->requests, &request, sizeof(request), NULL, 0);

	if (r < 0 || request.kind >= REQUEST_KINDS)
		return -EBADMSG;
	r = judge_and_serve(run, &request);
	AUTO_CLOSE int opened = permitted_requests[request.kind].opens ? r : -1;
	const struct answer answer = { .result = r < 0 ? r : 0 };
	return message_send(run->requests, &answer, sizeof(answer), &opened, opened >= 0 ? 1 : 0);
}

/* With one at a time under way, there is always room for the last notice. */
static void tell_losses(const struct run *run, struct notice *told)
{
	struct notice notice = { 0 };
	int unread = 0;

	run_read_losses(run, notice.lost);
	if (memcmp(notice.lost, told->lost, sizeof(notice.lost)) == 0 ||
	    ioctl(run->notices, SIOCOUTQ, &unread) < 0 || unread > 0)
		return;
	if (message_send(run->notices, &notice, sizeof(notice), NULL, 0) == 0)
		*told = notice;
}

static void stop(struct run *run)
{
	struct notice notice = { .is_last = true };

	run_stop(run, notice.lost);
	(void)message_send(run->notices, &notice, sizeof(notice), NULL, 0);
}

enum {
	WATCH_WORKER,
	WATCH_CLIENT,
	WATCHES
};

/* A client that dies leaves its jail running, and that is still worth recording. */
static bool client_finishes(struct pollfd *client)
{
	char byte;
	bool spoke = recv(client->fd, &byte, 1, MSG_DONTWAIT) > 0;

	client->fd = -1;
	return spoke;
}

void monitor_run(struct run *run, int client)
{
	struct pollfd watches[WATCHES] = {
		[WATCH_WORKER] = { .fd = run->requests, .events = POLLIN },
		[WATCH_CLIENT] = { .fd = client, .events = POLLIN },
	};
	struct notice told = { 0 };
	int64_t next_tick_us = 0;

	if (fcntl(run->requests, F_SETFL, O_NONBLOCK) < 0)
		return;
	while (TEMP_FAILURE_RETRY(poll(watches, WATCHES, TICK_MS)) >= 0) {
		if (watches[WATCH_WORKER].revents && answer_request(run) < 0)
			return;
		if (watches[WATCH_CLIENT].revents) {
			if (client_finishes(&watches[WATCH_CLIENT]))
				stop(run);
			else
				cgroup_kill_if_ours(run->terms.cgroup);
		}
		if (!run->is_published || time_monotonic_us() < next_tick_us)
			continue;
		next_tick_us = time_monotonic_us() + TICK_MS * INT64_C(1000);
		if (watches[WATCH_CLIENT].fd < 0 && !cgroup_is_populated(run->terms.cgroup))
			stop(run);
		else
			tell_losses(run, &told);
	}
}
