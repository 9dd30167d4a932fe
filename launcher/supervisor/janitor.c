/* A process that waits for the supervisor to finish or be killed, then ends what is left in the cgroup
 * and removes what the run made. It also keeps root's capabilities, which the supervisor gives up and
 * which removing a cgroup can take. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "launcher/supervisor/control.h"

static void remove_jail(const struct run *run)
{
	cgroup_remove(&run->cgroup);
	if (run->plan.temporary_folder)
		(void)remove_tree_at(AT_FDCWD, run->plan.temporary_folder);
}

/* False if the supervisor is gone. */
static bool await_word(void)
{
	char byte;

	return TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) == 1;
}

/* The supervisor's first word says that the jail has ended. A second says that it has removed the control
 * files itself. */
static _Noreturn void janitor_main(const struct run *run, int pipe_end)
{
	/* Out of the job, and holding none of its pipes: neither a kill of the group nor a reader waits on
	 * us. */
	setsid();
	prctl(PR_SET_NAME, "agentjail-clean");
	dup2(pipe_end, STDIN_FILENO);
	syscall(SYS_close_range, STDOUT_FILENO, ~0U, 0);
	(void)await_word();
	remove_jail(run);
	if (!await_word())
		control_remove_files(run);
	_exit(0);
}

int janitor_start(struct run *run, struct error *error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_ERRNO(error, "cannot make a pipe");
	AUTO_CLOSE int reader = ends[0];
	run->janitor_pipe = ends[1];
	run->janitor = fork();
	if (run->janitor == 0)
		janitor_main(run, reader);
	return run->janitor < 0 ? FAIL_ERRNO(error, "cannot start a process") : 0;
}

void janitor_remove_jail(const struct run *run)
{
	(void)write_all(run->janitor_pipe, "", 1);
}

void janitor_finish(struct run *run)
{
	int status = 0;

	control_remove_files(run);
	(void)write_all(run->janitor_pipe, "", 1);
	close_fd(&run->janitor_pipe);
	close_fd(&run->mount_namespace);
	if (run->janitor <= 0 || waitpid(run->janitor, &status, 0) < 0 || status != 0)
		remove_jail(run);
}
