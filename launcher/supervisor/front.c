#include "launcher/supervisor/front.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "launcher/confine/confine.h"

/* From the supervisor, with the signal to stop by, or 0. Real-time signals are queued, and stay in order. */
#define ORDER_SIGNAL SIGRTMIN

static void let_in(int number)
{
	sigset_t one, before;

	sigemptyset(&one);
	sigaddset(&one, number);
	sigprocmask(SIG_UNBLOCK, &one, &before);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

/* The command may have continued meanwhile. Then either a later order is pending, or the SIGCONT that
 * follows that order is still to come, and will undo this stop. */
static void stop_by(int stop_signal)
{
	sigset_t pending;

	raise(stop_signal);
	if (sigpending(&pending) == 0 && !sigismember(&pending, ORDER_SIGNAL))
		let_in(stop_signal);
}

static void exit_if_ended(pid_t supervisor)
{
	int status;

	if (waitpid(supervisor, &status, WNOHANG) != supervisor)
		return;
	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	raise(WTERMSIG(status));
	_exit(128 + WTERMSIG(status));
}

/* The terminal's signals reach the supervisor too, except a hang-up, which goes to the session's leader. */
static bool is_for_front_alone(const siginfo_t *info, pid_t supervisor)
{
	if (info->si_code == SI_KERNEL)
		return info->si_signo == SIGHUP && getsid(0) == getpid();
	return info->si_pid != supervisor && info->si_pid != getpid();
}

static _Noreturn void front_main(const sigset_t *awaited, pid_t supervisor)
{
	struct error ignored;

	/* If either fails, the supervisor's does too, and ends the run. */
	(void)capabilities_drop(NULL, &ignored);
	(void)seccomp_limit_self();
	for (siginfo_t info;;) {
		int number = sigwaitinfo(awaited, &info);

		if (number == SIGCHLD)
			exit_if_ended(supervisor);
		else if (number == ORDER_SIGNAL && info.si_pid == supervisor && info.si_int)
			stop_by(info.si_int);
		else if (number > 0 && number != ORDER_SIGNAL && is_for_front_alone(&info, supervisor))
			sigqueue(supervisor, number, (union sigval){ .sival_int = info.si_pid });
	}
}

static bool has_terminal(void)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

	return terminal >= 0;
}

pid_t front_start(const sigset_t *passed_on, struct error *error)
{
	sigset_t awaited = *passed_on;

	if (!has_terminal())
		return 0;
	sigaddset(&awaited, ORDER_SIGNAL);
	sigprocmask(SIG_BLOCK, &awaited, NULL);
	pid_t front = getpid(), supervisor = fork();
	if (supervisor < 0)
		return FAIL_ERRNO(error, "cannot start a process");
	if (supervisor > 0)
		front_main(&awaited, supervisor);
	/* Whoever kills the job means the run. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != front)
		raise(SIGKILL);
	return front;
}

void front_stop(pid_t front, int stop_signal)
{
	/* SIGSTOP cannot be left pending as stop_by() needs, so it is sent from here, in order. */
	if (front && stop_signal == SIGSTOP)
		kill(front, SIGSTOP);
	else if (front)
		sigqueue(front, ORDER_SIGNAL, (union sigval){ .sival_int = stop_signal });
}

void front_continue(pid_t front)
{
	if (!front)
		return;
	sigqueue(front, ORDER_SIGNAL, (union sigval){ .sival_int = 0 });
	kill(front, SIGCONT);
}
