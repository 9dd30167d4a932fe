#include "launcher/changes/guard.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/changes/checkouts.h"
#include "launcher/changes/installers.h"

/* Every change is an event, but the terminal gets a line for a folder with more than a few. */
#define LINE_COUNT_MAX 20
#define UNFOLDED_COUNT_MAX 3
/* So many from each folder come before the rest of any, so that a flood cannot take all the diffs. */
#define FIRST_OF_FOLDER_COUNT 20

/* The gravest first. */
enum grade {
	/* git runs these at the next command, unasked. */
	GRADE_GIT_SETTINGS,
	GRADE_GIT_HOOK,
	/* A rule names the very file. */
	GRADE_NAMED,
	GRADE_IN_FOLDER,
	GRADE_PROSE,
};

struct suspects {
	struct suspect *items;
	size_t count;
};

int guard_begin(struct guard *guard, const struct plan *plan, struct error *error)
{
	snapshot_begin(&guard->before, NULL);
	coverage_add(&guard->coverage, &guard->before, plan);
	if (guard->before.is_cut)
		return FAIL(error, E2BIG, "the protected paths hold more than %d files, too many to compare",
		            SNAPSHOT_FILE_COUNT_MAX);
	checkouts_note_refs(plan, &guard->refs);
	return 0;
}

static bool is_identical(const struct version *a, const struct version *b)
{
	return a && b && a->is_executable == b->is_executable && a->is_described == b->is_described &&
	       a->content.length == b->content.length &&
	       memcmp(buffer_text(&a->content), buffer_text(&b->content), a->content.length) == 0;
}

/* Such as a worktree that was removed, whose settings went with it. */
static bool went_with_its_repository(const struct snapshot_file *file)
{
	AUTO_FREE char *head = file->origin->git_folder ? path_join(file->origin->git_folder, "HEAD") : NULL;

	return head && access(head, F_OK) < 0 && errno == ENOENT;
}

static void add_suspect(struct suspects *suspects, const struct snapshot_file *before,
                        const struct snapshot_file *after)
{
	const struct snapshot_file *file = after ?: before;
	const struct origin *origin = file->origin;
	size_t length = strlen(origin->path);
	const char *beneath = file->path + length;
	struct suspect suspect = { origin, { .path = file->path, .role = origin->role }, .matters = true };

	suspect.change.is_added = !before;
	suspect.change.is_removed = !after;
	suspect.change.before = before ? before->version : NULL;
	suspect.change.after = after ? after->version : NULL;
	if (is_identical(suspect.change.before, suspect.change.after) ||
	    (!after && went_with_its_repository(before)))
		return;
	if (*beneath)
		suspect.change.role = WATCHED_PLAIN;
	else if (!before && origin->git_folder && origin->role == WATCHED_GIT_CONFIG)
		suspect.change.role = WATCHED_NEW_GIT_CONFIG;
	suspect.grade = origin->is_git                      ? (*beneath ? GRADE_GIT_HOOK : GRADE_GIT_SETTINGS)
	                : !*beneath                         ? GRADE_NAMED
	                : text_ends_with(file->path, ".md") ? GRADE_PROSE
	                                                    : GRADE_IN_FOLDER;
	/* In an agent's whole folder, each of its subfolders is a matter of its own. */
	const char *slash = *beneath && origin->inert.count > 0 ? strchr(beneath + 1, '/') : NULL;
	suspect.folder_length = slash ? (size_t)(slash - file->path) : length;
	suspects->items = must_grow(suspects->items, suspects->count, sizeof(*suspects->items));
	suspects->items[suspects->count++] = suspect;
}

static int compare_folders(const struct suspect *a, const struct suspect *b)
{
	size_t shorter = a->folder_length < b->folder_length ? a->folder_length : b->folder_length;

	return ((int)a->grade - (int)b->grade) ?: strncmp(a->change.path, b->change.path, shorter)
	               ?: (a->folder_length > b->folder_length) - (a->folder_length < b->folder_length);
}

static int by_folder(const void *a, const void *b)
{
	return compare_folders(a, b)
	               ?: strcmp(((const struct suspect *)a)->change.path,
	                         ((const struct suspect *)b)->change.path);
}

static int by_urgency(const void *a, const void *b)
{
	return (((const struct suspect *)a)->position >= FIRST_OF_FOLDER_COUNT) -
	                       (((const struct suspect *)b)->position >= FIRST_OF_FOLDER_COUNT)
	               ?: by_folder(a, b);
}

static void find_suspects(const struct snapshot *before, const struct snapshot *after,
                          struct suspects *suspects)
{
	FOR_EACH_ENTRY(entry, &after->files) {
		const struct snapshot_file *file = OWNER_OF(entry, struct snapshot_file, entry);

		add_suspect(suspects, snapshot_find(before, file->path), file);
	}
	FOR_EACH_ENTRY(entry, &before->files)
		if (!OWNER_OF(entry, struct snapshot_file, entry)->is_still_there)
			add_suspect(suspects, OWNER_OF(entry, struct snapshot_file, entry), NULL);
	if (suspects->count == 0)
		return;
	struct suspect *items = suspects->items;
	qsort(items, suspects->count, sizeof(*items), by_folder);
	for (size_t i = 1; i < suspects->count; i++)
		items[i].position =
		        compare_folders(&items[i - 1], &items[i]) == 0 ? items[i - 1].position + 1 : 0;
	qsort(items, suspects->count, sizeof(*items), by_urgency);
}

