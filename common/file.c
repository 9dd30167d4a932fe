#include "common/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/path.h"

#define READ_CHUNK ((size_t)16384)
/* Each level of remove_tree_at() holds a descriptor. */
#define REMOVE_DEPTH_MAX 64

int write_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));

		if (written < 0)
			return negative_errno();
		done += (size_t)written;
	}
	return 0;
}

int read_all(int fd, struct buffer *out)
{
	for (;;) {
		char chunk[READ_CHUNK];
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (got <= 0)
			return got < 0 ? negative_errno() : 0;
		size_t room = out->limit - out->length;
		if (!buffer_append(out, chunk, (size_t)got < room ? (size_t)got : room) || (size_t)got > room)
			return -EFBIG;
	}
}

int read_file_at(int directory, const char *path, struct buffer *out)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno();
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	return read_all(fd, out);
}

int write_text_at(int directory, const char *path, const char *text)
{
	AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
}

int replace_file(const char *path, const void *bytes, size_t length, mode_t mode)
{
	AUTO_FREE char *draft = must_format("%s.XXXXXX", path);
	AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return negative_errno();
	int r = write_all(fd, bytes, length);
	if (r >= 0 && (fchmod(fd, mode) < 0 || fsync(fd) < 0 || rename(draft, path) < 0))
		r = negative_errno();
	if (r < 0)
		unlink(draft);
	return r;
}

int make_directories(const char *path, mode_t mode)
{
	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT || !strchr(path, '/'))
		return negative_errno();

	AUTO_FREE char *parent = path_parent(path);
	int r = make_directories(parent, mode);
	if (r < 0)
		return r;
	return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : negative_errno();
}

struct removal {
	int top;
	dev_t device;
	/* How many subtrees were too deep, and were moved up to `top` for another pass. */
	unsigned long moved;
};

/* Through a descriptor, so that a symlink swapped in meanwhile is not followed. */
static int open_for_emptying(int directory, const char *name, struct stat *status)
{
	AUTO_CLOSE int place = openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (place < 0 || fstat(place, status) < 0)
		return negative_errno();
	if ((status->st_mode & S_IRWXU) != S_IRWXU)
		(void)chmod(path_of_fd(place).text, S_IRWXU);
	int fd = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : fd;
}

static int remove_entry(struct removal *removal, int directory, const char *name, unsigned depth);

static int remove_entries(struct removal *removal, int directory, unsigned depth)
{
	AUTO_CLOSEDIR DIR *stream = fdopendir(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	int r = 0;

	if (!stream)
		return negative_errno();
	for (struct dirent *entry; r >= 0 && (entry = readdir(stream));)
		if (!path_is_dot_entry(entry->d_name))
			r = remove_entry(removal, directory, entry->d_name, depth);
	return r;
}

static int remove_entry(struct removal *removal, int directory, const char *name, unsigned depth)
{
	struct stat status = { 0 };

	if (unlinkat(directory, name, 0) == 0 || errno == ENOENT)
		return 0;
	AUTO_CLOSE int fd = open_for_emptying(directory, name, &status);
	if (fd < 0)
		return fd;
	if (status.st_dev != removal->device)
		return -EXDEV;
	if (depth == REMOVE_DEPTH_MAX) {
		AUTO_FREE char *moved = must_format(".deep-%ju", (uintmax_t)status.st_ino);
		removal->moved++;
		return renameat(directory, name, removal->top, moved) < 0 ? negative_errno() : 0;
	}
	int r = remove_entries(removal, fd, depth + 1);
	return r >= 0 && unlinkat(directory, name, AT_REMOVEDIR) < 0 ? negative_errno() : r;
}

int remove_tree_at(int directory, const char *name)
{
	struct stat status = { 0 };

	if (unlinkat(directory, name, AT_REMOVEDIR) == 0 || errno == ENOENT ||
	    unlinkat(directory, name, 0) == 0)
		return 0;
	AUTO_CLOSE int top = open_for_emptying(directory, name, &status);
	if (top < 0)
		return top;

	struct removal removal = { .top = top, .device = status.st_dev };
	do {
		removal.moved = 0;
		int r = remove_entries(&removal, top, 0);
		if (r < 0)
			return r;
	} while (removal.moved > 0);
	return unlinkat(directory, name, AT_REMOVEDIR) < 0 ? negative_errno() : 0;
}
