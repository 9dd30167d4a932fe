#include "checkpoint/workspace/folder.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/path.h"

#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

int folder_open(struct folder *folder, int parent, const char *name, mode_t seen, mode_t needed)
{
	struct stat status;

	*folder = (struct folder){ .fd = -1, .mode = seen & ALLPERMS };
	if ((seen & needed) == needed) {
		folder->fd = openat(parent, name ?: ".", READ_FLAGS | O_DIRECTORY | O_NOFOLLOW);
		return folder->fd < 0 ? negative_errno() : 0;
	}
	/* Landlock does not limit chmod, so it goes through a descriptor that cannot be a symlink's. */
	AUTO_CLOSE int place = name ? openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
	                            : fcntl(parent, F_DUPFD_CLOEXEC, 0);
	if (place < 0 || fstat(place, &status) < 0)
		return negative_errno();
	folder->mode = status.st_mode & ALLPERMS;
	folder->must_set_mode = chmod(path_of_fd(place).text, folder->mode | needed) == 0;
	if ((folder->fd = openat(place, ".", READ_FLAGS | O_DIRECTORY)) >= 0)
		return 0;

	int r = negative_errno();
	if (folder->must_set_mode)
		(void)chmod(path_of_fd(place).text, folder->mode);
	return r;
}

void folder_close(struct folder *folder)
{
	if (folder->fd >= 0 && folder->must_set_mode)
		(void)fchmod(folder->fd, folder->mode);
	close_fd(&folder->fd);
}

static int open_closed_file(int folder, const char *name)
{
	AUTO_CLOSE int place = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct fd_path path = path_of_fd(place);
	struct stat status;

	if (place < 0 || fstat(place, &status) < 0 || !S_ISREG(status.st_mode) ||
	    chmod(path.text, status.st_mode | S_IRUSR) < 0)
		return -EACCES;
	int fd = open(path.text, READ_FLAGS);
	(void)chmod(path.text, status.st_mode);
	return fd < 0 ? -EACCES : fd;
}

int folder_open_file(int folder, const char *name, struct stat *status)
{
	AUTO_CLOSE int fd = openat(folder, name, READ_FLAGS | O_NOFOLLOW);

	if (fd < 0)
		fd = errno == EACCES ? open_closed_file(folder, name) : negative_errno();
	if (fd < 0 || fstat(fd, status) < 0)
		return fd < 0 ? fd : negative_errno();
	return S_ISREG(status->st_mode) ? take_fd(&fd) : -ESTALE;
}
