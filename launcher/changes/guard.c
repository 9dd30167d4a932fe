#include "launcher/changes/guard.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "policy/changes.h"
#include "policy/settings.h"

#define ESSENCE_SIZE_MAX ((size_t)64 << 20)
#define DIFF_SIZE_MAX ((size_t)8 << 20)
/* Every change is an event. These bound the terminal's lines and the run folder's files. */
#define NAMED_COUNT_MAX 20
#define DIFF_COUNT_MAX 1000

struct comparison {
	const struct plan *plan;
	struct run_folder *folder;
	size_t changes;
};

static void take_snapshot(struct snapshot *snapshot, const struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		if (policy->rules[i]->key == KEY_PROTECT || policy->rules[i]->key == KEY_WATCH)
			snapshot_add(snapshot, policy->rules[i]->value);
	snapshot_sort(snapshot);
}

int guard_begin(struct guard *guard, const struct policy *policy, struct error *error)
{
	take_snapshot(&guard->before, policy);
	if (guard->before.is_cut)
		return FAIL(error, E2BIG, "the protected paths hold more than %d files, too many to compare",
		            SNAPSHOT_FILE_COUNT_MAX);
	return 0;
}

/* Returns the file's name in the run folder, or NULL. The name cannot be guessed and taken first. */
static char *keep_diff(const struct comparison *comparison, const struct buffer *diff)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(2 * DIFF_SIZE_MAX);
	AUTO_FREE char *path = must_format("%s/protected-%zu-XXXXXX.diff",
	                                   path_of_fd(comparison->folder->fd).text, comparison->changes);
	AUTO_CLOSE int fd =
	        comparison->changes <= DIFF_COUNT_MAX ? mkostemps(path, strlen(".diff"), O_CLOEXEC) : -1;

	if (redact(&comparison->plan->redactor, buffer_text(diff), diff->length, &redacted) > 0)
		diff = &redacted;
	return fd >= 0 && write_all(fd, diff->data, diff->length) == 0 ? must_strdup(path_name(path)) : NULL;
}

static void report_change(struct comparison *comparison, const char *path, const char *change,
                          const struct buffer *diff)
{
	struct json_writer event =
	        event_begin(&comparison->plan->redactor, time_now_us(), "file", "launcher");
	AUTO_FREE char *shown = path_abbreviate(path, comparison->plan->places.home);

	comparison->changes++;
	AUTO_FREE char *diff_name = keep_diff(comparison, diff);
	json_put_string(&event, "op", "protected-change");
	json_put_string(&event, "path", path);
	json_put_string(&event, "change", change);
	json_put_string(&event, "diff", diff_name);
	(void)record_write(&comparison->folder->record, &event);

	/* Even with --quiet: these files run outside the jail. */
	if (comparison->changes == 1)
		say("WARNING: protected files changed. Check them before you run anything here (diffs in "
		    "%s):",
		    comparison->folder->path);
	if (comparison->changes <= NAMED_COUNT_MAX)
		say_more("%-8s  %s", change, shown);
}

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
	return a->length == b->length && memcmp(buffer_text(a), buffer_text(b), a->length) == 0;
}

static void take_what_counts(const struct snapshot_file *file, const char *path, struct buffer *text)
{
	const char *bytes = file ? buffer_text(&file->content) : "";
	size_t length = file ? file->content.length : 0;

	if (file && file->is_described)
		buffer_append(text, bytes, length);
	else if (file && !changes_extract_git_config(path, bytes, length, text))
		settings_essence(path, bytes, length, text);
}

/* One of the two may be NULL. */
static void compare_file(struct comparison *comparison, const char *path, const struct snapshot_file *before,
                         const struct snapshot_file *after)
{
	AUTO(buffer_free) struct buffer old = BUFFER_UP_TO(ESSENCE_SIZE_MAX);
	AUTO(buffer_free) struct buffer new = BUFFER_UP_TO(ESSENCE_SIZE_MAX);
	AUTO(buffer_free) struct buffer diff = BUFFER_UP_TO(DIFF_SIZE_MAX);
	bool same_kind = before && after && before->is_executable == after->is_executable &&
	                 before->is_described == after->is_described;

	if (same_kind && same_bytes(&before->content, &after->content))
		return;
	take_what_counts(before, path, &old);
	take_what_counts(after, path, &new);
	/* Only routine settings changed, or a file came or went that holds nothing else. */
	if (same_bytes(&old, &new) && !new.overflowed &&
	    (same_kind || ((!before || !after) && (before ? before : after)->content.length > 0)))
		return;
	if (before && after && before->is_executable != after->is_executable)
		buffer_printf(&diff, "the file is %s executable\n",
		              after->is_executable ? "now" : "no longer");
	changes_diff(path, &old, &new, &diff);
	report_change(comparison, path, !before ? "added" : !after ? "removed" : "modified", &diff);
}

void guard_finish(const struct guard *guard, const struct plan *plan, struct run_folder *folder)
{
	AUTO(snapshot_free) struct snapshot after = { 0 };
	const struct snapshot *before = &guard->before;
	struct comparison comparison = { .plan = plan, .folder = folder };

	take_snapshot(&after, &plan->policy);
	for (size_t i = 0, j = 0; i < before->count || j < after.count;) {
		int order = i == before->count ? 1
		            : j == after.count ? -1
		                               : strcmp(before->files[i].path, after.files[j].path);
		const char *path = order <= 0 ? before->files[i].path : after.files[j].path;
		const struct snapshot_file *old = order <= 0 ? &before->files[i++] : NULL;

		compare_file(&comparison, path, old, order >= 0 ? &after.files[j++] : NULL);
	}
	if (comparison.changes > NAMED_COUNT_MAX)
		say_more("and %s%zu more, named in the record", after.is_cut ? "over " : "",
		         comparison.changes - NAMED_COUNT_MAX);
}

void guard_free(struct guard *guard)
{
	snapshot_free(&guard->before);
}
