#include "observer/core/spawner.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "observer/core/cgroups.h"
#include "observer/core/privileges.h"
#include "observer/core/uprobe.h"
#include "observer/core/worker_program.h"

/* The spawner's descriptor of agentjail-worker. */
#define PROGRAM (CORE_SOCKET + 1)

struct spawn_order {
	/* What comes with the order: otherwise, the socket of a worker to start. */
	bool is_tracefs;
	uid_t uid;
	gid_t gid;
};

static int spawner = -1;

/* Stopping the service sends SIGTERM to all its processes, and then waits for them. So this one defers it
 * for the short task, but not while it waits for runs to end. */
static int sweep(pid_t core, int tracefs, const sigset_t *deferred)
{
	if (tracefs >= 0)
		uprobes_remove_left_by(core, tracefs);
	sigprocmask(SIG_UNBLOCK, deferred, NULL);
	cgroups_remove_left_by(core);
	return 0;
}

static int take_orders(pid_t core, bool shields_workers)
{
	struct error error;
	sigset_t deferred;
	int tracefs = -1;

	if (privileges_keep_for_spawner(shields_workers, &error) < 0) {
		say("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	prctl(PR_SET_NAME, "observer-spawn");
	signal(SIGCHLD, SIG_IGN);
	sigemptyset(&deferred);
	sigaddset(&deferred, SIGTERM);
	sigprocmask(SIG_BLOCK, &deferred, NULL);
	for (;;) {
		struct spawn_order order;
		AUTO_CLOSE int socket = -1;

		if (message_receive(CORE_SOCKET, &order, sizeof(order), &socket, 1) < 0) {
			close(CORE_SOCKET);
			return sweep(core, tracefs, &deferred);
		}
		if (order.is_tracefs) {
			tracefs = take_fd(&socket);
			continue;
		}
		/* If the fork fails, the socket closes, and that tells the core. */
		if (fork() != 0)
			continue;
		/* The worker keeps nothing of the spawner's. Its own socket takes the place of this one's. */
		if (close_range(PROGRAM, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
		    privileges_become_worker(order.uid, order.gid) < 0)
			error_set_errno(&error, "cannot become user %u", order.uid);
		else
			(void)worker_program_run(PROGRAM, socket, (char *[]){ (char[]){ "run" }, NULL },
			                         &error);
		say("%s", error.text);
		_exit(EXIT_OWN_FAILURE);
	}
}

int spawner_start(bool shields_workers, struct error *error)
{
	AUTO_CLOSE int program = worker_program_open(error);
	int pair[2];

	if (program < 0)
		return program;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	pid_t core = getpid(), pid = fork();
	if (pid < 0)
		return FAIL_ERRNO(error, "cannot start the spawner");
	if (pid == 0) {
		/* Away from the terminal, so that after Ctrl-C the workers can still finish their records. */
		if (setsid() < 0 || dup2(theirs, CORE_SOCKET) < 0 || dup2(program, PROGRAM) < 0 ||
		    close_range(PROGRAM + 1, ~0U, 0) < 0)
			_exit(EXIT_OWN_FAILURE);
		_exit(take_orders(core, shields_workers));
	}
	spawner = take_fd(&ours);
	return 0;
}

int spawner_fd(void)
{
	return spawner;
}

int spawner_share_tracefs(struct error *error)
{
	const struct spawn_order order = { .is_tracefs = true };
	int tracefs = uprobes_tracefs();
	int r = tracefs < 0 ? 0 : message_send(spawner, &order, sizeof(order), &tracefs, 1);

	return r < 0 ? FAIL(error, -r, "cannot reach the spawner: %s", strerror(-r)) : 0;
}

int spawner_spawn(uid_t uid, gid_t gid)
{
	const struct spawn_order order = { .uid = uid, .gid = gid };
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return negative_errno();
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	int r = message_send(spawner, &order, sizeof(order), &theirs, 1);
	return r < 0 ? r : take_fd(&ours);
}
