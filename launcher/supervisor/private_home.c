/* Several runs may use one private home at once, each with grants of its own. Removing a mount point would
 * take the mount from the run that uses it, so only a run that is alone clears away what earlier ones placed.
 * An inventory, out of the jail's reach, lists that. */
#include "launcher/supervisor/private_home.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/store.h"
#include "launcher/supervisor/furnish.h"

#define INVENTORY_SIZE_MAX ((size_t)64 << 20)
#define NAMED_COUNT_MAX 5
/* A tree with more entries than this counts as changed. */
#define EXAMINED_COUNT_MAX 20000
/* The stand-ins bear the names of the user's files, so the jail may not list its home. */
#define MODE_IN_USE (S_IWUSR | S_IXUSR)

/* Files that tools write in passing. */
static const char *const routine_files[] = {
	".*_history",  ".*-hsts",        ".lesshst", ".viminfo",
	".zcompdump*", ".claude.json.*", ".yarnrc",  ".agentjail-*",
};

/* A host without mounts makes a plan of each kind at every launch, and neither is to undo the other. */
static const char *inventory_name(const struct plan *plan)
{
	return plan->layers[LAYER_MOUNTS] ? "placed" : "placed-without-mounts";
}

/* Returns 1 with an exclusive lock if no other run is there, else 0 with a shared one. */
static int lock_store(struct private_home *home, const char *store)
{
	struct stat status = { 0 };
	bool is_alone = false;

	/* `prune` may remove the folder while we wait for it. */
	while (status.st_nlink == 0) {
		close_fd(&home->lock);
		home->lock = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (home->lock < 0) {
			int r = errno == ENOENT ? make_directories(store, S_IRWXU) : negative_errno();
			if (r < 0)
				return r;
			continue;
		}
		is_alone = flock(home->lock, LOCK_EX | LOCK_NB) == 0;
		/* Where the file system has no locks, nothing is ever cleared away. */
		if (!is_alone)
			(void)flock(home->lock, LOCK_SH);
		if (fstat(home->lock, &status) < 0)
			return negative_errno();
	}
	return is_alone;
}

static int write_in_store(int store, const char *name, int how, const char *bytes, size_t length)
{
	AUTO_CLOSE int fd = openat(store, name, O_WRONLY | O_CREAT | O_CLOEXEC | how, S_IRUSR | S_IWUSR);

	return fd < 0 ? negative_errno() : write_all(fd, bytes, length);
}

static int label_store(int store, const struct plan *plan)
{
	if (utimensat(store, HOME_LABEL, NULL, 0) == 0)
		return 0;

	AUTO_FREE char *label = must_format(HOME_FORMAT "%s", plan->home.is_fresh ? "" : plan->workspace);
	return write_in_store(store, HOME_LABEL, 0, label, strlen(label));
}

static bool is_on_disk(const struct placement *placement)
{
	return placement->disk_path && placement->disk_path[placement->trusted_length];
}

static void list_placed(const struct placements *list, struct buffer *inventory)
{
	for (size_t i = 0; i < list->count; i++)
		if (is_on_disk(&list->items[i]))
			buffer_append(inventory, list->items[i].disk_path,
			              strlen(list->items[i].disk_path) + 1);
}

static void index_inventory(const struct buffer *inventory, struct table *paths)
{
	for (struct cursor rest = CURSOR_OVER(inventory->data, inventory->length);
	     rest.left && !rest.overrun;)
		table_set(paths, hash_text(0, cursor_text(&rest)), 1);
}

static int update_inventory(int store, const struct plan *plan, bool is_alone)
{
	AUTO(buffer_free) struct buffer old = BUFFER_UP_TO(INVENTORY_SIZE_MAX), new = old, added = old;
	AUTO(table_free) struct table known = { 0 };

	list_placed(&plan->home.placements, &new);
	list_placed(&plan->home.extras, &new);
	(void)read_file_at(store, inventory_name(plan), &old);
	if (old.length == new.length && memcmp(buffer_text(&old), buffer_text(&new), new.length) == 0)
		return 0;

	const struct buffer *others = is_alone ? &old : &new;
	index_inventory(is_alone ? &new : &old, &known);
	for (struct cursor rest = CURSOR_OVER(others->data, others->length); rest.left && !rest.overrun;) {
		const char *path = cursor_text(&rest);

		if (table_get(&known, hash_text(0, path)))
			continue;
		if (is_alone)
			unfurnish(path);
		else
			buffer_append(&added, path, strlen(path) + 1);
	}
	return is_alone ? write_in_store(store, inventory_name(plan), O_TRUNC, new.data, new.length)
	                : write_in_store(store, inventory_name(plan), O_APPEND, added.data, added.length);
}

static int furnish_all(const struct placements *list, struct error *error)
{
	for (size_t i = 0; i < list->count; i++) {
		int r = is_on_disk(&list->items[i]) ? furnish(&list->items[i]) : 0;

		if (r < 0)
			return FAIL(error, -r, "cannot prepare %s for the jail: %s", list->items[i].disk_path,
			            strerror(-r));
	}
	return 0;
}

