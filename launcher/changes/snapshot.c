#include "launcher/changes/snapshot.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"

/* Past these, a change is still seen, but its diff lacks a side. */
#define FILE_SIZE_MAX ((size_t)64 << 20)
#define TOTAL_SIZE_MAX ((size_t)192 << 20)
/* A launch reads this much of what lies in watched folders, which may be any number of skills. */
#define FOLDER_FILE_COUNT_MAX 300
#define FOLDER_FILE_SIZE_MAX ((size_t)32 << 10)
/* Each level holds a descriptor. */
#define DEPTH_MAX 64

struct walk {
	struct snapshot *snapshot;
	const struct origin *origin;
	struct buffer path;
	size_t origin_length;
};

void snapshot_begin(struct snapshot *snapshot, struct snapshot *before)
{
	*snapshot = (struct snapshot){ .before = before, .started_ns = stamp_clock_ns() };
}

struct origin *snapshot_add_origin(struct snapshot *snapshot, const char *path)
{
	uint64_t key = hash_text(0, path);

	if (table_get(&snapshot->covered, key))
		return NULL;
	table_set(&snapshot->covered, key, 1);

	struct origin *origin = must_calloc(1, sizeof(*origin));
	*origin = (struct origin){ .path = must_strdup(path), .next = snapshot->origins };
	return snapshot->origins = origin;
}

struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *path)
{
	return table_find(&snapshot->files, hash_text(0, path));
}

static struct version *new_version(const struct stat *status)
{
	struct version *version = must_calloc(1, sizeof(*version));

	version->content = BUFFER_UP_TO(FILE_SIZE_MAX);
	version->is_executable = S_ISREG(status->st_mode) && (status->st_mode & S_IXUSR);
	version->is_described = !S_ISREG(status->st_mode);
	return version;
}

static void version_free(struct version *version)
{
	if (version)
		buffer_free(&version->content);
	free(version);
}

static struct version *read_version(struct walk *walk, int folder, const char *name,
                                    const struct stat *status)
{
	struct version *version = new_version(status);
	size_t size = (size_t)status->st_size;

	if (S_ISLNK(status->st_mode)) {
		AUTO_FREE char *target = resolve_to_text(walk->path.data);

		buffer_printf(&version->content, "(through a symlink, this is %s)\n", target);
		return version;
	}
	AUTO_CLOSE int fd =
	        S_ISREG(status->st_mode) && size <= FILE_SIZE_MAX &&
	                        walk->snapshot->bytes_kept + size <= TOTAL_SIZE_MAX
	                ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
	                : -1;
	if (fd >= 0 && read_all(fd, &version->content) == 0) {
		walk->snapshot->bytes_kept += version->content.length;
		return version;
	}
	version_free(version);
	return NULL;
}

static bool is_worth_keeping(struct walk *walk, const struct snapshot_file *file, const struct stat *status)
{
	struct snapshot *snapshot = walk->snapshot;

	if (snapshot->before || walk->origin->is_git || walk->path.length == walk->origin_length ||
	    !file->is_stamp_trusted || S_ISLNK(status->st_mode))
		return true;
	return (size_t)status->st_size <= FOLDER_FILE_SIZE_MAX &&
	       snapshot->folder_files_kept++ < FOLDER_FILE_COUNT_MAX;
}

/* Returns the new file, or NULL if there is no more to know of it. */
static struct snapshot_file *add_file(struct walk *walk, const struct stat *status, bool is_reliable)
{
	struct snapshot *snapshot = walk->snapshot;
	uint64_t key = hash_text(0, walk->path.data);
	struct snapshot_file *old = snapshot->before ? table_find(&snapshot->before->files, key) : NULL;
	struct stamp stamp = stamp_of(status);

	if (old) {
		old->is_still_there = true;
		if (stamp_equals(old->stamp, stamp) && (old->is_stamp_trusted || !old->version))
			return NULL;
	} else if (snapshot->before && walk->origin->is_by_chance && is_reliable &&
	           stamp_is_settled(stamp, snapshot->before->started_ns)) {
		return NULL;
	} else if (snapshot->files.count >= SNAPSHOT_FILE_COUNT_MAX) {
		snapshot->is_cut = true;
		return NULL;
	}
	if (table_find(&snapshot->files, key))
		return NULL;

	struct snapshot_file *file =
	        table_add_new(&snapshot->files, key, sizeof(*file) + walk->path.length + 1);
	memcpy(file->path, walk->path.data, walk->path.length);
	file->origin = walk->origin;
	file->stamp = stamp;
	/* Where a symlink leads can change without it. */
	file->is_stamp_trusted =
	        is_reliable && !S_ISLNK(status->st_mode) && stamp_is_settled(stamp, snapshot->started_ns);
	return file;
}

static bool is_left_out(const struct walk *walk)
{
	const struct strings *inert = &walk->origin->inert;

	for (size_t i = 0; i < inert->count; i++)
		if (fnmatch(inert->items[i], walk->path.data + walk->origin_length + 1, FNM_PATHNAME) == 0)
			return true;
	return false;
}

static bool stamps_are_reliable(struct snapshot *snapshot, int folder, const struct stat *status)
{
	struct stat folder_status;

	if (status->st_dev == snapshot->reliable_device)
		return status->st_dev != 0;
	/* A file can be mounted from another file system than its folder's. */
	if (fstat(folder, &folder_status) < 0 || folder_status.st_dev != status->st_dev ||
	    !stamp_is_reliable_on(folder))
		return false;
	snapshot->reliable_device = status->st_dev;
	return true;
}

