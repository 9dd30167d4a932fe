#include "launcher/confine/cgroup.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#define REMOVAL_TRIES 1000
#define REMOVAL_PAUSE_MS 10

int cgroup_prepare(struct cgroup *cgroup, const struct cgroup_tree *tree, const char *run_id,
                   const struct policy *policy, struct error *error)
{
	AUTO_FREE char *leaf = must_format("agentjail-%s", run_id);

	*cgroup = (struct cgroup){ .fd = -1 };
	if (!tree->own_folder)
		return FAIL(error, ENOENT, "no cgroup2 file system is mounted");
	AUTO_CLOSE int parent = open(tree->own_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Moving a process takes write access to the common ancestor's list as well. */
	if (parent < 0 || faccessat(parent, ".", W_OK, AT_EACCESS) < 0 ||
	    faccessat(parent, "cgroup.procs", W_OK, AT_EACCESS) < 0)
		return FAIL_ERRNO(error, "cannot make a cgroup in %s", tree->own_folder);

	cgroup->folder = path_join(tree->own_folder, leaf);
	cgroup->name = path_join(tree->own_name, leaf);
	int r = cgroup_hand_down_controllers(cgroup, parent, policy, error);
	if (r < 0) {
		cgroup_remove(cgroup);
		cgroup_free(cgroup);
	}
	return r;
}

int cgroup_create(struct cgroup *cgroup, const struct policy *policy, struct error *error)
{
	if (mkdir(cgroup->folder, 0755) < 0 ||
	    (cgroup->fd = open(cgroup->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return FAIL_ERRNO(error, "cannot make the cgroup %s", cgroup->folder);
	return cgroup_apply_limits(cgroup, policy, error);
}

pid_t cgroup_fork(const struct cgroup *cgroup)
{
	if (cgroup->fd < 0)
		return fork();

	/* Being born in a cgroup is quick; moving into one waits for an RCU grace period. */
	struct clone_args args = { .flags = CLONE_INTO_CGROUP,
		                   .exit_signal = SIGCHLD,
		                   .cgroup = (unsigned)cgroup->fd };
	pid_t child = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
	if (child >= 0)
		return child;

	/* Docker refuses clone3. The child runs nothing of the agent's before this function returns. */
	child = fork();
	if (child > 0) {
		AUTO_FREE char *pid = must_format("%d", child);
		int r = write_text_at(cgroup->fd, "cgroup.procs", pid);

		if (r < 0) {
			kill(child, SIGKILL);
			errno = -r;
			return -1;
		}
	}
	return child;
}

void cgroup_kill(const struct cgroup *cgroup)
{
	AUTO_FREE char *path = cgroup->folder ? path_join(cgroup->folder, "cgroup.kill") : NULL;

	if (path)
		(void)write_text_at(AT_FDCWD, path, "1");
}

void cgroup_remove(const struct cgroup *cgroup)
{
	for (int i = 0; cgroup->folder && i < REMOVAL_TRIES && rmdir(cgroup->folder) < 0 && errno == EBUSY;
	     i++) {
		cgroup_kill(cgroup);
		poll(NULL, 0, i == 0 ? 1 : REMOVAL_PAUSE_MS);
	}
	if (cgroup->stepped_aside)
		cgroup_step_back(cgroup);
}

void cgroup_free(struct cgroup *cgroup)
{
	close_fd(&cgroup->fd);
	free(take_pointer(&cgroup->folder));
	free(take_pointer(&cgroup->name));
	cgroup->stepped_aside = false;
}

int64_t cgroup_read_number(const struct cgroup *cgroup, const char *file, const char *field)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(65536);

	if (cgroup->fd < 0 || read_file_at(cgroup->fd, file, &text) < 0)
		return -1;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *number = field ? text_after(line, field) : line;

		if (number && (!field || *number == ' '))
			return strtoll(number, NULL, 10);
	}
	return -1;
}
