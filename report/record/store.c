#include "report/record/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/proc.h"
#include "common/record.h"
#include "common/text.h"

/* "YYYYMMDD-HHMMSS" */
#define ID_TIME_LENGTH 15

char *store_path(enum store_part part, const char *entry, struct error *error)
{
	AUTO(places_free) struct places places;

	return places_find(&places, error) < 0 ? NULL : store_part_path(&places, part, entry);
}

bool store_holds_record(const char *folder)
{
	AUTO_FREE char *path = path_join(folder, RECORD_EVENTS_FILE);

	return access(path, F_OK) == 0;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list_entries(enum store_part part, struct strings *paths, struct error *error)
{
	AUTO_FREE char *folder = store_path(part, NULL, error);

	if (!folder)
		return -ENOENT;
	AUTO_CLOSEDIR DIR *entries = opendir(folder);
	if (!entries)
		return errno == ENOENT ? 0 : FAIL_ERRNO(error, "cannot list %s", folder);
	for (struct dirent *entry; (entry = readdir(entries));)
		if (!path_is_dot_entry(entry->d_name))
			strings_add_owned(paths, path_join(folder, entry->d_name));
	if (paths->count)
		qsort(paths->items, paths->count, sizeof(char *), compare_paths);
	return 0;
}

int store_list_runs(struct strings *folders, struct error *error)
{
	AUTO(strings_free) struct strings entries = { 0 };
	int r = list_entries(STORE_RUNS, &entries, error);

	for (size_t i = 0; i < entries.count; i++)
		if (store_holds_record(entries.items[i]))
			strings_add(folders, entries.items[i]);
	return r;
}

int store_list_live(struct strings *folders, struct error *error)
{
	AUTO(strings_free) struct strings entries = { 0 };
	int r = list_entries(STORE_LIVE, &entries, error);

	for (size_t i = 0; i < entries.count; i++)
		if (store_has_supervisor(path_name(entries.items[i])))
			strings_add_owned(folders, must_format("%s" LIVE_RECORD_LINK, entries.items[i]));
	return r;
}

static int64_t start_time(const char *folder)
{
	AUTO(run_free) struct run run;
	struct error ignored;

	return run_open(&run, folder, &ignored) < 0 || run_read(&run, 1, &ignored) < 0 ? 0 : run.first_time;
}

/* Ids order runs only to the second. Folders that someone named otherwise sort anywhere, so a stop is
 * made only at the second id to differ. */
static const char *find_latest(const struct strings *folders)
{
	const char *latest = NULL, *last_id = NULL;
	int64_t latest_time = -1;

	for (size_t i = folders->count; i-- > 0;) {
		const char *name = path_name(folders->items[i]);

		if (strspn(name, "0123456789-") >= ID_TIME_LENGTH) {
			if (last_id && strncmp(name, last_id, ID_TIME_LENGTH) != 0)
				break;
			last_id = name;
		}
		int64_t time = start_time(folders->items[i]);
		if (time > latest_time) {
			latest = folders->items[i];
			latest_time = time;
		}
	}
	return latest;
}

static int find_by_id(const struct strings *folders, const char *name, char **folder, struct error *error)
{
	const char *found = NULL;
	size_t count = 0;

	for (size_t i = 0; i < folders->count; i++) {
		const char *id = path_name(folders->items[i]);

		if (text_equals(id, name)) {
			*folder = must_strdup(folders->items[i]);
			return 0;
		}
		if (*name && (text_after(id, name) || text_ends_with(id, name))) {
			found = folders->items[i];
			count++;
		}
	}
	if (count > 1)
		return FAIL(error, EINVAL, "\"%s\" fits %zu runs, the latest being %s: give more of the id",
		            name, count, path_name(found));
	if (!found)
		return FAIL(error, ENOENT,
		            "\"%s\" is neither a run's id nor a folder with an " RECORD_EVENTS_FILE, name);
	*folder = must_strdup(found);
	return 0;
}

int store_find_run(const char *name, char **folder, struct error *error)
{
	AUTO(strings_free) struct strings folders = { 0 };

	if (name && text_equals(path_name(name), RECORD_EVENTS_FILE)) {
		*folder = strchr(name, '/') ? path_parent(name) : must_strdup(".");
		return 0;
	}
	if (name && (strchr(name, '/') || (*name && store_holds_record(name)))) {
		*folder = must_strdup(name);
		return 0;
	}
	if (name && store_has_supervisor(name)) {
		AUTO_FREE char *link = must_format("%s" LIVE_RECORD_LINK, name);
		AUTO_FREE char *path = store_path(STORE_LIVE, link, error);

		if (path && (*folder = realpath(path, NULL)))
			return 0;
	}
	int r = store_list_runs(&folders, error);
	if (r < 0)
		return r;
	if (name)
		return find_by_id(&folders, name, folder, error);

	const char *latest = find_latest(&folders);
	if (!latest)
		return FAIL(
		        error, ENOENT,
		        "there are no runs yet: start one with agentjail -- COMMAND, or name a run folder");
	*folder = must_strdup(latest);
	return 0;
}

bool store_has_supervisor(const char *id)
{
	struct error ignored;
	struct stat status;

	if (!*id || strpbrk(id, "/."))
		return false;
	AUTO_FREE char *path = store_path(STORE_LIVE, id, &ignored);
	AUTO_CLOSE int control = path ? open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY) : -1;
	return control >= 0 && fstat(control, &status) == 0 && S_ISFIFO(status.st_mode);
}

bool run_has_supervisor(const struct run *run)
{
	int64_t pid = field_number(run->start, "pid");
	struct process_status task;

	/* The FIFO is known across pid namespaces; the pid, from another state folder. */
	return store_has_supervisor(run->id) ||
	       (pid > 0 && pid <= INT32_MAX && process_read_status((pid_t)pid, &task) == 0 &&
	        task.state != 'Z' && task.start_ticks == field_number(run->start, "pid_start"));
}

int run_catch_up(struct run *run, struct error *error)
{
	int first = run->start ? 0 : run_read(run, 1, error);

	if (first < 0)
		return first;
	/* Asked before reading, so that nothing can be written between the last read and "not live". */
	run->is_live = !run->end && run_has_supervisor(run);
	int r = run_read(run, UINT64_MAX, error);
	return r < 0 ? r : r || first;
}

int run_load(struct run *run, const char *name, struct error *error)
{
	AUTO_FREE char *folder = NULL;

	*run = (struct run){ 0 };
	int r = store_find_run(name, &folder, error);
	if (r >= 0)
		r = run_open(run, folder, error);
	if (r >= 0)
		r = run_catch_up(run, error);
	if (r < 0)
		return r;
	run_link(run);
	/* The seal comes just after the end, while the supervisor lives. */
	bool may_be_sealing = run_has_supervisor(run);
	run_check_seal(run);
	if (may_be_sealing && (run->seal.state == SEAL_ABSENT || run->seal.state == SEAL_UNREADABLE))
		run->has_checked_seal = false;
	return r;
}