static void add_entry(struct walk *walk, int folder, const char *name, unsigned depth, bool is_folder);

static bool add_children(struct walk *walk, int parent, const char *name, unsigned depth)
{
	int fd = depth < DEPTH_MAX ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
	                           : -1;
	AUTO_CLOSEDIR DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	bool is_hooks = walk->origin->is_git && depth == 0;
	size_t length = walk->path.length;

	if (!stream)
		return false;
	for (struct dirent *entry; (entry = readdir(stream));) {
		/* git never runs its sample hooks, and every new repository has a dozen. */
		if (path_is_dot_entry(entry->d_name) ||
		    (is_hooks && text_ends_with(entry->d_name, ".sample")))
			continue;
		buffer_append_char(&walk->path, '/');
		buffer_append_text(&walk->path, entry->d_name);
		if (!is_left_out(walk) && !table_get(&walk->snapshot->covered, hash_text(0, walk->path.data)))
			add_entry(walk, fd, entry->d_name, depth + 1, entry->d_type == DT_DIR);
		buffer_truncate(&walk->path, length);
	}
	return true;
}

/* A folder that cannot be listed counts as a file, whose content is not known. */
static void add_entry(struct walk *walk, int folder, const char *name, unsigned depth, bool is_folder)
{
	struct stat status = { 0 };

	if (is_folder && add_children(walk, folder, name, depth))
		return;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT) {
		if (depth == 0)
			table_set(&walk->snapshot->absent, hash_text(0, walk->path.data), 1);
		return;
	}
	if (S_ISDIR(status.st_mode) && !is_folder && add_children(walk, folder, name, depth))
		return;
	struct snapshot_file *file =
	        add_file(walk, &status, stamps_are_reliable(walk->snapshot, folder, &status));
	if (file && is_worth_keeping(walk, file, &status))
		file->version = read_version(walk, folder, name, &status);
}

static struct walk walk_from(struct snapshot *snapshot, const struct origin *origin)
{
	struct walk walk = { snapshot, origin,
		             BUFFER_UP_TO(PATH_MAX + (DEPTH_MAX + 2) * (NAME_MAX + 1) + strlen(origin->path)),
		             .origin_length = strlen(origin->path) };

	buffer_append_text(&walk.path, origin->path);
	return walk;
}

void snapshot_add_in(struct snapshot *snapshot, const struct origin *origin, int folder)
{
	struct walk walk = walk_from(snapshot, origin);

	add_entry(&walk, folder, path_name(origin->path), 0, false);
	buffer_free(&walk.path);
}

void snapshot_add(struct snapshot *snapshot, const struct origin *origin)
{
	AUTO_FREE char *parent = path_parent(origin->path);
	AUTO_CLOSE int folder = open_resolved(parent, O_PATH | O_DIRECTORY);
	/* git follows a .git file to a config and hooks that no rule names. */
	bool is_redirected = folder == -ENOTDIR && text_ends_with(origin->path, "/.git/config");
	struct stat status = { .st_mode = S_IFLNK };

	if (folder >= 0)
		return snapshot_add_in(snapshot, origin, folder);
	if (folder == -ENOTDIR && lstat(parent, &status) == 0 && S_ISLNK(status.st_mode))
		is_redirected = false;
	else if (folder == -ENOENT || (folder == -ENOTDIR && !is_redirected))
		return;

	struct walk walk = walk_from(snapshot, origin);
	status = (struct stat){ .st_mode = S_IFLNK };
	struct snapshot_file *file = add_file(&walk, &status, false);
	if (file && is_redirected) {
		file->version = new_version(&status);
		buffer_append_text(&file->version->content,
		                   "(.git is a file, which can lead git to any folder)\n");
	} else if (file && folder != -EACCES) {
		file->version = read_version(&walk, -1, "", &status);
	}
	buffer_free(&walk.path);
}

void snapshot_add_origins(struct snapshot *snapshot, const struct origin *last_added)
{
	/* Most origins lie in the same few folders. */
	AUTO_FREE char *open_path = NULL;
	AUTO_CLOSE int folder = -1;

	for (const struct origin *origin = snapshot->origins; origin != last_added; origin = origin->next) {
		AUTO_FREE char *parent = path_parent(origin->path);

		if (origin->is_git || table_get(&snapshot->absent, hash_text(0, parent)))
			continue;
		if (!open_path || !text_equals(parent, open_path)) {
			int fd = open_resolved(parent, O_PATH | O_DIRECTORY);

			if (fd == -ENOENT)
				table_set(&snapshot->absent, hash_text(0, parent), 1);
			else if (fd < 0)
				snapshot_add(snapshot, origin);
			if (fd < 0)
				continue;
			close_fd(&folder);
			folder = fd;
			free(open_path);
			open_path = take_pointer(&parent);
		}
		snapshot_add_in(snapshot, origin, folder);
	}
}

void snapshot_free(struct snapshot *snapshot)
{
	FOR_EACH_ENTRY(entry, &snapshot->files)
		version_free(OWNER_OF(entry, struct snapshot_file, entry)->version);
	table_free(&snapshot->files);
	table_free(&snapshot->covered);
	table_free(&snapshot->absent);
	for (struct origin *origin; (origin = snapshot->origins); free(origin)) {
		snapshot->origins = origin->next;
		free(origin->path);
		free(origin->git_folder);
		strings_free(&origin->inert);
	}
}
