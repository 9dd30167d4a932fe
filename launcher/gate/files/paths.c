#include "launcher/gate/files/paths.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/gate/core/caller.h"

#define SYMLINKS_MAX 40
#define PROC_ROOT_INODE 1

static int open_in_proc(const struct call *call, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return negative_errno();
	return call_is_waiting(call) ? take_fd(&fd) : -ESRCH;
}

static int open_link_of_caller(const struct call *call, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", call->thread, name);
	return open_in_proc(call, path);
}

/* The descriptor stays the gate's. */
static int jail_root(const struct call *call)
{
	if (call->gate->root < 0)
		call->gate->root = open_link_of_caller(call, "root");
	return call->gate->root;
}

static int open_folder(const struct call *call, int folder)
{
	if (folder == AT_FDCWD)
		return open_link_of_caller(call, "cwd");

	int fd = open_in_proc(call, proc_path_of(call->thread, "fd", folder).text);
	return fd == -ENOENT ? -EBADF : fd;
}

/* Without symlinks a path means the same to the gate as to the caller, so the kernel can walk it. */
static int open_without_symlinks(int start, const char *path, bool follow)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW),
		                .resolve = RESOLVE_NO_SYMLINKS };

	path += strspn(path, "/");
	int fd = (int)syscall(SYS_openat2, start, *path ? path : ".", &how, sizeof(how));
	return fd < 0 ? negative_errno() : fd;
}

struct walk {
	struct call *call;
	/* Where the walk has got to, and what is left of the path. */
	int place;
	char *path;
	const char *rest;
	unsigned symlinks;
};

static int move_to(struct walk *walk, int fd)
{
	if (fd < 0)
		return negative_errno();
	close_fd(&walk->place);
	walk->place = fd;
	return 0;
}

/* Puts `text` before what is left. */
static int splice_in(struct walk *walk, const char *text)
{
	char *path = must_format("%s%s", text, walk->rest);

	free(walk->path);
	walk->rest = walk->path = path;
	if (text[0] != '/')
		return 0;

	int root = jail_root(walk->call);
	return root < 0 ? root : move_to(walk, fcntl(root, F_DUPFD_CLOEXEC, 0));
}

/* Links such as /proc/PID/fd/3 lead to an open file and not to a path, so the kernel must follow them.
 * The gate may follow those of any process of the user's, and the jail may not. */
static int follow_magic_link(struct walk *walk, const char *name)
{
	AUTO_FREE char *process = must_format("/proc/%d", call_identity(walk->call)->pid);
	AUTO_FREE char *thread = must_format("/proc/%d", walk->call->thread);
	char place[PATH_MAX];

	if (caller_path_of(walk->call, walk->place, place) < 0 ||
	    !(path_is_within(place, process) || path_is_within(place, thread)))
		return -EACCES;
	return move_to(walk, openat(walk->place, name, O_PATH | O_CLOEXEC));
}

static int follow_link(struct walk *walk, int link, const char *name)
{
	char target[PATH_MAX] = "";
	struct statfs file_system;
	struct stat folder;

	if (++walk->symlinks > SYMLINKS_MAX)
		return -ELOOP;
	if (fstatfs(link, &file_system) < 0 || fstat(walk->place, &folder) < 0)
		return negative_errno();

	bool in_proc = file_system.f_type == PROC_SUPER_MAGIC;
	if (in_proc && folder.st_ino != PROC_ROOT_INODE)
		return follow_magic_link(walk, name);
	if (in_proc && text_equals(name, "self"))
		snprintf(target, sizeof(target), "%d", call_identity(walk->call)->pid);
	else if (in_proc && text_equals(name, "thread-self"))
		snprintf(target, sizeof(target), "%d/task/%d", call_identity(walk->call)->pid,
		         walk->call->thread);
	else if (readlinkat(link, "", target, sizeof(target) - 1) <= 0)
		return -ENOENT;
	return splice_in(walk, target);
}

