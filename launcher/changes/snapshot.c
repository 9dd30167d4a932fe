#include "launcher/changes/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"

/* Past these, a change is still seen, but there is no diff of it. */
#define FILE_SIZE_MAX ((size_t)16 << 20)
#define TOTAL_SIZE_MAX ((size_t)128 << 20)
/* Each level holds a descriptor. */
#define DEPTH_MAX 64

static struct snapshot_file *add_file(struct snapshot *snapshot, const char *path, bool is_described)
{
	snapshot->files = must_grow(snapshot->files, snapshot->count, sizeof(*snapshot->files));
	snapshot->files[snapshot->count] = (struct snapshot_file){
		.path = must_strdup(path),
		.content = BUFFER_UP_TO(FILE_SIZE_MAX),
		.is_described = is_described,
	};
	return &snapshot->files[snapshot->count++];
}

static void add_link(struct snapshot *snapshot, const char *path)
{
	AUTO_FREE char *target = resolve_to_text(path);

	buffer_printf(&add_file(snapshot, path, true)->content, "(through a symlink, this is %s)\n", target);
}

static void add_content(struct snapshot *snapshot, const char *path, int fd, const struct stat *status)
{
	struct snapshot_file *file = add_file(snapshot, path, false);

	file->is_executable = status->st_mode & S_IXUSR;
	if (S_ISREG(status->st_mode) && snapshot->bytes_kept + (size_t)status->st_size <= TOTAL_SIZE_MAX &&
	    read_all(fd, &file->content) == 0) {
		snapshot->bytes_kept += file->content.length;
		return;
	}
	/* Nobody can set a file's ctime back. */
	buffer_free(&file->content);
	file->is_described = true;
	buffer_printf(&file->content, "(not kept: mode %o, %jd bytes, inode %ju, changed at %jd.%09ld)\n",
	              status->st_mode, (intmax_t)status->st_size, (uintmax_t)status->st_ino,
	              (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static void add_opened(struct snapshot *snapshot, const char *path, int opened, unsigned depth);

static void add_entries(struct snapshot *snapshot, const char *path, int fd, unsigned depth)
{
	AUTO_CLOSEDIR DIR *stream = fdopendir(fd);
	bool is_hooks = text_equals(path_name(path), "hooks");

	for (struct dirent *entry; stream && !snapshot->is_cut && (entry = readdir(stream));) {
		/* git never runs its sample hooks, and every new repository has a dozen. */
		if (path_is_dot_entry(entry->d_name) ||
		    (is_hooks && text_ends_with(entry->d_name, ".sample")))
			continue;
		AUTO_FREE char *child = path_join(path, entry->d_name);
		int opened =
		        openat(fd, entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		add_opened(snapshot, child, opened < 0 ? -errno : opened, depth + 1);
	}
}

/* Takes over `opened`, which may be an error code. */
static void add_opened(struct snapshot *snapshot, const char *path, int opened, unsigned depth)
{
	AUTO_CLOSE int fd = opened;
	struct stat status = { 0 };

	/* git follows a .git file to a config and hooks that nothing watches. */
	if (fd == -ENOTDIR && text_ends_with(path, "/.git/config"))
		buffer_append_text(&add_file(snapshot, path, true)->content,
		                   "(.git is a file, which can lead git to any folder)\n");
	if (fd == -ENOENT || fd == -ENOTDIR)
		return;
	if (snapshot->count >= SNAPSHOT_FILE_COUNT_MAX)
		snapshot->is_cut = true;
	else if (fd == -ELOOP)
		add_link(snapshot, path);
	else if ((fd < 0 ? lstat(path, &status) : fstat(fd, &status)) == 0 && fd >= 0 &&
	         S_ISDIR(status.st_mode) && depth < DEPTH_MAX)
		add_entries(snapshot, path, take_fd(&fd), depth);
	else
		add_content(snapshot, path, fd, &status);
}

void snapshot_add(struct snapshot *snapshot, const char *path)
{
	add_opened(snapshot, path, open_resolved(path, O_RDONLY | O_NONBLOCK | O_NOCTTY), 0);
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct snapshot_file *)a)->path, ((const struct snapshot_file *)b)->path);
}

static void file_free(struct snapshot_file *file)
{
	free(file->path);
	buffer_free(&file->content);
}

void snapshot_sort(struct snapshot *snapshot)
{
	size_t kept = 0;

	if (snapshot->count > 0)
		qsort(snapshot->files, snapshot->count, sizeof(*snapshot->files), by_path);
	/* Rules may overlap. */
	for (size_t i = 0; i < snapshot->count; i++) {
		if (kept > 0 && by_path(&snapshot->files[kept - 1], &snapshot->files[i]) == 0)
			file_free(&snapshot->files[i]);
		else
			snapshot->files[kept++] = snapshot->files[i];
	}
	snapshot->count = kept;
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		file_free(&snapshot->files[i]);
	free(snapshot->files);
}
