#include "observer/core/spawner.h"

#include <cap-ng.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "observer/core/cgroups.h"
#include "observer/core/privileges.h"
#include "observer/core/uprobe.h"

struct spawn_order {
	/* What comes with the order: otherwise, the socket of a worker to start. */
	bool is_tracefs;
	uid_t uid;
	gid_t gid;
};

static int spawner = -1;

static int become_user(const struct spawn_order *order)
{
	if (setgroups(0, NULL) < 0 || setresgid(order->gid, order->gid, order->gid) < 0 ||
	    setresuid(order->uid, order->uid, order->uid) < 0)
		return negative_errno();
	/* The kernel has done this for any user but root. */
	capng_clear(CAPNG_SELECT_CAPS);
	if (capng_apply(CAPNG_SELECT_CAPS) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return -EPERM;
	return 0;
}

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

static int take_orders(pid_t core_pid, int core, int (*work)(int socket))
{
	struct error error;
	sigset_t deferred;
	int tracefs = -1;

	if (privileges_keep_for_spawner(&error) < 0) {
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

		if (message_receive(core, &order, sizeof(order), &socket, 1) < 0) {
			close(core);
			return sweep(core_pid, tracefs, &deferred);
		}
		if (order.is_tracefs) {
			tracefs = take_fd(&socket);
			continue;
		}
		/* If the fork fails, the socket closes, and that tells the core. */
		if (fork() != 0)
			continue;
		/* The worker keeps nothing of the spawner's. Its own socket takes the place of this one's. */
		if (dup2(socket, core) < 0 || close_range((unsigned)core + 1, ~0U, 0) < 0)
			_exit(EXIT_OWN_FAILURE);
		prctl(PR_SET_NAME, "observer-worker");
		_exit(become_user(&order) < 0 ? EXIT_OWN_FAILURE : work(core));
	}
}

int spawner_start(int (*work)(int socket), struct error *error)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	pid_t core = getpid(), pid = fork();
	if (pid < 0)
		return FAIL_ERRNO(error, "cannot start the spawner");
	if (pid == 0) {
		const int first = STDERR_FILENO + 1;

		/* Away from the terminal, so that after Ctrl-C the workers can still finish their records. */
		if (setsid() < 0 || dup2(theirs, first) < 0 || close_range(first + 1, ~0U, 0) < 0)
			_exit(EXIT_OWN_FAILURE);
		_exit(take_orders(core, first, work));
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
