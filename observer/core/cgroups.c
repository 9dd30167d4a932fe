#include "observer/core/cgroups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "bpf/events.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/path.h"
#include "common/text.h"

#define EMPTY_POLL_MS 100
/* Takes the pid of the core. That of the run's first process follows. */
#define MADE_PREFIX "agentjail-observed-%d-"

static const char *const usual_mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
static int tree = -1;

int cgroups_find(struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(usual_mounts); i++) {
		AUTO_CLOSE int fd = open(usual_mounts[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct statfs details;

		if (fd >= 0 && fstatfs(fd, &details) == 0 && details.f_type == CGROUP2_SUPER_MAGIC) {
			tree = take_fd(&fd);
			return 0;
		}
	}
	return FAIL(error, ENOENT, "cgroup2 is mounted neither at %s nor at %s", usual_mounts[0],
	            usual_mounts[1]);
}

static int open_in_tree(const char *path)
{
	struct open_how how = {
		.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS,
	};

	return (int)syscall(SYS_openat2, tree, path, &how, sizeof(how));
}

int cgroup_open(struct cgroup *cgroup, const char *path, struct error *error)
{
	AUTO_CLOSE int fd = open_in_tree(path);
	struct stat details;

	if (fd < 0 || fstat(fd, &details) < 0)
		return FAIL_ERRNO(error, "cannot open the cgroup %s", path);
	*cgroup = (struct cgroup){ .fd = take_fd(&fd), .id = details.st_ino, .path = must_strdup(path) };
	for (const char *next = path; *next; next++)
		cgroup->level += next[0] == '/' && next[1];
	return 0;
}

/* The kernel takes only a number, and making a cgroup can take long enough for that to become another's. */
static int move_into(const struct cgroup *cgroup, const struct process *process)
{
	AUTO_FREE char *number = must_format("%d", process->pid);
	AUTO_CLOSE int members = openat(cgroup->fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);

	if (members < 0)
		return negative_errno();
	return pidfd_has_ended(process->pidfd) ? -ESRCH : write_all(members, number, strlen(number));
}

int cgroup_make_for(struct cgroup *cgroup, const struct process *process, struct error *error)
{
	AUTO_FREE char *name = must_format(MADE_PREFIX "%d", getpid(), process->pid);
	AUTO_FREE char *path = path_join(process->cgroup, name);
	AUTO_CLOSE int above = open_in_tree(process->cgroup);

	/* An observer that was killed may have left an empty one. */
	if (above >= 0)
		(void)unlinkat(above, name, AT_REMOVEDIR);
	if (above < 0 || mkdirat(above, name, 0755) < 0)
		return FAIL_ERRNO(error, "cannot make the cgroup %s", path);
	int r = cgroup_open(cgroup, path, error);
	if (r < 0) {
		(void)unlinkat(above, name, AT_REMOVEDIR);
		return r;
	}
	/* The owner of the parent could have put a cgroup of theirs in its place. */
	struct stat details;
	if (fstat(cgroup->fd, &details) < 0 || details.st_uid != 0)
		return FAIL(error, EPERM, "the cgroup %s was replaced", path);
	cgroup->is_ours = true;
	r = move_into(cgroup, process);
	return r < 0 ? FAIL(error, -r, "cannot move the process to %s: %s", path, strerror(-r)) : 0;
}

static bool file_has(const struct cgroup *cgroup, const char *name, const char *text)
{
	AUTO(buffer_free) struct buffer content = BUFFER_UP_TO(4096);

	return read_file_at(cgroup->fd, name, &content) == 0 && strstr(buffer_text(&content), text);
}

bool cgroup_holds_only(const struct cgroup *cgroup, pid_t pid)
{
	AUTO(buffer_free) struct buffer members = BUFFER_UP_TO(4096);
	AUTO_FREE char *expected = must_format("%d\n", pid);

	return read_file_at(cgroup->fd, "cgroup.procs", &members) == 0 &&
	       text_equals(buffer_text(&members), expected) &&
	       file_has(cgroup, "cgroup.stat", "nr_descendants 0\n");
}

bool cgroup_is_populated(const struct cgroup *cgroup)
{
	return file_has(cgroup, "cgroup.events", "populated 1");
}

void cgroup_kill_if_ours(const struct cgroup *cgroup)
{
	if (cgroup->is_ours)
		(void)write_text_at(cgroup->fd, "cgroup.kill", "1");
}

static void remove_when_empty(const struct cgroup *cgroup)
{
	while (cgroup_is_populated(cgroup))
		poll(NULL, 0, EMPTY_POLL_MS);
	AUTO_CLOSE int above = openat(cgroup->fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (above >= 0)
		(void)unlinkat(above, path_name(cgroup->path), AT_REMOVEDIR);
}

void cgroup_close(struct cgroup *cgroup)
{
	if (cgroup->is_ours)
		remove_when_empty(cgroup);
	close_fd(&cgroup->fd);
	free(cgroup->path);
	*cgroup = NO_CGROUP;
}

static void find_made(const char *path, unsigned level, const char *prefix, struct strings *found)
{
	int fd = open_in_tree(path);
	AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		struct stat details;

		if (entry->d_type != DT_DIR || path_is_dot_entry(entry->d_name))
			continue;
		AUTO_FREE char *child = path_join(path, entry->d_name);
		/* A user can give the name to a cgroup of their own. */
		if (text_after(entry->d_name, prefix) && fstatat(fd, entry->d_name, &details, 0) == 0 &&
		    details.st_uid == 0)
			strings_add(found, child + 1);
		else if (level < CGROUP_LEVEL_MAX)
			find_made(child, level + 1, prefix, found);
	}
}

void cgroups_remove_left_by(pid_t core)
{
	AUTO_FREE char *prefix = must_format(MADE_PREFIX, core);
	AUTO(strings_free) struct strings left = { 0 };
	struct error error;

	if (cgroups_find(&error) == 0)
		find_made("/", 0, prefix, &left);
	for (bool any_in_use = left.count > 0; any_in_use;) {
		poll(NULL, 0, EMPTY_POLL_MS);
		any_in_use = false;
		for (size_t i = 0; i < left.count; i++)
			any_in_use |= unlinkat(tree, left.items[i], AT_REMOVEDIR) < 0 && errno == EBUSY;
	}
}
