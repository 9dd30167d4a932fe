#include "launcher/supervisor/furnish.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"

#define PERMISSIONS 07777
/* Another run may be making the same entries. */
#define ATTEMPT_COUNT 4

static bool is_disposable(const struct stat *status)
{
	return S_ISLNK(status->st_mode) ||
	       (S_ISREG(status->st_mode) &&
	        (status->st_size == 0 || (status->st_mode & PERMISSIONS) == S_IRUSR));
}

static int make_room(int folder, const char *name, const struct stat *status)
{
	if (is_disposable(status))
		return unlinkat(folder, name, 0) < 0 ? negative_errno() : 0;
	if (S_ISDIR(status->st_mode) && unlinkat(folder, name, AT_REMOVEDIR) == 0)
		return 0;

	AUTO_FREE char *aside = must_format("%.200s.displaced-%ju", name, (uintmax_t)status->st_ino);
	return renameat(folder, name, folder, aside) < 0 ? negative_errno() : 0;
}

static int set_mode(int place, const struct stat *status, mode_t mode)
{
	if ((status->st_mode & PERMISSIONS) == mode)
		return 0;
	return chmod(path_of_fd(place).text, mode) < 0 ? negative_errno() : 0;
}

/* Returns a descriptor for a folder in which entries can be made. It makes and mends folders to that end. */
static int open_folder(const char *path, size_t trusted_length)
{
	AUTO_CLOSE int fd = open_resolved(path, O_PATH | O_DIRECTORY);
	struct stat status;

	if (fd < 0 && strlen(path) <= trusted_length) {
		int r = make_directories(path, S_IRWXU);
		return r < 0 ? r : open_resolved(path, O_PATH | O_DIRECTORY);
	}
	if (fd < 0) {
		AUTO_FREE char *parent = path_parent(path);
		AUTO_CLOSE int outer = open_folder(parent, trusted_length);
		const char *name = path_name(path);

		if (outer < 0)
			return outer;
		if (fstatat(outer, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode))
			(void)make_room(outer, name, &status);
		(void)mkdirat(outer, name, S_IRWXU);
		fd = openat(outer, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno();
	if ((status.st_mode & (S_IWUSR | S_IXUSR)) != (S_IWUSR | S_IXUSR) && strlen(path) > trusted_length)
		(void)set_mode(fd, &status, S_IRWXU);
	return take_fd(&fd);
}

static bool has_content(int place, const struct stat *status, const struct placement *placement)
{
	if ((size_t)status->st_size != placement->length)
		return false;
	if (placement->length == 0)
		return true;

	AUTO_FREE char *found = must_calloc(placement->length, 1);
	AUTO_CLOSE int file =
	        S_ISLNK(status->st_mode) ? -1 : open(path_of_fd(place).text, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? readlinkat(place, "", found, placement->length)
	                          : read(file, found, placement->length);
	return length == (ssize_t)placement->length &&
	       memcmp(found, placement->content, placement->length) == 0;
}

/* Whether what is at `place` will do, once a folder has its mode. */
static bool adopt(int place, const struct placement *placement, mode_t type, struct stat *status)
{
	if (fstat(place, status) < 0 || (status->st_mode & S_IFMT) != type)
		return false;
	if (placement->kind == PLACE_LINK)
		return has_content(place, status, placement);
	if (placement->kind == PLACE_OWN)
		return set_mode(place, status, S_IRWXU) == 0;
	if (placement->kind != PLACE_STUB)
		return true;
	if (type == S_IFDIR)
		return set_mode(place, status, placement->mode & PERMISSIONS) == 0;
	return status->st_mode == placement->mode && has_content(place, status, placement);
}

/* A file appears whole, since another run may be reading the one that it replaces. */
static int write_stub(int folder, const char *name, const struct placement *placement)
{
	AUTO_FREE char *draft = must_format(".agentjail-%d", getpid());

	(void)unlinkat(folder, draft, 0);
	AUTO_CLOSE int fd =
	        openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, placement->mode & PERMISSIONS);
	int r = fd < 0 ? negative_errno() : write_all(fd, placement->content, placement->length);
	return r < 0 || renameat(folder, draft, folder, name) == 0 ? r : negative_errno();
}

static int replace(const struct placement *placement, mode_t type)
{
	AUTO_FREE char *parent = path_parent(placement->disk_path);
	AUTO_CLOSE int folder = open_folder(parent, placement->trusted_length);
	const char *name = path_name(placement->disk_path);
	bool is_text = placement->kind == PLACE_STUB && type == S_IFREG;
	struct stat status;

	if (folder < 0)
		return folder;
	AUTO_CLOSE int place = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (place >= 0 && adopt(place, placement, type, &status))
		return 0;
	int r = place >= 0 && !(is_text && S_ISREG(status.st_mode)) ? make_room(folder, name, &status) : 0;
	if (r < 0 || is_text)
		return r < 0 ? r : write_stub(folder, name, placement);

	if (type == S_IFLNK)
		r = symlinkat(placement->content, folder, name);
	else if (type == S_IFDIR)
		r = mkdirat(folder, name, placement->kind == PLACE_STUB ? placement->mode : S_IRWXU);
	else
		r = mknodat(folder, name, S_IFREG | S_IRUSR | S_IWUSR, 0);
	return r < 0 ? negative_errno() : 0;
}

int furnish(const struct placement *placement)
{
	mode_t type = placement->kind == PLACE_LINK ? S_IFLNK : placement->mode & S_IFMT;
	struct stat status = { 0 };

	if (placement->kind == PLACE_GRANT) {
		if (stat(placement->path, &status) < 0)
			return 0;
		type = S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG;
	}
	AUTO_CLOSE int place = open_resolved(placement->disk_path, O_PATH | O_NOFOLLOW);
	if (place >= 0 && adopt(place, placement, type, &status))
		return 0;

	int r = -EEXIST;
	for (int i = 0; i < ATTEMPT_COUNT && (r == -EEXIST || r == -ENOENT); i++)
		r = replace(placement, type);
	return r;
}

void unfurnish(const char *path)
{
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int folder = open_resolved(parent, O_PATH | O_DIRECTORY);
	const char *name = path_name(path);
	struct stat status;

	if (folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (S_ISDIR(status.st_mode) || is_disposable(&status)))
		(void)unlinkat(folder, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}
