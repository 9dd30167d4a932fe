/* The supervisor and the command are in the caller's process group, so the terminal's signals reach the
 * command directly, and only those sent to this process alone are passed on. This process does not stop when
 * the command does; see front.h. */
#include "launcher/supervisor/supervisor.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

#include "common/cleanup.h"
#include "launcher/confine/confine.h"
#include "launcher/supervisor/descendants.h"
#include "launcher/supervisor/front.h"

/* From SIGTERM to SIGKILL. */
#define GRACE_US 3000000

static const int handled_signals[] = {
	SIGCHLD,  SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
	SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGPIPE, SIGXFSZ,
};

struct waiting {
	struct supervisor *supervisor;
	bool command_ended;
	/* On the monotonic clock; 0 for never. */
	int64_t kill_at;
};

static sigset_t handled_set(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
		sigaddset(&set, handled_signals[i]);
	return set;
}

void supervisor_block_signals(struct supervisor *supervisor)
{
	sigset_t set = handled_set();

	sigprocmask(SIG_BLOCK, &set, &supervisor->child.signals);
	/* If the caller left it ignored, the kernel would discard the command's status. */
	signal(SIGCHLD, SIG_DFL);
}

int supervisor_leave_front(struct supervisor *supervisor, struct error *error)
{
	sigset_t set = handled_set();
	pid_t front = front_start(&set, error);

	supervisor->front = MAX(front, 0);
	return MIN(front, 0);
}

static bool should_forward(const struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	bool is_passed_on = supervisor->front && (pid_t)info->ssi_pid == supervisor->front;
	pid_t sender = is_passed_on ? info->ssi_int : (pid_t)info->ssi_pid;

	if (info->ssi_code == SI_TIMER || sender == getpid() || sender == supervisor->child.pid)
		return false;
	/* A hang-up goes to the session's leader alone; the terminal's other signals go to the group. */
	return info->ssi_code != SI_KERNEL || (info->ssi_signo == SIGHUP && getsid(0) == getpid()) ||
	       getpgid(supervisor->child.pid) != getpgrp();
}

static void reap(struct waiting *waiting)
{
	struct supervisor *supervisor = waiting->supervisor;
	const int changes = WUNTRACED | WCONTINUED;
	int status;

	for (pid_t child; (child = descendants_reap(&supervisor->outcome, &status, changes)) > 0;) {
		if (child != supervisor->child.pid)
			continue;
		if (WIFSTOPPED(status)) {
			front_stop(supervisor->front, WSTOPSIG(status));
		} else if (WIFCONTINUED(status)) {
			front_continue(supervisor->front);
		} else {
			supervisor->outcome.wait_status = status;
			waiting->command_ended = true;
		}
	}
}

static void on_signal(struct watch *watch, uint32_t events)
{
	struct waiting *waiting = watch->context;
	struct signalfd_siginfo info;

	(void)events;
	/* One at a time, so that a storm of signals cannot starve the gate. */
	if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCHLD)
		reap(waiting);
	else if (!waiting->command_ended && should_forward(waiting->supervisor, &info))
		kill(waiting->supervisor->child.pid, (int)info.ssi_signo);
}

/* The timeout must hold even if the whole job gets SIGSTOP, and only SIGCONT ends that. */
static int wake_after(uint64_t microseconds)
{
	struct sigevent notice = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct itimerspec when = {
		.it_value = { (time_t)(microseconds / 1000000), (long)(microseconds % 1000000 * 1000) },
		.it_interval = { 1, 0 },
	};
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &notice, &timer) < 0 || timer_settime(timer, 0, &when, NULL) < 0)
		return negative_errno();
	return 0;
}

/* Acts on what is due, and returns the milliseconds to the next deadline, or -1. */
static int keep_deadlines(struct waiting *waiting)
{
	struct supervisor *supervisor = waiting->supervisor;
	int64_t now = supervisor->timeout_at || supervisor->must_end ? time_monotonic_us() : 0;

	if (supervisor->stop_cause) {
		supervisor->outcome.stopped_on = supervisor->stop_cause;
		kill(supervisor->child.pid, SIGKILL);
		return -1;
	}
	if (supervisor->timeout_at && now >= supervisor->timeout_at && !supervisor->must_end)
		supervisor->outcome.timed_out = supervisor->must_end = true;
	if (supervisor->must_end && waiting->kill_at == 0) {
		waiting->kill_at = now + GRACE_US;
		kill(supervisor->child.pid, SIGTERM);
		kill(supervisor->child.pid, SIGCONT);
	}
	if (waiting->kill_at && now >= waiting->kill_at) {
		kill(supervisor->child.pid, SIGKILL);
		return -1;
	}
	int64_t next = waiting->kill_at ? waiting->kill_at : supervisor->timeout_at;
	int64_t wait_ms = (next - now + 999) / 1000;
	return next == 0 ? -1 : wait_ms > INT_MAX ? INT_MAX : (int)wait_ms;
}

bool supervisor_is_due_to_end(struct supervisor *supervisor)
{
	struct outcome *outcome = &supervisor->outcome;
	siginfo_t ended = { 0 };
	sigset_t pending;

	sigemptyset(&pending);
	sigpending(&pending);
	(void)waitid(P_PID, (id_t)supervisor->child.pid, &ended, WEXITED | WNOHANG | WNOWAIT);
	if (ended.si_pid) {
		outcome->wait_status =
		        ended.si_code == CLD_EXITED ? W_EXITCODE(ended.si_status, 0) : ended.si_status;
		return true;
	}
	if (supervisor->timeout_at && time_monotonic_us() >= supervisor->timeout_at && !supervisor->must_end)
		outcome->timed_out = supervisor->must_end = true;
	outcome->wait_status = SIGKILL;
	return supervisor->must_end || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP);
}

int supervisor_watch(struct supervisor *supervisor, const struct rule *timeout)
{
	struct waiting waiting = { .supervisor = supervisor };
	sigset_t set = handled_set();
	AUTO_CLOSE int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	struct watch signals = { fd, on_signal, &waiting };

	int r = fd < 0 ? negative_errno() : loop_add(supervisor->loop, &signals, EPOLLIN);
	if (r >= 0 && timeout) {
		supervisor->timeout_at = time_monotonic_us() + (int64_t)timeout->number;
		r = wake_after(timeout->number);
	}
	if (r >= 0) {
		child_release(&supervisor->child);
		/* While the command starts, and before anything of the jail's is read. */
		r = seccomp_limit_self();
		supervisor->is_filtered = r >= 0;
	}
	while (r >= 0 && !waiting.command_ended)
		r = loop_turn(supervisor->loop, keep_deadlines(&waiting));
	loop_remove(supervisor->loop, &signals);
	front_continue(supervisor->front);
	if (!waiting.command_ended)
		child_abandon(&supervisor->child);
	return r;
}
