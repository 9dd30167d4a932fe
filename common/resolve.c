#include "common/resolve.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/path.h"
#include "common/text.h"

/* The kernel's own limit. */
#define SYMLINK_HOPS_MAX 40

/* For a jail inside a jail on an old kernel, where the filter takes openat2 away. */
static int open_by_steps(const char *path, int flags)
{
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int directory = text_equals(path, "/") ? AT_FDCWD : open_by_steps(parent, O_PATH);
	struct stat status;

	if (directory < 0 && directory != AT_FDCWD)
		return directory;
	AUTO_CLOSE int fd =
	        openat(directory, directory < 0 ? "/" : path_name(path), flags | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno();
	return S_ISLNK(status.st_mode) ? -ELOOP : take_fd(&fd);
}

int open_resolved(const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC), .resolve = RESOLVE_NO_SYMLINKS };
	int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));

	if (fd < 0 && errno == ENOSYS)
		return open_by_steps(path, flags);
	return fd < 0 ? negative_errno() : fd;
}

static void replace(char **text, char *replacement)
{
	free(*text);
	*text = replacement;
}

static void walk(struct resolved *resolved, int root, const char *path)
{
	AUTO_FREE char *copy = must_strdup(path);

	if (path[0] == '/')
		replace(&resolved->path, must_strdup("/"));
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		char target[PATH_MAX];

		if (text_equals(name, ".."))
			replace(&resolved->path, path_parent(resolved->path));
		if (*name == '\0' || path_is_dot_entry(name))
			continue;

		char *next = path_join(resolved->path, name);
		ssize_t length = resolved->missing ? -1
		                                   : readlinkat(root, root == AT_FDCWD ? next : next + 1,
		                                                target, sizeof(target) - 1);
		if (length < 0 && !resolved->missing && errno != EINVAL)
			resolved->missing = errno;
		if (length >= 0 && resolved->links.count / 2 == SYMLINK_HOPS_MAX)
			resolved->missing = ELOOP;
		if (length < 0 || resolved->missing) {
			replace(&resolved->path, next);
			continue;
		}
		target[length] = '\0';
		strings_add_owned(&resolved->links, next);
		strings_add(&resolved->links, target);
		walk(resolved, root, target);
	}
}

static bool is_tidy(const char *path)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		const char *next = slash + 1 + (slash[1] == '.') + (slash[1] == '.' && slash[2] == '.');

		if (*next == '/' || *next == '\0')
			return false;
	}
	return !path_is_dot_entry(path);
}

struct resolved resolve_path(const char *path)
{
	struct resolved resolved = { .path = must_strdup(path) };
	/* Most paths hold no symlink, and then one call says so. */
	AUTO_CLOSE int fd = is_tidy(path) ? open_resolved(path, O_PATH) : -ELOOP;

	if (fd == -ELOOP)
		walk(&resolved, AT_FDCWD, path);
	else if (fd < 0)
		resolved.missing = -fd;
	return resolved;
}

struct resolved resolve_path_under(int root, const char *path)
{
	struct resolved resolved = { .path = must_strdup(path) };

	walk(&resolved, root, path);
	return resolved;
}

bool path_is_absent(const char *path, bool is_to_be_made)
{
	return path_is_absent_at(AT_FDCWD, path, is_to_be_made);
}

bool path_is_absent_at(int folder, const char *path, bool is_to_be_made)
{
	AUTO_FREE char *needed = is_to_be_made ? path_parent(path) : must_strdup(path);
	char byte;

	return readlinkat(folder, needed, &byte, 1) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

void resolved_free(struct resolved *resolved)
{
	free(take_pointer(&resolved->path));
	strings_free(&resolved->links);
}

char *resolve_to_text(const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	return take_pointer(&resolved.path);
}
