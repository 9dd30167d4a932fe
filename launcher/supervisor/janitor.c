#include "launcher/supervisor/janitor.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "launcher/confine/confine.h"
#include "launcher/helpers/helpers.h"
#include "launcher/supervisor/control.h"

static void remove_jail(const struct janitor *janitor)
{
	cgroup_remove(janitor->cgroup);
	remains_remove(&janitor->remains);
}

/* False if the supervisor is gone. A namespace that comes with the word ends here. */
static bool await_word(void)
{
	AUTO_CLOSE int mount_namespace = -1;
	char byte;

	return message_receive(STDIN_FILENO, &byte, 1, &mount_namespace, 1) == 0;
}

/* The supervisor's first word says that the jail has ended. A second says that it has removed the control
 * files itself. */
static _Noreturn void janitor_main(const struct janitor *janitor, int channel)
{
	/* Out of the job, and holding none of its pipes: neither a kill of the group nor a reader waits on
	 * us. */
	setsid();
	prctl(PR_SET_NAME, "agentjail-clean");
	dup2(channel, STDIN_FILENO);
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

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	AUTO_CLOSE int reader = ends[0];
	janitor->channel = ends[1];
	janitor->pid = helper_fork();
	if (janitor->pid == 0)
		janitor_main(janitor, reader);
	return janitor->pid < 0 ? FAIL_ERRNO(error, "cannot start a process") : 0;
}

void janitor_remove_jail(const struct janitor *janitor, int mount_namespace)
{
	AUTO_CLOSE int ours = mount_namespace;

	(void)message_send(janitor->channel, "", 1, &ours, ours >= 0);
}

void janitor_dismiss(struct janitor *janitor)
{
	control_remove_files(janitor->control_fifo);
	(void)message_send(janitor->channel, "", 1, NULL, 0);
	close_fd(&janitor->channel);
}

void janitor_await(const struct janitor *janitor)
{
	if (helper_wait(janitor->pid) != 0)
		remove_jail(janitor);
}
