#include "launcher/supervisor/janitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "launcher/confine/confine.h"
#include "launcher/helpers/helpers.h"
#include "launcher/supervisor/control.h"

static void remove_jail(const struct janitor *janitor)
{
	cgroup_remove(janitor->cgroup);
	remains_remove(&janitor->remains);
}

/* False if the supervisor is gone. */
static bool await_word(void)
{
	char byte;

	return TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) == 1;
}

/* The supervisor's first word says that the jail has ended. A second says that it has removed the control
 * files itself. */
static _Noreturn void janitor_main(const struct janitor *janitor, int pipe_end)
{
	/* Out of the job, and holding none of its pipes: neither a kill of the group nor a reader waits on
	 * us. */
	setsid();
	prctl(PR_SET_NAME, "agentjail-clean");
	dup2(pipe_end, STDIN_FILENO);
	syscall(SYS_close_range, STDOUT_FILENO, ~0U, 0);
	/* If this fails, the supervisor's does too, and ends the run. */
	(void)seccomp_limit_self();
	(void)await_word();
	remove_jail(janitor);
	if (!await_word())
		control_remove_files(janitor->control_fifo);
	_exit(0);
}

int janitor_start(struct janitor *janitor, struct error *error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_ERRNO(error, "cannot make a pipe");
	AUTO_CLOSE int reader = ends[0];
	janitor->pipe = ends[1];
	janitor->pid = helper_fork();
	if (janitor->pid == 0)
		janitor_main(janitor, reader);
	return janitor->pid < 0 ? FAIL_ERRNO(error, "cannot start a process") : 0;
}

void janitor_remove_jail(const struct janitor *janitor)
{
	(void)write_all(janitor->pipe, "", 1);
}

void janitor_dismiss(struct janitor *janitor)
{
	control_remove_files(janitor->control_fifo);
	(void)write_all(janitor->pipe, "", 1);
	close_fd(&janitor->pipe);
}

void janitor_await(const struct janitor *janitor)
{
	if (helper_wait(janitor->pid) != 0)
		remove_jail(janitor);
}
