/* Mounts the private folders, and what the plan places in them.
 *
 * Another jail may be rearranging the private home meanwhile. That gains it nothing: every tree is cloned
 * from the host's own view, with its hidden and protected paths already covered, before the first is
 * attached. */
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/confine/mounts.h"

static int make_node(int root, const char *path, const struct placement *placement)
{
	struct stat status = { .st_mode = placement->mode };

	if (placement->kind == PLACE_LINK)
		return symlinkat(placement->content, root, path) < 0 ? negative_errno() : 0;
	if (placement->kind == PLACE_COPY) {
		AUTO_CLOSE int fd =
		        openat(root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

		return fd < 0 ? negative_errno() : write_all(fd, placement->content, placement->length);
	}
	if (placement->kind == PLACE_GRANT && status.st_mode == 0 && stat(placement->path, &status) < 0)
		return 0;

	int r = S_ISDIR(status.st_mode) ? mkdirat(root, path, placement->kind == PLACE_PASSAGE ? S_IXUSR : 0)
	                                : mknodat(root, path, S_IFREG, 0);
	return r < 0 ? negative_errno() : 0;
}

static void make_parents(int root, const char *path, mode_t mode)
{
	AUTO_FREE char *parent = path_parent(path);

	if (mkdirat(root, parent, mode) < 0 && errno == ENOENT) {
		make_parents(root, parent, mode);
		(void)mkdirat(root, parent, mode);
	}
}

int private_make_entry(int root, const char *path, const struct placement *placement, mode_t folder_mode)
{
	int r = make_node(root, path, placement);

	if (r != -ENOENT)
		return r;
	make_parents(root, path, folder_mode);
	return make_node(root, path, placement);
}

/* The caller's terminal has no name in a new /dev/pts. ttyname(3) also looks in /dev. */
static int make_private_terminals(struct mounts *mounts)
{
	AUTO_CLOSE int terminal = -1;
	char name[PATH_MAX];

	for (int fd = STDIN_FILENO; terminal < 0 && fd <= STDERR_FILENO; fd++)
		if (ttyname_r(fd, name, sizeof(name)) == 0 && path_is_beneath(name, "/dev/pts"))
			terminal = mounts_clone_path(name, false);
	if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
	          "newinstance,ptmxmode=0666,mode=0620") < 0)
		return FAIL_ERRNO(mounts->error, "cannot mount a private /dev/pts");
	if (terminal >= 0)
		(void)mounts_attach(mounts, take_fd(&terminal), "/dev/console");
	return 0;
}

static int make_temporary(struct mounts *mounts, const char *folder)
{
	if (text_equals(folder, "/dev/pts"))
		return make_private_terminals(mounts);
	if (mount("tmpfs", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") < 0)
		return FAIL_ERRNO(mounts->error, "cannot mount a private %s", folder);
	return 0;
}

int private_clone_own(struct mounts *mounts, struct sources *sources)
{
	const struct placements *list = &mounts->plan->home.placements;

	sources->trees = must_calloc(list->count + 1, sizeof(*sources->trees));
	for (; sources->count < list->count; sources->count++) {
		const struct placement *placement = &list->items[sources->count];
		bool is_own = placement->kind == PLACE_OWN && placement->ground != GROUND_DISK;
		int tree = is_own ? mounts_clone_path(placement->disk_path, false) : -ENOENT;

		if (is_own && tree < 0)
			return FAIL(mounts->error, EPERM, "cannot mount %s: %s", placement->disk_path,
			            strerror(-tree));
		sources->trees[sources->count] = tree;
	}
	return 0;
}

static bool is_folder(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
}

static int mount_placement(struct mounts *mounts, size_t index, int *tree)
{
	const struct placement *placement = &mounts->plan->home.placements.items[index];
	enum placement_kind kind = placement->kind;

	/* It has gone since the plan was made, and so has all that it granted. */
	if (kind == PLACE_GRANT && *tree == -ENOENT)
		return 0;
	if (placement->ground == GROUND_TEMPORARY) {
		struct placement entry = *placement;

		if (kind == PLACE_GRANT)
			entry.mode = is_folder(*tree) ? S_IFDIR : S_IFREG;
		(void)private_make_entry(AT_FDCWD, placement->path, &entry, 0755);
	}
	if (kind == PLACE_TEMPORARY)
		return make_temporary(mounts, placement->path);
	if (kind == PLACE_GRANT || (kind == PLACE_OWN && placement->ground != GROUND_DISK))
		return mounts_attach(mounts, take_fd(tree), placement->path);
	if ((kind == PLACE_COPY || kind == PLACE_PASSAGE || kind == PLACE_CLOSED) &&
	    (placement->ground == GROUND_DISK || placement->ground == GROUND_TEMPORARY))
		return mounts_attach(mounts, staging_clone_placement(mounts, index), placement->path);
	return 0;
}

int private_mount_all(struct mounts *mounts, struct sources *sources)
{
	const struct placements *list = &mounts->plan->home.placements;
	struct rlimit files = { 0 };
	int r = 0;

	/* Each tree is a descriptor until it is attached. */
	bool is_raised = list->count > 64 && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
	                 setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) == 0;
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].kind == PLACE_GRANT)
			sources->trees[i] =
			        mounts_clone_path(list->items[i].path, list->items[i].is_read_only);
	for (size_t i = 0; r >= 0 && i < list->count; i++)
		r = mount_placement(mounts, i, &sources->trees[i]);
	if (is_raised)
		(void)setrlimit(RLIMIT_NOFILE, &files);
	return r;
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		close_fd(&sources->trees[i]);
	free(sources->trees);
}
