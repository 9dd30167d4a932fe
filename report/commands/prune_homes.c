#include "report/commands/prune_homes.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/store.h"
#include "common/text.h"
#include "common/units.h"
#include "report/text/line.h"

uint64_t disk_use(const char *folder)
{
	char *roots[] = { (char *)folder, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
	uint64_t bytes = 0;

	if (!walk)
		return 0;
	for (FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_D)
			bytes += (uint64_t)entry->fts_statp->st_blocks * 512;
	fts_close(walk);
	return bytes;
}

/* Where the folder above it is missing or empty too, its disk may only be unplugged. */
static bool is_gone(const char *workspace)
{
	if (access(workspace, F_OK) == 0 || errno != ENOENT)
		return false;
	AUTO_FREE char *parent = path_parent(workspace);
	AUTO_CLOSEDIR DIR *stream = opendir(parent);

	for (struct dirent *entry; stream && (entry = readdir(stream));)
		if (!path_is_dot_entry(entry->d_name))
			return true;
	return false;
}

/* Returns the workspace, within `label`, if its home is to go. A later format is left alone. */
static const char *find_unwanted(int store, uint64_t age_limit_us, struct buffer *label)
{
	struct stat status;

	if (read_file_at(store, HOME_LABEL, label) < 0 || fstatat(store, HOME_LABEL, &status, 0) < 0)
		return NULL;
	const char *workspace = text_after(buffer_text(label), HOME_FORMAT);
	int64_t age =
	        time_now_us() - ((int64_t)status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000);

	if (!workspace)
		return NULL;
	return !*workspace || (age > 0 && (uint64_t)age > age_limit_us) || is_gone(workspace) ? workspace
	                                                                                      : NULL;
}

int prune_homes(uint64_t age_limit_us, bool is_dry_run, bool is_quiet, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };
	int r = places_find(&places, error);

	if (r < 0)
		return r;
	AUTO_FREE char *homes = store_part_path(&places, STORE_HOMES, NULL);
	AUTO_CLOSEDIR DIR *stream = opendir(homes);
	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		AUTO(buffer_free) struct buffer label = BUFFER_UP_TO((size_t)2 * PATH_MAX), shown = NEW_LINE;
		AUTO_FREE char *store = path_join(homes, entry->d_name);
		AUTO_CLOSE int lock = open(store, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		if (path_is_dot_entry(entry->d_name) || lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
			continue;
		const char *workspace = find_unwanted(lock, age_limit_us, &label);
		if (!workspace)
			continue;
		AUTO_FREE char *cache = must_format("%s/agentjail/%s", places.cache_home, entry->d_name);
		uint64_t bytes = is_quiet ? 0 : disk_use(store) + disk_use(cache);
		int removed = is_dry_run ? 0 : store_remove_home(store, cache);
		if (removed < 0) {
			r = FAIL(error, -removed, "cannot remove %s or %s: %s", store, cache,
			         strerror(-removed));
			continue;
		}
		text_append_visible(&shown, workspace, strlen(workspace));
		if (!is_quiet)
			printf("%s the jail's home and caches of %s (%s)\n",
			       is_dry_run ? "Would remove" : "Removed",
			       *workspace ? shown.data : "a run that was killed", size_figure(bytes).text);
	}
	return r;
}
