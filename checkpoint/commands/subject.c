#include "checkpoint/commands/subject.h"

#include <fcntl.h>
#include <stdio.h>

#include "checkpoint/commands/confine.h"
#include "common/cleanup.h"
#include "common/json_view.h"
#include "common/path.h"
#include "common/record.h"
#include "common/resolve.h"
#include "common/store.h"
#include "common/text.h"

/* The agent may have put a symlink anywhere in it, so only the text counts. */
static char *normalize(const struct places *places, const char *typed)
{
	AUTO_FREE char *absolute = places_absolute(places, typed);
	struct buffer path = BUFFER_UP_TO(strlen(absolute) + 2);

	for (char *rest = absolute, *name; (name = strsep(&rest, "/"));) {
		if (text_equals(name, "..") && path.length > 0)
			buffer_truncate(&path, (size_t)(strrchr(path.data, '/') - path.data));
		else if (*name && !path_is_dot_entry(name))
			buffer_printf(&path, "/%s", name);
	}
	if (path.length == 0)
		buffer_append_char(&path, '/');
	return path.data;
}

int subject_parse(struct subject *subject, char *const *argv, const struct command_switch *switches,
                  const char *help, const struct places *places, struct error *error)
{
	char *const *next = argv + 1;

	for (; *next && !text_equals(*next, "--"); next++) {
		const struct command_switch *known = switches;

		while (known->name && !text_equals(*next, known->name) &&
		       !text_equals(*next, known->short_name ?: "--"))
			known++;
		if (text_equals(*next, "--help") || text_equals(*next, "-h"))
			exit(fputs(help, stdout) < 0);
		if (known->name)
			*known->is_on = true;
		else if (**next == '-')
			return FAIL(error, EINVAL, "%s has no option %s (see agentjail %s --help)", argv[0],
			            *next, argv[0]);
		else if (subject->name || !**next)
			return FAIL(error, EINVAL, "%s takes one run, and paths after --", argv[0]);
		else
			subject->name = *next;
	}
	for (next += *next != NULL; *next; next++) {
		if (!**next)
			return FAIL(error, EINVAL, "a path is empty");
		strings_add_owned(&subject->selection.paths, normalize(places, *next));
	}
	return 0;
}

/* A string of a run folder's `start` event, as a new one; or NULL. */
static char *read_start(const char *folder, const char *key)
{
	AUTO(buffer_free) struct buffer value = BUFFER_UP_TO(PATH_MAX);
	AUTO_FREE char *path = path_join(folder, RECORD_EVENTS_FILE), *line = NULL;
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	FILE *events = fd < 0 ? NULL : fdopen(fd, "r");

	if (!events)
		return NULL;
	line = must_resize(NULL, RECORD_LINE_MAX, 1);
	for (int tries = 0; tries < 100 && value.length == 0 && fgets(line, RECORD_LINE_MAX, events);
	     tries++) {
		struct view event = view_of(line, strlen(line));

		if (view_is(view_get(event, "type"), "start"))
			view_append_text(view_get(event, key), &value);
	}
	fclose(events);
	return take_pointer(&value.data);
}

static bool is_live(const struct places *places, const char *id)
{
	AUTO_FREE char *path = store_part_path(places, STORE_LIVE, id);
	AUTO_CLOSE int fifo = strchr(id, '.') ? -1 : open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	return fifo >= 0;
}

/* Whether or not that run has a checkpoint. */
static char *find_live_run(const struct places *places, const char *workspace)
{
	AUTO_FREE char *folder = store_part_path(places, STORE_LIVE, NULL);
	AUTO_CLOSEDIR DIR *stream = opendir(folder);

	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		AUTO_FREE char *record = must_format("%s/%s" LIVE_RECORD_LINK, folder, entry->d_name);
		AUTO_FREE char *theirs =
		        is_live(places, entry->d_name) ? read_start(record, "workspace") : NULL;

		if (theirs && (path_is_within(theirs, workspace) || path_is_within(workspace, theirs)))
			return must_strdup(entry->d_name);
	}
	return NULL;
}

static int load_store(struct subject *subject, const char *path, struct error *error)
{
	int r = store_open(&subject->store, path, false, error);

	if (r >= 0)
		(void)points_read(&subject->store, &subject->points);
	return r;
}

/* The latest run in the folder, or in the nearest workspace above it. */
static int find_latest(struct subject *subject, const struct places *places, const char *start,
                       struct error *error)
{
	AUTO_FREE char *folder = resolve_to_text(start);

	while (!text_equals(folder, "/")) {
		AUTO_FREE char *path = store_path_for(places, folder), *current = folder;

		folder = path_parent(current);
		if (access(path, F_OK) < 0)
			continue;
		int r = load_store(subject, path, error);
		if (r < 0)
			return r;
		for (size_t i = 0; i < subject->points.count; i++)
			if (!subject->points.items[i].undoes &&
			    text_equals(subject->points.items[i].roots[ROOT_WORKSPACE], current))
				subject->point = &subject->points.items[i];
		if (subject->point)
			return 0;
		points_free(&subject->points);
		store_close(&subject->store);
	}
	return FAIL(error, ENOENT,
	            "no run in %s has a checkpoint; agents get one, and other commands with --checkpoint",
	            start);
}

static struct point *find_point(const struct points *points, const char *id)
{
	for (size_t i = 0; i < points->count; i++)
		if (text_equals(points->items[i].id, id))
			return &points->items[i];
	return NULL;
}

