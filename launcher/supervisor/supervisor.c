/* Waits for the command, and stands in for it toward the shell.
 *
 * Both are in the caller's process group, so the terminal's signals reach the command directly, and
 * only those sent to this process alone are passed on. When the command stops, so does this process:
 * that is what the shell is waiting to see. */
#include <fcntl.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

#include "common/cleanup.h"
#include "launcher/supervisor/run.h"

/* From SIGTERM to SIGKILL. */
#define GRACE_US 3000000

static const int handled_signals[] = {
	SIGCHLD,  SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
	SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGPIPE, SIGXFSZ,
};

struct supervisor {
	struct run *run;
	bool command_ended;
	/* On the monotonic clock; 0 for never. */
	int64_t timeout_at, kill_at;
};

static sigset_t handled_set(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
		sigaddset(&set, handled_signals[i]);
	return set;
}

void supervisor_block_signals(struct run *run)
{
	sigset_t set = handled_set();

	sigprocmask(SIG_BLOCK, &set, &run->caller_signals);
	/* If the caller left it ignored, the kernel would discard the command's status. */
	signal(SIGCHLD, SIG_DFL);
}

static bool should_forward(const struct run *run, const struct signalfd_siginfo *info)
{
	if (info->ssi_code == SI_TIMER || (pid_t)info->ssi_pid == getpid() ||
	    (pid_t)info->ssi_pid == run->command)
		return false;
	/* A hang-up goes to the session's leader alone; the terminal's other signals go to the group. */
	return info->ssi_code != SI_KERNEL || (info->ssi_signo == SIGHUP && getsid(0) == getpid()) ||
	       getpgid(run->command) != getpgrp();
}

static void stop_alongside(int stop_signal)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	sigset_t one, before;

	/* With no terminal there is no shell to wake us, and an agent could stall its own supervisor. */
	if (terminal < 0)
		return;
	sigemptyset(&one);
	sigaddset(&one, stop_signal);
	raise(stop_signal);
	pthread_sigmask(SIG_UNBLOCK, &one, &before);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void reap(struct supervisor *supervisor)
{
	struct run *run = supervisor->run;
	int status;

	for (pid_t child; (child = descendants_reap(run, &status, WUNTRACED)) > 0;) {
		if (child != run->command)
			continue;
		if (!WIFSTOPPED(status)) {
			run->wait_status = status;
			supervisor->command_ended = true;
		} else if (supervisor->kill_at == 0) {
			stop_alongside(WSTOPSIG(status));
		}
	}
}

static void on_signal(struct watch *watch, uint32_t events)
{
	struct supervisor *supervisor = watch->context;
	struct signalfd_siginfo info;

	(void)events;
	/* One at a time, so that a storm of signals cannot starve the gate. */
	if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCHLD)
		reap(supervisor);
	else if (!supervisor->command_ended && should_forward(supervisor->run, &info))
		kill(supervisor->run->command, (int)info.ssi_signo);
}

/* The timeout must hold even while this process is stopped, and only SIGCONT ends that. */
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
static int keep_deadlines(struct supervisor *supervisor)
{
	struct run *run = supervisor->run;
	int64_t now = supervisor->timeout_at || run->must_end ? time_monotonic_us() : 0;

	if (supervisor->timeout_at && now >= supervisor->timeout_at && !run->must_end)
		run->timed_out = run->must_end = true;
	if (run->must_end && supervisor->kill_at == 0) {
		supervisor->kill_at = now + GRACE_US;
		kill(run->command, SIGTERM);
		kill(run->command, SIGCONT);
	}
	if (supervisor->kill_at && now >= supervisor->kill_at) {
		kill(run->command, SIGKILL);
		return -1;
	}
	int64_t next = supervisor->kill_at ? supervisor->kill_at : supervisor->timeout_at;
	int64_t wait_ms = (next - now + 999) / 1000;
	return next == 0 ? -1 : wait_ms > INT_MAX ? INT_MAX : (int)wait_ms;
}

int supervisor_watch(struct run *run)
{
	const struct rule *timeout = policy_limit(&run->plan.policy, KEY_TIMEOUT);
	struct supervisor supervisor = { .run = run };
	sigset_t set = handled_set();
	AUTO_CLOSE int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	struct watch signals = { fd, on_signal, &supervisor };

	int r = fd < 0 ? negative_errno() : loop_add(run->loop, &signals, EPOLLIN);
	if (r >= 0 && timeout) {
		supervisor.timeout_at = time_monotonic_us() + (int64_t)timeout->number;
		r = wake_after(timeout->number);
	}
	if (r >= 0)
		child_release(run);
	while (r >= 0 && !supervisor.command_ended)
		r = loop_turn(run->loop, keep_deadlines(&supervisor));
	loop_remove(run->loop, &signals);
	if (!supervisor.command_ended)
		child_abandon(run);
	return r;
}
