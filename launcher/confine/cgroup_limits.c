/* A limit needs its controller handed down from the caller's cgroup, and a cgroup that holds processes
 * cannot hand any down. If this process is its only one, as in a scope or at the start of a container,
 * stepping into a leaf for the length of the run mends that. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/confine/cgroup.h"

#define CPU_PERIOD_US 100000
#define SUPERVISOR_LEAF "supervisor"
#define LIST_SIZE_MAX 4096

static const struct limit {
	enum key key;
	const char *flag;
	const char *controller;
	const char *file;
} limits[] = {
	{ KEY_MEMORY, "--memory", "memory", "memory.max" },
	{ KEY_CPUS, "--cpus", "cpu", "cpu.max" },
	{ KEY_PIDS, "--pids", "pids", "pids.max" },
};

const struct rule *cgroup_first_limit(const struct policy *policy)
{
	const struct rule *rule = NULL;

	for (size_t i = 0; !rule && i < COUNT_OF(limits); i++)
		rule = policy_limit(policy, limits[i].key);
	return rule;
}

static bool offers_controller(int folder, const char *controller)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(LIST_SIZE_MAX);

	if (read_file_at(folder, "cgroup.controllers", &list) < 0)
		return false;
	for (char *rest = list.data, *word; (word = strsep(&rest, " \n"));)
		if (text_equals(word, controller))
			return true;
	return false;
}

/* The hierarchy's root alone may hold processes and hand down controllers. */
static bool is_root(int folder)
{
	return faccessat(folder, "cgroup.type", F_OK, 0) < 0;
}

static bool holds_other_processes(int folder)
{
	AUTO(buffer_free) struct buffer members = BUFFER_UP_TO(LIST_SIZE_MAX);
	AUTO_FREE char *only_us = must_format("%d\n", getpid());

	return read_file_at(folder, "cgroup.procs", &members) < 0 ||
	       (members.length > 0 && !text_equals(buffer_text(&members), only_us));
}

static int check_limit(int parent, const struct limit *limit, struct error *error)
{
	if (!offers_controller(parent, limit->controller))
		return FAIL(error, ENOTSUP, "the %s controller is not delegated to this cgroup",
		            limit->controller);
	/* The kernel would accept "+cpu" or "+pids" there, and turn the cgroup into a threaded one. */
	if (!is_root(parent) && holds_other_processes(parent))
		return FAIL(error, EBUSY, "other processes share this cgroup, so it cannot hand down limits");
	return 0;
}

static int hand_down(struct cgroup *cgroup, int parent, const char *controller)
{
	AUTO_FREE char *request = must_format("+%s", controller);

	if (!is_root(parent) && !cgroup->stepped_aside) {
		if (mkdirat(parent, SUPERVISOR_LEAF, 0755) < 0 && errno != EEXIST)
			return negative_errno();
		cgroup->stepped_aside = true;
		int r = write_text_at(parent, SUPERVISOR_LEAF "/cgroup.procs", "0");
		if (r < 0)
			return r;
	}
	return write_text_at(parent, "cgroup.subtree_control", request);
}

static int write_limit(int own, const struct limit *limit, const struct rule *rule)
{
	AUTO_FREE char *value =
	        limit->key == KEY_CPUS
	                ? must_format("%" PRIu64 " %d", rule->number * CPU_PERIOD_US / 1000, CPU_PERIOD_US)
	                : must_format("%" PRIu64, rule->number);
	int r = write_text_at(own, limit->file, value);

	if (r < 0 || limit->key != KEY_MEMORY)
		return r;
	/* Swap would let the jail pass its limit. The file is missing where swap is not accounted. */
	r = write_text_at(own, "memory.swap.max", "0");
	return r == -ENOENT ? 0 : r;
}

int cgroup_hand_down_controllers(struct cgroup *cgroup, int parent, const struct policy *policy,
                                 struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		if (!policy_limit(policy, limits[i].key))
			continue;
		int r = check_limit(parent, &limits[i], error);
		if (r < 0)
			return r;
		if ((r = hand_down(cgroup, parent, limits[i].controller)) < 0)
			return FAIL(error, EPERM, "cannot enable the %s controller: %s", limits[i].controller,
			            strerror(-r));
	}
	return 0;
}

int cgroup_apply_limits(const struct cgroup *cgroup, const struct policy *policy, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		const struct rule *rule = policy_limit(policy, limits[i].key);
		int r = rule ? write_limit(cgroup->fd, &limits[i], rule) : 0;

		if (r < 0)
			return FAIL(error, EPERM, "cannot set %s: %s", limits[i].file, strerror(-r));
	}
	return 0;
}

/* Until its controllers are taken back, no process can join the caller's cgroup: not the next run either. */
void cgroup_step_back(const struct cgroup *cgroup)
{
	AUTO(buffer_free) struct buffer members = BUFFER_UP_TO(LIST_SIZE_MAX);
	AUTO_FREE char *folder = path_parent(cgroup->folder);
	AUTO_CLOSE int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		AUTO_FREE char *request = must_format("-%s", limits[i].controller);
		(void)write_text_at(parent, "cgroup.subtree_control", request);
	}
	(void)read_file_at(parent, SUPERVISOR_LEAF "/cgroup.procs", &members);
	for (char *rest = members.data, *pid; (pid = strsep(&rest, "\n")) && *pid;)
		(void)write_text_at(parent, "cgroup.procs", pid);
	unlinkat(parent, SUPERVISOR_LEAF, AT_REMOVEDIR);
}

static int open_folder(const char *path)
{
	return path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

void cgroup_list_missing_limits(const struct cgroup_tree *tree, const char *folder, struct strings *lines)
{
	AUTO_FREE char *ancestor = cgroup_scope_is_available(tree) ? cgroup_scope_ancestor(tree) : NULL;
	AUTO_CLOSE int scopes = open_folder(ancestor);
	AUTO_CLOSE int parent = open_folder(folder);

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		struct error obstacle;

		if (check_limit(parent, &limits[i], &obstacle) < 0 &&
		    !offers_controller(scopes, limits[i].controller))
			strings_add_owned(
			        lines, must_format("%s refuses to start: %s", limits[i].flag, obstacle.text));
	}
}