/* By a whole id, or the start or end of one. */
static int find_named(struct subject *subject, const struct places *places, const char *name,
                      struct error *error)
{
	AUTO(strings_free) struct strings stores = { 0 };
	AUTO_FREE char *found = NULL;
	const char *found_in = NULL;

	store_list(places, &stores);
	for (size_t i = 0; i < stores.count; i++) {
		AUTO_FREE char *folder = path_join(stores.items[i], "points");
		AUTO_CLOSEDIR DIR *stream = opendir(folder);

		for (struct dirent *entry; stream && (entry = readdir(stream));) {
			const char *id = entry->d_name;

			if (path_is_dot_entry(id) || (!text_after(id, name) && !text_ends_with(id, name)))
				continue;
			if (found)
				return FAIL(error, EINVAL, "%s could be %s or %s", name, found, id);
			found = must_strdup(id);
			found_in = stores.items[i];
		}
	}
	if (!found)
		return FAIL(error, ENOENT,
		            "no checkpoint is called %s: the run took none, or it has been pruned%s", name,
		            access(name, F_OK) == 0 ? "; paths go after --" : "");
	int r = load_store(subject, found_in, error);
	if (r >= 0 && !(subject->point = find_point(&subject->points, found)))
		return subject_fail_to_read(subject, -EBADMSG, error);
	return r;
}

static int find_subject(struct subject *subject, const struct places *places, struct error *error)
{
	const char *name = subject->name;
	AUTO_FREE char *path = places_absolute(places, name ?: places->cwd);
	AUTO_FREE char *recorded = name ? read_start(path, "run") : NULL;

	if (!name)
		return find_latest(subject, places, path, error);
	if (recorded)
		return find_named(subject, places, recorded, error);
	/* A subfolder is more likely a path that lacks its "--" than a way to name the workspace. */
	AUTO_FREE char *real = resolve_to_text(path), *store = store_path_for(places, real);
	return access(store, F_OK) == 0 ? find_latest(subject, places, real, error)
	                                : find_named(subject, places, name, error);
}

static int check_paths(const struct subject *subject, struct error *error)
{
	char *const *roots = subject->point->roots;

	for (size_t i = 0; i < subject->selection.paths.count; i++) {
		const char *path = subject->selection.paths.items[i];

		if (!path_is_within(path, roots[ROOT_WORKSPACE]) &&
		    !(roots[ROOT_GIT] && path_is_within(path, roots[ROOT_GIT])))
			return FAIL(error, EINVAL, "%s is outside the run's workspace, %s", path,
			            roots[ROOT_WORKSPACE]);
	}
	return 0;
}

static int load_protected(struct subject *subject)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(STORE_OBJECT_MAX);
	int r = store_get(&subject->store, &subject->point->protected, &list);

	for (size_t at = 0; r >= 0 && at < list.length; at += strlen(list.data + at) + 1)
		strings_add(&subject->selection.protected, list.data + at);
	return r;
}

int subject_open(struct subject *subject, const struct places *places, bool may_restore, struct error *error)
{
	int r = find_subject(subject, places, error);

	if (r < 0 || (r = check_paths(subject, error)) < 0 ||
	    (r = scope_open(&subject->scope, subject->point, error)) < 0)
		return r;
	AUTO_FREE char *id = must_strdup(subject->point->id);
	subject->live_run = find_live_run(places, subject->point->roots[ROOT_WORKSPACE]);
	subject->is_live = is_live(places, id);
	ignore_read_global(places->config_home);
	if ((r = confine(subject->store.path, &subject->scope, may_restore, error)) < 0)
		return r;
	/* The keeper of a run that was killed may still be at its second look. */
	if (!subject->is_live)
		store_await_release(&subject->store, id);
	if ((r = store_lock(&subject->store, error)) < 0)
		return r;

	points_free(&subject->points);
	(void)points_read(&subject->store, &subject->points);
	if (!(subject->point = find_point(&subject->points, id)))
		return FAIL(error, ENOENT, "the checkpoint of %s has just been pruned", id);
	for (size_t i = 0; i < subject->points.count && !subject->live_run; i++)
		if (!subject->points.items[i].has_after &&
		    store_is_claimed(&subject->store, subject->points.items[i].id))
			subject->live_run = must_strdup(subject->points.items[i].id);
	r = subject->selection.only_protected ? load_protected(subject) : 0;
	return r < 0 ? subject_fail_to_read(subject, r, error) : 0;
}

int subject_scan(struct subject *subject, struct scan_result *present, struct error *error)
{
	const struct point *point = subject->point;
	struct scan_request request = { .cache = point->has_after ? &point->after : &point->before,
		                        .base = &point->before };

	return scan_run(&subject->store, point, &subject->scope, request, present, error);
}

bool subject_borrow_end(struct subject *subject)
{
	struct point *point = subject->point;

	if (subject->is_live || point + 1 == subject->points.items + subject->points.count)
		return false;
	point->after = point[1].before;
	return point->has_after = true;
}

int subject_fail_to_read(const struct subject *subject, int r, struct error *error)
{
	return FAIL(error, -r, "cannot read the checkpoint in %s: %s", subject->store.path,
	            r == -EBADMSG ? "it is damaged" : strerror(-r));
}

void subject_free(struct subject *subject)
{
	selection_free(&subject->selection);
	points_free(&subject->points);
	store_close(&subject->store);
	free(subject->live_run);
}
