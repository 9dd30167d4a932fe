#include "launcher/helpers/helpers.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/memory.h"

static struct helper {
	pid_t pid;
	bool is_running;
	int status;
} * helpers;
static size_t helper_count;

/* The latest, since a pid can come round again. */
static struct helper *find(pid_t pid)
{
	for (size_t i = helper_count; i-- > 0;)
		if (helpers[i].pid == pid)
			return &helpers[i];
	return NULL;
}

pid_t helper_fork(void)
{
	pid_t pid = fork();

	/* It has a copy of the user's secrets, and its folder may be the workspace. */
	if (pid == 0)
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (pid > 0) {
		helpers = must_grow(helpers, helper_count, sizeof(*helpers));
		helpers[helper_count++] = (struct helper){ .pid = pid, .is_running = true, .status = -1 };
	}
	return pid;
}

int helper_wait(pid_t pid)
{
	struct helper *helper = find(pid);

	if (helper && helper->is_running) {
		(void)TEMP_FAILURE_RETRY(waitpid(pid, &helper->status, 0));
		helper->is_running = false;
	}
	return helper ? helper->status : -1;
}

bool helper_is_running(pid_t pid)
{
	const struct helper *helper = find(pid);

	return helper && helper->is_running;
}

bool helper_reaped(pid_t pid, int status)
{
	if (!helper_is_running(pid))
		return false;
	*find(pid) = (struct helper){ .pid = pid, .status = status };
	return true;
}
