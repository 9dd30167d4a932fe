#include "launcher/confine/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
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

#define CPU_PERIOD_US 100000
#define REMOVAL_TRIES 1000
#define REMOVAL_PAUSE_MS 10

static const struct limit {
	enum key key;
	const char *controller;
	const char *file;
} limits[] = {
	{ KEY_MEMORY, "memory", "memory.max" },
	{ KEY_CPUS, "cpu", "cpu.max" },
	{ KEY_PIDS, "pids", "pids.max" },
};

const struct rule *cgroup_first_limit(const struct policy *policy)
{
	const struct rule *rule = NULL;

	for (size_t i = 0; !rule && i < COUNT_OF(limits); i++)
		rule = policy_limit(policy, limits[i].key);
	return rule;
}

/* A cgroup that holds processes cannot hand controllers down. If this process is its only one, as in
 * a scope or at the start of a container, stepping into a leaf mends that. */
static int step_aside(int parent)
{
	AUTO(buffer_free) struct buffer members = BUFFER_UP_TO(64);
	AUTO_FREE char *only_us = must_format("%d\n", getpid());

	if (read_file_at(parent, "cgroup.procs", &members) < 0 ||
	    !text_equals(buffer_text(&members), only_us))
		return -EBUSY;
	if (mkdirat(parent, "supervisor", 0755) < 0 && errno != EEXIST)
		return negative_errno();
	return write_text_at(parent, "supervisor/cgroup.procs", "0");
}

static int enable_controller(int parent, const char *controller)
{
	AUTO(buffer_free) struct buffer members = BUFFER_UP_TO(1);
	AUTO_FREE char *request = must_format("+%s", controller);
	bool is_root = faccessat(parent, "cgroup.type", F_OK, 0) < 0;

	/* The kernel would accept "+cpu" or "+pids" here, and turn the caller's cgroup into a threaded one.
	 */
	if (!is_root && (read_file_at(parent, "cgroup.procs", &members) < 0 || members.length > 0)) {
		int r = step_aside(parent);
		if (r < 0)
			return r;
	}
	return write_text_at(parent, "cgroup.subtree_control", request);
}

static int apply_limit(int parent, int own, const struct limit *limit, const struct rule *rule)
{
	AUTO_FREE char *value =
	        limit->key == KEY_CPUS
	                ? must_format("%" PRIu64 " %d", rule->number * CPU_PERIOD_US / 1000, CPU_PERIOD_US)
	                : must_format("%" PRIu64, rule->number);
	int r = faccessat(own, limit->file, F_OK, 0) == 0 ? 0 : enable_controller(parent, limit->controller);

	if (r >= 0)
		r = write_text_at(own, limit->file, value);
	if (r < 0 || limit->key != KEY_MEMORY)
		return r;
	/* Swap would let the jail pass its limit. The file is missing where swap is not accounted. */
	r = write_text_at(own, "memory.swap.max", "0");
	return r == -ENOENT ? 0 : r;
}

static int apply_limits(int parent, int own, const struct policy *policy, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		const struct rule *rule = policy_limit(policy, limits[i].key);
		int r = rule ? apply_limit(parent, own, &limits[i], rule) : 0;

		if (r == -ENOENT)
			return FAIL(error, ENOTSUP, "the %s controller is not delegated to this cgroup",
			            limits[i].controller);
		if (r == -EBUSY)
			return FAIL(error, EBUSY,
			            "other processes share this cgroup, so it cannot hand down limits");
		if (r < 0)
			return FAIL(error, EPERM, "cannot set %s: %s", limits[i].file, strerror(-r));
	}
	return 0;
}

int cgroup_create(struct cgroup *cgroup, const struct cgroup_tree *tree, const char *run_id,
                  const struct policy *policy, struct error *error)
{
	AUTO_FREE char *leaf = must_format("agentjail-%s", run_id);

	*cgroup = (struct cgroup){ .fd = -1 };
	if (!tree->own_folder)
		return FAIL(error, ENOENT, "no cgroup2 file system is mounted");
	AUTO_CLOSE int parent = open(tree->own_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Moving a process takes write access to the common ancestor's list as well. */
	if (parent < 0 || faccessat(parent, "cgroup.procs", W_OK, AT_EACCESS) < 0 ||
	    mkdirat(parent, leaf, 0755) < 0)
		return FAIL_ERRNO(error, "cannot make a cgroup in %s", tree->own_folder);

	AUTO_CLOSE int own = openat(parent, leaf, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r = own < 0 ? FAIL_ERRNO(error, "cannot open the new cgroup")
	                : apply_limits(parent, own, policy, error);
	if (r < 0) {
		unlinkat(parent, leaf, AT_REMOVEDIR);
		return r;
	}
	*cgroup = (struct cgroup){ take_fd(&own), path_join(tree->own_folder, leaf),
		                   path_join(tree->own_name, leaf) };
	return 0;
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
	if (cgroup->fd >= 0)
		(void)write_text_at(cgroup->fd, "cgroup.kill", "1");
}

void cgroup_remove(const struct cgroup *cgroup)
{
	for (int i = 0; cgroup->folder && i < REMOVAL_TRIES && rmdir(cgroup->folder) < 0 && errno == EBUSY;
	     i++) {
		cgroup_kill(cgroup);
		poll(NULL, 0, i == 0 ? 1 : REMOVAL_PAUSE_MS);
	}
}

void cgroup_free(struct cgroup *cgroup)
{
	close_fd(&cgroup->fd);
	free(take_pointer(&cgroup->folder));
	free(take_pointer(&cgroup->name));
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
