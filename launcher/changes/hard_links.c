#include "launcher/changes/hard_links.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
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
#define DRAFT ".agentjail-copy"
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
	{ "conda-meta", false, "{conda-meta,lib/*/site-packages}" },
};

/* A file with several names. It is harmless if the workspace has them all, as with pnpm's links to a package
 * of the project itself. */
struct linked_file {
	struct entry entry;
	nlink_t names, names_in_tree, names_in_workspace;
	uint64_t size;
};

struct walk {
	const struct plan *plan;
	int (*visit)(struct walk *, int folder, const char *name, const struct stat *);
	struct table linked;
	/* Of the entry that is being visited, and so of the one that failed. */
	struct buffer path;
	bool has_spared_some, ignores_failures;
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
		r = r == -ENOENT || walk->ignores_failures ? 0 : r;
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

static int count_in_tree(struct walk *walk, int folder, const char *name, const struct stat *status)
{
	struct linked_file *file = table_find(&walk->linked, key_of(status))
	                                   ?: table_add_new(&walk->linked, key_of(status), sizeof(*file));

	(void)folder, (void)name;
	file->names_in_tree++;
	file->names = status->st_nlink;
	file->size = (uint64_t)status->st_blocks * 512;
	return 0;
}

static int count_in_workspace(struct walk *walk, int folder, const char *name, const struct stat *status)
{
	struct linked_file *file = table_find(&walk->linked, key_of(status));

	(void)folder, (void)name;
	if (file)
		file->names_in_workspace++;
	return 0;
}

static bool is_shared(const struct linked_file *file)
{
	return file->names_in_tree < file->names && file->names_in_workspace < file->names;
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

	if (file && !is_shared(file))
		return 0;
	if (is_guarded(walk->plan, buffer_text(&walk->path))) {
		walk->has_spared_some = true;
		return 0;
	}
	if (is_interrupted())
		return -EINTR;
	/* A run that was killed may have left one. */
	unlinkat(folder, DRAFT, 0);
	AUTO_CLOSE int from = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (from < 0)
		return negative_errno();
	AUTO_CLOSE int to = openat(folder, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
	if (to < 0)
		return negative_errno();

	int r = copy_file(from, to);
	if (r >= 0 && renameat(folder, DRAFT, folder, name) < 0)
		r = negative_errno();
	if (r < 0)
		unlinkat(folder, DRAFT, 0);
	return r;
}

static uint64_t count_shared(const struct walk *walk, uint64_t *size)
{
	uint64_t count = 0;

	*size = 0;
	FOR_EACH_ENTRY(entry, &walk->linked) {
		const struct linked_file *file = OWNER_OF(entry, struct linked_file, entry);

		count += is_shared(file) ? file->names_in_tree : 0;
		*size += is_shared(file) ? file->names_in_tree * file->size : 0;
	}
	return count;
}

static int separate_tree(struct walk *walk, int tree, const char *path)
{
	struct statvfs disk;
	uint64_t size;

	walk->visit = count_in_tree;
	int r = walk_tree(walk, tree, path);
	if (r < 0 || count_shared(walk, &size) == 0)
		return r;
	AUTO_CLOSE int workspace = open_resolved(walk->plan->workspace, O_PATH | O_DIRECTORY);

	/* A name that is missed there only costs a copy. */
	walk->visit = count_in_workspace;
	walk->ignores_failures = true;
	(void)walk_tree(walk, workspace, "");
	walk->ignores_failures = false;
	uint64_t count = count_shared(walk, &size);
	if (count == 0)
		return 0;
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

/* The stamps of a folder's entries. Node's packages have scopes above them, and may have packages within. */
static bool describe_folder(int parent, const char *name, unsigned nesting_left, struct buffer *listing)
{
	int fd = openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	struct stat status;

	if (!stream)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
	int64_t now_ns = stamp_clock_ns();
	for (struct dirent *entry; (entry = readdir(stream));) {
		if (!tells_of_installs(entry) || fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		struct stamp stamp = stamp_of(&status);

		if (!stamp_is_settled(stamp, now_ns) || !buffer_append(listing, &stamp, sizeof(stamp)))
			return false;
		if (nesting_left == 0 || !S_ISDIR(status.st_mode) || entry->d_name[0] == '.')
			continue;
		AUTO_FREE char *inner =
		        path_join(entry->d_name, entry->d_name[0] == '@' ? "." : "node_modules");
		if (!describe_folder(fd, inner, nesting_left - 1, listing))
			return false;
	}
	return true;
}

/* Fills `listing` with bytes that every later install changes. False if that cannot be promised. */
static bool describe_install(int tree, const struct install_kind *kind, struct buffer *listing)
{
	AUTO_FREE char *pattern = path_join(path_of_fd(tree).text, kind->index);
	AUTO(globfree) glob_t folders = { 0 };
	bool is_whole = glob(pattern, GLOB_BRACE, NULL, &folders) == 0;

	for (size_t i = 0; is_whole && i < folders.gl_pathc; i++)
		is_whole = describe_folder(AT_FDCWD, folders.gl_pathv[i], kind->is_tree ? DEPTH_MAX : 0,
		                           listing);
	return is_whole;
}

static int separate_install(const struct plan *plan, const char *marker, const struct buffer *known,
                            struct buffer *separate, struct error *error)
{
	const struct install_kind *kind = kind_of(path_name(marker));
	AUTO_FREE char *path = kind->is_tree ? resolve_to_text(marker) : path_parent(marker);
	AUTO_CLOSE int tree = open_resolved(path, O_RDONLY | O_DIRECTORY);
	AUTO(buffer_free) struct buffer listing = BUFFER_UP_TO(LISTING_SIZE_MAX);
	struct walk walk = { .plan = plan, .path = BUFFER_UP_TO(LISTING_SIZE_MAX) };

	if (tree < 0 || !path_is_within(path, plan->workspace) || !plan_is_writable_outside(plan, path) ||
	    is_guarded(plan, path))
		return 0;
	bool is_described = describe_install(tree, kind, &listing);
	AUTO_FREE char *line =
	        must_format("%016" PRIx64 "\n", text_hash(buffer_text(&listing), listing.length));
	int r = is_described && strstr(buffer_text(known), line) ? 0 : separate_tree(&walk, tree, path);

	if (r == -EINTR)
		error_set(error, "interrupted while copying; the next run goes on from here");
	else if (r < 0)
		error_set(error,
		          "cannot make sure that %s has no hard links to your package store (%.300s: %s); "
		          "mend that, or share "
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
	AUTO_CLOSE int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

	/* Else the copy that one run is making could replace what the jail of another has since written. */
	(void)flock(fd, LOCK_EX);
	(void)read_all(fd, &known);
	for (size_t i = 0; r >= 0 && i < markers->count; i++)
		r = separate_install(plan, markers->items[i], &known, &separate, error);
	/* If it is lost, the next run only looks again. */
	if (!text_equals(buffer_text(&known), buffer_text(&separate)) && ftruncate(fd, 0) == 0 &&
	    lseek(fd, 0, SEEK_SET) == 0)
		(void)write_all(fd, separate.data, separate.length);
	return r;
}
