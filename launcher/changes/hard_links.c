#include "launcher/changes/hard_links.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/stamp.h"
#include "common/store.h"
#include "common/text.h"
#include "launcher/changes/interrupt.h"

#define DEPTH_MAX 256
#define LISTING_SIZE_MAX ((size_t)16 << 20)

static const struct install_kind {
	const char *marker;
	/* The marker is the tree, and does not merely lie in it. */
	bool is_tree;
	/* The folders in the tree whose entries change at every install, as a pattern. */
	const char *index;
} kinds[] = {
	{ "node_modules", true, "." },
	{ "pyvenv.cfg", false, "lib/*/site-packages" },
	{ "conda-meta", false, "conda-meta" },
};

/* A file with several names. Those that all lie in the tree are harmless. */
struct linked_file {
	struct entry entry;
	nlink_t names_here, names;
	uint64_t size;
};

struct walk {
	const struct plan *plan;
	int (*visit)(struct walk *, int folder, const char *name, const struct stat *);
	struct table linked;
	/* Of the entry that is being visited, and so of the one that failed. */
	struct buffer path;
	bool has_spared_some;
};

static const struct install_kind *kind_of(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_equals(name, kinds[i].marker))
			return &kinds[i];
	return NULL;
}

bool hard_links_is_marker(const char *name)
{
	return kind_of(name);
}

/* A rename over a file would take from the jail the mount that guards it. */
static bool is_guarded(const struct plan *plan, const char *path)
{
	return policy_find_covering(&plan->policy, KEY_HIDE, path) ||
	       (plan->layers[LAYER_MOUNTS] && policy_find_covering(&plan->policy, KEY_PROTECT, path));
}

/* Its owner can make anything writable. */
static bool is_within_reach(int folder, const char *name, const struct stat *status)
{
	return status->st_uid == geteuid() ||
	       faccessat(folder, name, S_ISDIR(status->st_mode) ? R_OK | X_OK : W_OK, AT_EACCESS) == 0;
}