static const char *change_word(const struct suspect *suspect)
{
	return suspect->change.is_added ? "added" : suspect->change.is_removed ? "removed" : "modified";
}

/* Returns the file's name in the run folder, or NULL. The name cannot be guessed and taken first. */
static char *keep_diff(const struct plan *plan, const struct run_folder *folder, size_t number,
                       const struct buffer *diff)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(2 * diff->limit);
	AUTO_FREE char *path =
	        must_format("%s/protected-%zu-XXXXXX.diff", path_of_fd(folder->fd).text, number);
	AUTO_CLOSE int fd = diff->length > 0 ? mkostemps(path, strlen(".diff"), O_CLOEXEC) : -1;

	if (redact(&plan->redactor, buffer_text(diff), diff->length, &redacted) > 0)
		diff = &redacted;
	return fd >= 0 && write_all(fd, diff->data, diff->length) == 0 ? must_strdup(path_name(path)) : NULL;
}

static void record_change(const struct plan *plan, struct run_folder *folder, size_t number,
                          const struct suspect *suspect)
{
	struct json_writer event = event_begin(&plan->redactor, time_now_us(), "file", "launcher");
	AUTO_FREE char *diff_name = keep_diff(plan, folder, number, &suspect->diff);

	json_put_string(&event, "op", "protected-change");
	json_put_string(&event, "path", suspect->change.path);
	json_put_string(&event, "change", change_word(suspect));
	json_put_string(&event, "diff", diff_name);
	if (suspect->change.path[suspect->folder_length])
		json_put_bytes(&event, "folder", suspect->change.path, suspect->folder_length);
	(void)record_write(&folder->record, &event);
}

/* Even with --quiet: these files run outside the jail. */
static void say_changes(const struct plan *plan, const struct run_folder *folder, struct suspects *suspects,
                        bool is_cut)
{
	size_t next = 0;

	say("WARNING: protected files changed. Check them before you run anything here (diffs in %s):",
	    folder->path);
	if (suspects->count > 0)
		qsort(suspects->items, suspects->count, sizeof(*suspects->items), by_folder);
	for (size_t lines = 0; next < suspects->count && lines < LINE_COUNT_MAX; lines++) {
		const struct suspect *first = &suspects->items[next];
		bool is_uniform = true;
		size_t count = 1;

		for (; next + count < suspects->count && compare_folders(first, first + count) == 0; count++)
			is_uniform &= change_word(first + count) == change_word(first);
		bool is_folded = count > UNFOLDED_COUNT_MAX;
		AUTO_FREE char *path =
		        must_strndup(first->change.path, is_folded ? first->folder_length : SIZE_MAX);
		AUTO_FREE char *shown = path_abbreviate(path, plan->places.home);
		if (is_folded)
			say_more("%-8s  %zu files in %s", is_uniform ? change_word(first) : "changed", count,
			         shown);
		else
			say_more("%-8s  %s", change_word(first), shown);
		next += is_folded ? count : 1;
	}
	if (next < suspects->count)
		say_more("and %zu more, named in the record", suspects->count - next);
	if (is_cut)
		say_more("and others, too many to compare");
}

void guard_finish(struct guard *guard, const struct plan *plan, struct run_folder *folder, bool is_thorough)
{
	AUTO(snapshot_free) struct snapshot after;
	struct suspects suspects = { 0 };
	size_t count = 0;

	snapshot_begin(&after, &guard->before);
	guard->coverage.is_thorough = is_thorough;
	coverage_add(&guard->coverage, &after, plan);
	find_suspects(&guard->before, &after, &suspects);
	judge_suspects(suspects.items, suspects.count);
	checkouts_clear(plan, &guard->refs, suspects.items, suspects.count);
	for (size_t i = 0; i < suspects.count; i++) {
		if (suspects.items[i].matters)
			record_change(plan, folder, count + 1, &suspects.items[i]);
		buffer_free(&suspects.items[i].diff);
		if (suspects.items[i].matters)
			suspects.items[count++] = suspects.items[i];
	}
	suspects.count = count;
	if (count > 0 || after.is_cut)
		say_changes(plan, folder, &suspects, after.is_cut);
	free(suspects.items);
	if (guard->coverage.is_search_cut && (is_thorough || !plan->options->quiet))
		say("not every folder was searched for git repositories whose hooks or settings changed%s",
		    is_thorough ? ": some are closed, too deep or too many"
		                : " (--checkpoint searches further)");
	installers_explain(plan, guard->before.started_ns);
}

void guard_free(struct guard *guard)
{
	snapshot_free(&guard->before);
	coverage_free(&guard->coverage);
	buffer_free(&guard->refs);
}
