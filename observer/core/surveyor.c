#include "observer/core/surveyor.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "common/path.h"
#include "common/places.h"
#include "observer/core/privileges.h"
#include "observer/core/worker_program.h"
#include "observer/shared/container_id.h"
#include "observer/shared/survey_order.h"

/* A workload's file system can make a reader wait for ever. */
#define SURVEY_WAIT_MS 120000

/* Returns a copy that outlives an exec, and lies beyond CORE_SOCKET. */
static int bequeath(int fd)
{
	AUTO_CLOSE int original = fd;

	return original < 0 ? -1 : fcntl(original, F_DUPFD, CORE_SOCKET + 1);
}

static void read_link(int folder, const char *name, char target[PATH_MAX])
{
	if (readlinkat(folder, name, target, PATH_MAX - 1) <= 0 || target[0] != '/')
		memcpy(target, "/", sizeof("/"));
}

static void open_process(struct survey_order *order, pid_t pid)
{
	AUTO(process_close) struct process process = NO_PROCESS;

	if (order->environment_count == ENVIRONMENTS_MAX || process_open(&process, pid) < 0 ||
	    !path_is_within(process.cgroup, order->cgroup))
		return;
	int environment = bequeath(openat(process.folder, "environ", O_RDONLY | O_CLOEXEC));
	if (environment < 0)
		return;
	order->environments[order->environment_count++] = environment;
	if (order->root >= 0)
		return;
	order->root = bequeath(openat(process.folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (order->root < 0)
		return;
	order->arguments = bequeath(openat(process.folder, "cmdline", O_RDONLY | O_CLOEXEC));
	read_link(process.folder, "cwd", order->cwd);
	read_link(process.folder, "root", order->root_path);
}

static void open_workload(struct survey_order *order, const struct survey_terms *terms)
{
	AUTO(pids_free) struct pids pids = target_processes(terms->cgroup);
	pid_t named = terms->options->target.pid;
	char container[CONTAINER_ID_SIZE];

	memcpy(order->cgroup, terms->cgroup->path, sizeof(order->cgroup));
	memcpy(order->run, terms->run, sizeof(order->run));
	if (named)
		open_process(order, named);
	for (size_t i = 0; i < pids.count; i++)
		if (pids.items[i] != named)
			open_process(order, pids.items[i]);
	order->has_more_processes = pids.count > ENVIRONMENTS_MAX;
	if (container_id_of(order->cgroup, container))
		order->runtime_file = bequeath(container_open_runtime_file(container));
}

/* In the child, which still has root's end of the socket, and leaves the order there for itself. */
static int become_surveyor(const struct surveyor *surveyor, const struct survey_terms *terms, int socket,
                           struct error *error)
{
	static struct survey_order order = { .root = -1, .arguments = -1, .runtime_file = -1 };
	struct places places;
	int program = worker_program_open(error);
	int r = program < 0 ? program : places_find(&places, error);

	if (r < 0)
		return r;
	order.settings = bequeath(surveyor->settings);
	order.rows = bequeath(surveyor->rows);
	open_workload(&order, terms);
	/* The profiles are looked for in root's home, not in its user's. */
	if (setenv("HOME", places.home, true) < 0 ||
	    message_send(surveyor->socket, &order, sizeof(order), NULL, 0) < 0 ||
	    privileges_become_surveyor(terms->uid, terms->gid) < 0)
		return FAIL_ERRNO(error, "cannot start the surveyor");
	return worker_program_run(program, socket, terms->options->argv, error);
}

int surveyor_start(struct surveyor *surveyor, const struct survey_terms *terms, struct error *error)
{
	int pair[2];

	surveyor->settings = memfd_create("agentjail-settings", MFD_CLOEXEC);
	surveyor->rows = memfd_create("agentjail-rules", MFD_CLOEXEC);
	if (surveyor->settings < 0 || surveyor->rows < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_ERRNO(error, "cannot prepare the surveyor");
	AUTO_CLOSE int theirs = pair[1];
	surveyor->socket = pair[0];
	surveyor->pid = fork();
	if (surveyor->pid == 0) {
		(void)become_surveyor(surveyor, terms, theirs, error);
		say("%s", error->text);
		_exit(EXIT_OWN_FAILURE);
	}
	return surveyor->pid < 0 ? FAIL_ERRNO(error, "cannot start the surveyor") : 0;
}

static void end_process(struct surveyor *surveyor)
{
	if (surveyor->pid > 0 && kill(surveyor->pid, SIGKILL) == 0)
		(void)waitpid(surveyor->pid, NULL, 0);
	surveyor->pid = 0;
}

int surveyor_finish(struct surveyor *surveyor, const struct error *lsm_missing, int events,
                    struct error *error)
{
	struct survey_result outcome = { 0 };
	int r = message_send(surveyor->socket, lsm_missing, sizeof(*lsm_missing), &events, 1);

	if (r == 0)
		r = message_await(surveyor->socket, SURVEY_WAIT_MS, &outcome, sizeof(outcome), NULL, 0);
	end_process(surveyor);
	if (r < 0)
		return FAIL(error, -r, "the survey of the workload did not finish: %s", strerror(-r));
	if (outcome.result < 0)
		return FAIL(error, EINVAL, "%.*s", (int)sizeof(outcome.error.text) - 1, outcome.error.text);
	surveyor->is_incomplete = outcome.is_incomplete;
	return 0;
}

void surveyor_close(struct surveyor *surveyor)
{
	end_process(surveyor);
	close_fd(&surveyor->socket);
	close_fd(&surveyor->settings);
	close_fd(&surveyor->rows);
}