static int step(struct walk *walk, bool follow_last)
{
	struct stat status;

	walk->rest += strspn(walk->rest, "/");
	size_t length = strcspn(walk->rest, "/");
	/* A final slash asks for a folder, as a final "/." does. */
	AUTO_FREE char *name = length > 0 ? must_strndup(walk->rest, length) : must_strdup(".");
	walk->rest += length;

	AUTO_CLOSE int next = openat(walk->place, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (next < 0 || fstat(next, &status) < 0)
		return negative_errno();
	if (S_ISLNK(status.st_mode) && (follow_last || *walk->rest))
		return follow_link(walk, next, name);
	return move_to(walk, take_fd(&next));
}

static int open_step_by_step(struct call *call, int start, const char *path, bool follow)
{
	struct walk walk = { .call = call, .place = -1, .rest = path };
	int r = move_to(&walk, fcntl(start, F_DUPFD_CLOEXEC, 0));

	while (r == 0 && *walk.rest)
		r = step(&walk, follow);
	free(walk.path);
	if (r < 0)
		close_fd(&walk.place);
	return r < 0 ? r : walk.place;
}

static int open_from(struct call *call, int start, const char *path, bool follow)
{
	int fd = start < 0 ? start : open_without_symlinks(start, path, follow);

	if (start >= 0 && (fd == -ELOOP || fd == -ENAMETOOLONG || fd == -ENOSYS || fd == -EPERM))
		return open_step_by_step(call, start, path, follow);
	return fd;
}

int caller_path_open(struct call *call, int folder, const char *path, bool follow)
{
	if (path[0] == '/')
		return open_from(call, jail_root(call), path, follow);

	AUTO_CLOSE int start = open_folder(call, folder);
	return path[0] == '\0' ? take_fd(&start) : open_from(call, start, path, follow);
}

/* A descriptor that came from outside, such as standard input, can be in the machine's /tmp while the
 * same path in the jail is in its private one. So the path must lead back to the file. */
int caller_path_of(struct call *call, int fd, char path[PATH_MAX])
{
	ssize_t length = readlink(path_of_fd(fd).text, path, PATH_MAX);
	struct stat file, found;

	path[length < 0 || length == PATH_MAX ? 0 : length] = '\0';
	if (path[0] == '\0')
		return -ENAMETOOLONG;
	if (path[0] != '/' || (gate_holds(call->gate, WHEN_NO_MOUNTS) && !text_ends_with(path, " (deleted)")))
		return 0;

	int root = jail_root(call);
	AUTO_CLOSE int again = root < 0 ? root : open_without_symlinks(root, path, false);
	if (again < 0 || fstat(fd, &file) < 0 || fstat(again, &found) < 0)
		return -ENOENT;
	return file.st_dev == found.st_dev && file.st_ino == found.st_ino ? 0 : -ENOENT;
}

int call_read_path(const struct call *call, const struct path_arguments *where, int at_flags,
                   struct path_argument *path)
{
	path->folder = where->folder ? call_int(call, where->folder - 1U) : AT_FDCWD;
	path->follow = !where->no_follow && !(at_flags & AT_SYMLINK_NOFOLLOW);
	path->text[0] = '\0';
	if (!where->path)
		return path->folder < 0 ? -EBADF : 0;

	int r = call_read_string(call, call->data.args[where->path - 1], path->text, sizeof(path->text));
	return r == 0 && path->text[0] == '\0' && !(at_flags & AT_EMPTY_PATH) ? -ENOENT : r;
}

char *caller_path_behind_closed_folder(struct call *call, const struct path_argument *path)
{
	AUTO_CLOSE int start = path->text[0] == '/' ? -1 : open_folder(call, path->folder);
	int root = jail_root(call);
	char place[PATH_MAX] = "/";

	if (root < 0 || (path->text[0] != '/' && (start < 0 || caller_path_of(call, start, place) < 0)))
		return NULL;
	AUTO_FREE char *whole = path_join(place, path->text);
	AUTO(resolved_free) struct resolved resolved = resolve_path_under(root, whole);
	return resolved.missing == EACCES ? take_pointer(&resolved.path) : NULL;
}