/* By descriptors, since another jail may be swapping folders for symlinks. It takes over `fd`. */
static int walk_folder(struct walk *walk, int fd, unsigned depth)
{
	AUTO_CLOSEDIR DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	size_t length = walk->path.length;
	struct stat status;
	int r = depth == DEPTH_MAX ? -ENAMETOOLONG : 0;

	if (!stream)
		return negative_errno();
	for (struct dirent *entry; r >= 0 && (entry = readdir(stream));) {
		const char *name = entry->d_name;

		if (entry->d_type == DT_LNK || path_is_dot_entry(name))
			continue;
		buffer_truncate(&walk->path, length);
		buffer_printf(&walk->path, "/%s", name);
		if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			r = negative_errno();
		else if (S_ISDIR(status.st_mode) && is_within_reach(fd, name, &status))
			r = walk_folder(walk, openat(fd, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
			                depth + 1);
		else if (S_ISREG(status.st_mode) && status.st_nlink > 1 && is_within_reach(fd, name, &status))
			r = walk->visit(walk, fd, name, &status);
		r = r == -ENOENT ? 0 : r;
	}
	return r;
}

static int walk_tree(struct walk *walk, int tree, const char *path)
{
	buffer_truncate(&walk->path, 0);
	buffer_append_text(&walk->path, path);
	return walk_folder(walk, openat(tree, ".", O_DIRECTORY | O_CLOEXEC), 0);
}

static uint64_t key_of(const struct stat *status)
{
	return hash_number(hash_number(0, status->st_dev), status->st_ino);
}

static int count_name(struct walk *walk, int folder, const char *name, const struct stat *status)
{
	struct linked_file *file = table_find(&walk->linked, key_of(status))
	                                   ?: table_add_new(&walk->linked, key_of(status), sizeof(*file));

	(void)folder, (void)name;
	file->names_here++;
	file->names = status->st_nlink;
	file->size = (uint64_t)status->st_blocks * 512;
	return 0;
}

/* With its times, by which Python and build tools tell that it is the same. */
static int copy_file(int from, int to)
{
	struct stat status;
	ssize_t sent;

	if (fstat(from, &status) < 0)
		return negative_errno();
	while ((sent = copy_file_range(from, NULL, to, NULL, (size_t)1 << 30, 0)) > 0)
		continue;
	if (sent < 0 || fchmod(to, status.st_mode & ACCESSPERMS) < 0 ||
	    futimens(to, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0)
		return negative_errno();
	return 0;
}

static int replace_by_copy(struct walk *walk, int folder, const char *name, const struct stat *status)
{
	const struct linked_file *file = table_find(&walk->linked, key_of(status));

	if (file && file->names_here >= file->names)
		return 0;
	if (is_guarded(walk->plan, buffer_text(&walk->path))) {
		walk->has_spared_some = true;
		return 0;
	}
	if (is_interrupted())
		return -EINTR;
	AUTO_FREE char *temporary = must_format(".agentjail-%" PRIx64, key_of(status));
	AUTO_CLOSE int from = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (from < 0)
		return negative_errno();
	AUTO_CLOSE int to = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
	if (to < 0)
		return negative_errno();

	int r = copy_file(from, to);
	if (r >= 0 && renameat(folder, temporary, folder, name) < 0)
		r = negative_errno();
	if (r < 0)
		unlinkat(folder, temporary, 0);
	return r;
}

static int separate_tree(struct walk *walk, int tree, const char *path)
{
	uint64_t count = 0, size = 0;
	struct statvfs disk;

	walk->visit = count_name;
	int r = walk_tree(walk, tree, path);
	FOR_EACH_ENTRY(entry, &walk->linked) {
		const struct linked_file *file = OWNER_OF(entry, struct linked_file, entry);
		uint64_t shared = file->names_here < file->names ? file->names_here : 0;

		count += shared;
		size += shared * file->size;
	}
	if (r < 0 || count == 0)
		return r;
	/* A copy that ran until the disk was full would leave it so. */
	if (fstatvfs(tree, &disk) == 0 && disk.f_blocks > 0 && size > disk.f_bavail * disk.f_frsize) {
		buffer_truncate(&walk->path, 0);
		buffer_printf(&walk->path, "%" PRIu64 " MiB are needed", (size >> 20) + 1);
		return -ENOSPC;
	}
	AUTO_FREE char *shown = path_abbreviate(path, walk->plan->places.home);
	if (!walk->plan->options->quiet)
		say("replacing the hard links in %s by copies, so that the jail cannot change your package "
		    "store (files: %" PRIu64 ", %" PRIu64 " MiB)",
		    shown, count, (size >> 20) + 1);
	walk->visit = replace_by_copy;
	return walk_tree(walk, tree, path);
}

/* Build tools keep their caches in the other dot-folders. */
static bool tells_of_installs(const struct dirent *entry)
{
	return entry->d_name[0] != '.' || entry->d_type != DT_DIR || text_equals(entry->d_name, ".pnpm") ||
	       text_equals(entry->d_name, ".bun");
}

/* Fills `listing` with bytes that every later install changes. False if that cannot be promised. */
static bool describe_install(int tree, const char *index, struct buffer *listing)
{
	AUTO_FREE char *pattern = path_join(path_of_fd(tree).text, index);
	AUTO(globfree) glob_t folders = { 0 };
	int64_t now_ns = stamp_clock_ns();
	bool is_settled = glob(pattern, 0, NULL, &folders) == 0;
	struct stat status;

	for (size_t i = 0; is_settled && i < folders.gl_pathc; i++) {
		AUTO_CLOSEDIR DIR *stream = opendir(folders.gl_pathv[i]);

		is_settled = stream;
		for (struct dirent *entry; is_settled && (entry = readdir(stream));) {
			if (!tells_of_installs(entry) ||
			    fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
				continue;
			struct stamp stamp = stamp_of(&status);

			is_settled = stamp_is_settled(stamp, now_ns) &&
			             buffer_append(listing, &stamp, sizeof(stamp));
		}
	}
	return is_settled;
}

static int separate_install(const struct plan *plan, const char *marker, const struct buffer *known,
                            struct buffer *separate, struct error *error)
{
	const struct install_kind *kind = kind_of(path_name(marker));
	AUTO_FREE char *path = kind->is_tree ? must_strdup(marker) : path_parent(marker);
	AUTO_CLOSE int tree = open_resolved(path, O_RDONLY | O_DIRECTORY);
	AUTO(buffer_free) struct buffer listing = BUFFER_UP_TO(LISTING_SIZE_MAX);
	struct walk walk = { .plan = plan, .path = BUFFER_UP_TO(LISTING_SIZE_MAX) };

	if (tree < 0 || !plan_is_writable_outside(plan, path) || is_guarded(plan, path))
		return 0;
	bool is_described = describe_install(tree, kind->index, &listing);
	AUTO_FREE char *line =
	        must_format("%016" PRIx64 "\n", text_hash(buffer_text(&listing), listing.length));
	int r = is_described && strstr(buffer_text(known), line) ? 0 : separate_tree(&walk, tree, path);

	if (r == -EINTR)
		error_set(error, "interrupted while copying; the next run goes on from here");
	else if (r < 0)
		error_set(
		        error,
		        "cannot rid %s of hard links to your package store (%.300s: %s); mend that, or share "
		        "the files with keep-hard-links = yes under [fs] in a profile",
		        path, buffer_text(&walk.path), strerror(-r));
	else if (is_described && !walk.has_spared_some)
		buffer_append_text(separate, line);
	table_free(&walk.linked);
	buffer_free(&walk.path);
	return r;
}

int hard_links_separate(const struct plan *plan, const struct strings *markers, struct error *error)
{
	AUTO(buffer_free) struct buffer known = BUFFER_UP_TO(LISTING_SIZE_MAX), separate = known;
	int r = 0;

	if (markers->count == 0 || policy_find(&plan->policy, KEY_KEEP_HARD_LINKS))
		return 0;
	AUTO_FREE char *file = path_join(plan->home.store, HOME_SEPARATE);
	(void)read_file_at(AT_FDCWD, file, &known);
	for (size_t i = 0; r >= 0 && i < markers->count; i++)
		r = separate_install(plan, markers->items[i], &known, &separate, error);
	/* If it is lost, the next run only looks again. */
	if (!text_equals(buffer_text(&known), buffer_text(&separate)))
		(void)replace_file(file, separate.data, separate.length, S_IRUSR | S_IWUSR);
	return r;
}
