/* The tmpfs from which stand-ins, copies and passages are mounted. The jail never sees it whole. */
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/file.h"
#include "launcher/confine/mounts.h"

#define STAGING_FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const char *stand_in_name(bool is_folder)
{
	return is_folder ? "folder" : "file";
}

static int open_staging(struct mounts *mounts)
{
	if (mounts->staging >= 0)
		return 0;
	if (mount("tmpfs", mounts->staging_path, "tmpfs", STAGING_FLAGS, "mode=0700") < 0 ||
	    (mounts->staging = open(mounts->staging_path, O_PATH | O_CLOEXEC)) < 0 ||
	    mkdirat(mounts->staging, stand_in_name(true), 0) < 0 ||
	    mknodat(mounts->staging, stand_in_name(false), S_IFREG, 0) < 0)
		return FAIL_ERRNO(mounts->error, "cannot mount a tmpfs on %s", mounts->staging_path);
	return 0;
}

int staging_add_file(struct mounts *mounts, const char *name, const void *bytes, size_t length)
{
	const struct placement copy = { .kind = PLACE_COPY, .content = (char *)bytes, .length = length };
	int r = open_staging(mounts);

	if (r >= 0 && (r = private_make_entry(mounts->staging, name, &copy, 0)) < 0)
		return FAIL(mounts->error, -r, "cannot write to a tmpfs: %s", strerror(-r));
	return r;
}

/* A placement is staged under its index, and what lies in a passage under that passage's. */
static int stage(struct mounts *mounts, size_t index)
{
	const struct placement *all = mounts->plan->home.placements.items, *placement = &all[index];
	bool is_in_passage = placement->ground == GROUND_PASSAGE;

	if (!is_in_passage && placement->kind == PLACE_CLOSED)
		return open_staging(mounts);
	if (!is_in_passage && placement->kind != PLACE_COPY && placement->kind != PLACE_PASSAGE)
		return 0;

	size_t outermost = is_in_passage ? placement->passage : index;
	AUTO_FREE char *name = must_format("%zu%s", outermost, placement->path + strlen(all[outermost].path));
	int r = open_staging(mounts);
	if (r >= 0 && (r = private_make_entry(mounts->staging, name, placement, S_IXUSR)) < 0)
		return FAIL(mounts->error, -r, "cannot make a stand-in for %s: %s", placement->path,
		            strerror(-r));
	return r;
}

static bool looks_as_indexed(const struct hidden *hidden)
{
	return hidden->is_tracked && !hidden->is_folder;
}

static int stage_hidden(struct mounts *mounts, size_t index)
{
	const struct hidden *hidden = &mounts->plan->hidden[index];
	int r = open_staging(mounts);

	if (r < 0 || !looks_as_indexed(hidden))
		return r;
	AUTO_FREE char *name = must_format("hidden-%zu", index);
	AUTO_CLOSE int fd = openat(mounts->staging, name, O_WRONLY | O_CREAT | O_CLOEXEC,
	                           hidden->indexed.is_executable ? S_IXUSR : 0);
	const struct timespec time = { .tv_sec = hidden->indexed.modified };
	if (fd < 0 || ftruncate(fd, hidden->indexed.size) < 0 ||
	    futimens(fd, (struct timespec[]){ time, time }) < 0)
		return FAIL_ERRNO(mounts->error, "cannot make a stand-in for %s", hidden->rule->value);
	return 0;
}

int staging_finish(struct mounts *mounts)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < mounts->plan->hidden_count; i++)
		r = stage_hidden(mounts, i);
	for (size_t i = 0; r >= 0 && i < mounts->plan->home.placements.count; i++)
		r = stage(mounts, i);
	if (r >= 0 && mounts->staging >= 0 && (r = mount_make_read_only(mounts->staging)) < 0)
		return FAIL(mounts->error, EPERM, "cannot make a tmpfs read-only: %s", strerror(-r));
	return r;
}

int staging_clone(const struct mounts *mounts, const char *name)
{
	return mount_clone_alone(mounts->staging, name);
}

/* There may be thousands, and the old call takes a third less time. It follows a symlink that was put there
 * since the plan was made, but whoever can do that can as well move the file aside. */
int staging_cover_hidden(const struct mounts *mounts, size_t index)
{
	const struct hidden *hidden = &mounts->plan->hidden[index];
	AUTO_FREE char *own = looks_as_indexed(hidden) ? must_format("hidden-%zu", index) : NULL;

	if (fchdir(mounts->staging) < 0 ||
	    mount(own ?: stand_in_name(hidden->is_folder), hidden->rule->value, NULL, MS_BIND, NULL) < 0)
		return FAIL(mounts->error, EPERM, "cannot mount on %s: %s", hidden->rule->value,
		            strerror(errno));
	return 0;
}

int staging_clone_placement(const struct mounts *mounts, size_t index)
{
	const struct placement *placement = &mounts->plan->home.placements.items[index];

	if (placement->kind == PLACE_CLOSED)
		return staging_clone(mounts, stand_in_name(S_ISDIR(placement->mode)));

	AUTO_FREE char *name = must_format("%zu", index);
	return staging_clone(mounts, name);
}
