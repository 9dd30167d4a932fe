#include "launcher/supervisor/child.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "common/record.h"
#include "common/store.h"
#include "launcher/confine/confine.h"
#include "launcher/gate/calls/traps.h"
#include "launcher/gate/gate.h"

#define AWAKE_US 500

/* What the child tells the supervisor: whether it may mount, and that it is confined. */
struct progress {
	int result;
	struct error error;
};

/* The other side is about to speak, and waking an idle processor takes longer than it will. */
static void stay_awake_for(int channel)
{
	int64_t until = time_monotonic_us() + AWAKE_US;

	while (poll(&(struct pollfd){ .fd = channel, .events = POLLIN }, 1, 0) == 0 &&
	       time_monotonic_us() < until)
		sched_yield();
}

/* After the mounts, so that the folder is the one that the jail sees. */
static int enter_workspace(struct confinement *confinement, struct error *error)
{
	if (chdir(confinement->plan->workspace) < 0)
		return FAIL_ERRNO(error, "cannot enter %s", confinement->plan->workspace);
	return 0;
}

static int drop_descriptors(struct confinement *confinement, struct error *error)
{
	(void)confinement;
	if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return FAIL_ERRNO(error, "cannot close the inherited descriptors");
	return 0;
}

/* Order matters: mounts need the capabilities that a later step drops, Landlock must see the paths as
 * mounted, and the filter comes last because it refuses calls that the others use. */
static const struct step {
	int (*take)(struct confinement *, struct error *);
	bool is_reported;
} steps[] = {
	{ drop_descriptors, false }, { landlock_begin, false },    { mounts_unshare, true },
	{ mounts_arrange, false },   { capabilities_drop, false }, { enter_workspace, false },
	{ landlock_enforce, false }, { seccomp_install, true },
};

static _Noreturn void become_command(const struct child *child, const struct plan *plan)
{
	char *const *command = plan->command.items;

	sigprocmask(SIG_SETMASK, &child->signals, NULL);
	environ = plan->environment.items;
	execvp(plan->program ? plan->program : command[0], command);

	int cause = errno;
	bool is_refused = cause == EACCES && plan->program && access(plan->program, X_OK) == 0;
	say("cannot run %s: %s%s", command[0], strerror(cause),
	    is_refused ? " (it or its interpreter is not granted; ask agentjail why exec PATH)" : "");
	_exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static _Noreturn void child_main(const struct child *child, const struct plan *plan, int channel)
{
	AUTO_FREE char *control_folder = store_part_path(&plan->places, STORE_LIVE, NULL);
	struct confinement confinement = {
		.plan = plan, .filter = child->filter, .staging = control_folder, .listener = -1
	};
	struct progress progress = { 0 };
	char go;

	traps_list(&child->filter, &confinement.traps);
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		progress.result = steps[i].take(&confinement, &progress.error);
		if (progress.result >= 0 && !steps[i].is_reported)
			continue;
		int sent = message_send(channel, &progress, sizeof(progress), &confinement.listener,
		                        confinement.listener >= 0);
		if (sent < 0 || progress.result < 0)
			_exit(EXIT_OWN_FAILURE);
	}
	/* A change of credentials clears this, so it comes after the steps. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	stay_awake_for(channel);
	if (read(channel, &go, 1) != 1)
		_exit(EXIT_OWN_FAILURE);
	become_command(child, plan);
}

int child_start(struct child *child, const struct plan *plan, const struct cgroup *cgroup,
                struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	AUTO_CLOSE int child_end = ends[1];
	child->channel = ends[0];
	child->filter = filter_options_for(plan, plan->layers[LAYER_GATE] && gate_lacks_getfd());
	child->pid = cgroup_fork(cgroup);
	if (child->pid < 0)
		return FAIL_ERRNO(error, "cannot start a process");
	if (child->pid == 0) {
		close(child->channel);
		child_main(child, plan, child_end);
	}
	return 0;
}

static int await_progress(struct child *child, struct error *error)
{
	struct progress progress;

	stay_awake_for(child->channel);
	if (message_receive(child->channel, &progress, sizeof(progress), &child->listener, 1) < 0)
		progress.result =
		        FAIL(&progress.error, ECHILD, "the process died while it was being confined");
	if (progress.result < 0) {
		*error = progress.error;
		child_abandon(child);
	}
	return progress.result;
}

int child_await_namespace(struct child *child, struct error *error)
{
	AUTO_FREE char *path = must_format("/proc/%d/ns/mnt", child->pid);
	int r = await_progress(child, error);

	if (r >= 0)
		child->mount_namespace = open(path, O_RDONLY | O_CLOEXEC);
	return r;
}

int child_await_confined(struct child *child, struct error *error)
{
	int r = child->is_confined ? 0 : await_progress(child, error);

	child->is_confined = r >= 0;
	return r;
}

void child_release(struct child *child)
{
	(void)send(child->channel, "", 1, MSG_NOSIGNAL);
	close_fd(&child->channel);
}

void child_abandon(struct child *child)
{
	close_fd(&child->channel);
	if (child->pid > 0) {
		kill(child->pid, SIGKILL);
		waitpid(child->pid, NULL, 0);
	}
	child->pid = 0;
}