static int open_home(int store)
{
	if (fchmodat(store, HOME_FOLDER, MODE_IN_USE, 0) == 0)
		return 0;
	return mkdirat(store, HOME_FOLDER, MODE_IN_USE) == 0 || errno == EEXIST ? 0 : negative_errno();
}

int private_home_enter(struct private_home *home, const struct plan *plan, struct error *error)
{
	int is_alone = lock_store(home, plan->home.store), r = is_alone;

	if (r < 0 || (r = label_store(home->lock, plan)) < 0 ||
	    (plan->home.folder && (r = open_home(home->lock)) < 0) ||
	    (r = update_inventory(home->lock, plan, is_alone)) < 0)
		return FAIL(error, -r, "cannot prepare the jail's home in %s: %s", plan->home.store,
		            strerror(-r));
	/* The folder of copies must exist before a place is made to mount it. */
	if ((r = furnish_all(&plan->home.extras, error)) >= 0)
		r = furnish_all(&plan->home.placements, error);
	if (is_alone)
		(void)flock(home->lock, LOCK_SH);
	clock_gettime(CLOCK_REALTIME_COARSE, &home->ready);
	return r;
}

static bool is_since(const struct timespec *time, const struct timespec *start)
{
	return time->tv_sec != start->tv_sec ? time->tv_sec > start->tv_sec : time->tv_nsec >= start->tv_nsec;
}

static bool has_changed(char *path, const struct timespec *start)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	bool changed = false;
	size_t count = 0;

	for (FTSENT *entry; walk && !changed && (entry = fts_read(walk));)
		changed = ++count > EXAMINED_COUNT_MAX || entry->fts_info == FTS_NS ||
		          entry->fts_info == FTS_ERR || is_since(&entry->fts_statp->st_ctim, start);
	if (walk)
		fts_close(walk);
	return changed;
}

static bool is_routine(const struct dirent *entry)
{
	if (entry->d_name[0] == '.' && entry->d_type == DT_DIR)
		return true;
	for (size_t i = 0; i < COUNT_OF(routine_files); i++)
		if (fnmatch(routine_files[i], entry->d_name, 0) == 0)
			return true;
	return false;
}

static DIR *list_home(const char *folder)
{
	DIR *stream = NULL;

	/* Another run that starts or ends just now takes the right away again. */
	for (int i = 0; !stream && i < 3 && chmod(folder, S_IRWXU) == 0; i++)
		stream = opendir(folder);
	(void)chmod(folder, MODE_IN_USE);
	return stream;
}

void private_home_name_leftovers(const struct private_home *home, const struct plan *plan)
{
	if (!plan->home.folder || plan->options->quiet)
		return;
	AUTO(buffer_free) struct buffer inventory = BUFFER_UP_TO(INVENTORY_SIZE_MAX), names = inventory;
	AUTO(table_free) struct table placed = { 0 };
	AUTO_CLOSEDIR DIR *stream = list_home(plan->home.folder);
	size_t count = 0;

	(void)read_file_at(home->lock, inventory_name(plan), &inventory);
	index_inventory(&inventory, &placed);
	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		AUTO_FREE char *path = path_join(plan->home.folder, entry->d_name);

		if (table_get(&placed, hash_text(0, path)) || is_routine(entry) ||
		    !has_changed(path, &home->ready))
			continue;
		if (++count <= NAMED_COUNT_MAX)
			buffer_printf(&names, "%s~/%.80s", count > 1 ? ", " : "", entry->d_name);
	}
	if (count > NAMED_COUNT_MAX)
		buffer_printf(&names, " and %zu more", count - NAMED_COUNT_MAX);
	if (count == 0)
		return;
	if (plan->home.is_fresh) {
		say("left in the jail's own home, which ends with the run: %s", names.data);
		return;
	}
	AUTO_FREE char *shown = path_abbreviate(plan->home.folder, plan->places.home);
	say("left in the jail's own home, not in yours: %s", names.data);
	say_more("look in %s", shown);
}

/* The last run to leave makes all folders listable again, for the user, `du` and backups. */
void private_home_leave(struct private_home *home, const struct plan *plan)
{
	if (home->lock >= 0 && plan->home.is_fresh) {
		int r = store_remove_home(plan->home.store, plan->home.cache);

		if (r < 0)
			say("cannot remove %s or %s: %s", plan->home.store, plan->home.cache, strerror(-r));
	} else if (home->lock >= 0 && plan->home.folder && flock(home->lock, LOCK_EX | LOCK_NB) == 0 &&
	           fchmodat(home->lock, HOME_FOLDER, S_IRWXU, 0) == 0) {
		for (size_t i = 0; i < plan->home.placements.count; i++) {
			struct placement stub = plan->home.placements.items[i];

			if (stub.kind != PLACE_STUB || stub.mode != S_IFDIR)
				continue;
			stub.mode |= S_IRWXU;
			(void)furnish(&stub);
		}
	}
	close_fd(&home->lock);
}
