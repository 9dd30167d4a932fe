#include "launcher/gate/files/deep_paths.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/proc.h"

#define DEPTH_MAX 8192
#define MAPS_MAX ((size_t)4 << 20)

/* The folder of `text`, if the file is there under that name. The text is only a hint: this check decides. */
static int open_parent_by_name(struct call *call, int fd, int start, const char *text)
{
	const char *name = path_name(text);
	AUTO_FREE char *before = must_strndup(text, (size_t)(name - text));
	AUTO_CLOSE int parent = caller_path_open(call, start, before, true);
	struct stat file, found;

	if (parent < 0 || path_is_dot_entry(name) || fstat(fd, &file) < 0 ||
	    fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) < 0)
		return -ENOENT;
	return file.st_dev == found.st_dev && file.st_ino == found.st_ino ? take_fd(&parent) : -ENOENT;
}

/* The list of a process's mappings is the one place where the kernel tells a path of any length. */
static int open_parent_by_mapping(struct call *call, int fd)
{
	AUTO_CLOSE int readable = open(path_of_fd(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO(buffer_free) struct buffer maps = BUFFER_UP_TO(MAPS_MAX);
	void *mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, readable, 0);

	if (mapping == MAP_FAILED)
		return -ENOENT;
	(void)proc_read(getpid(), "maps", &maps);
	munmap(mapping, 1);
	for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));)
		if (strtoull(line, NULL, 16) == (uintptr_t)mapping && strchr(line, '/'))
			return open_parent_by_name(call, fd, AT_FDCWD, strchr(line, '/'));
	return -ENOENT;
}

static int open_parent(struct call *call, int fd, const struct path_argument *argument)
{
	int parent = open_parent_by_name(call, fd, argument->folder, argument->text);
	struct stat status;

	if (parent >= 0 || fstat(fd, &status) < 0)
		return parent;
	if (S_ISDIR(status.st_mode))
		return openat(fd, "..", O_PATH | O_CLOEXEC);
	return S_ISREG(status.st_mode) ? open_parent_by_mapping(call, fd) : parent;
}

int deep_path_ancestor(struct call *call, int fd, const struct path_argument *argument, char path[PATH_MAX])
{
	AUTO_CLOSE int folder = open_parent(call, fd, argument);

	for (int depth = 0; folder >= 0 && depth < DEPTH_MAX; depth++) {
		int r = caller_path_of(call, folder, path);

		if (r != -ENAMETOOLONG)
			return r;
		AUTO_CLOSE int below = folder;
		folder = openat(below, "..", O_PATH | O_CLOEXEC);
	}
	return -ENAMETOOLONG;
}
