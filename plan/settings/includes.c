/* The files that git's and ssh's settings include. Both stop at one that they may not read.
 *
 * A copy's include is rewritten to lead to another copy. A file that the tool reads in place, such as the
 * repository's config, cannot be rewritten, so what it includes is covered at its own path. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/settings/job.h"

/* git allows 10 and ssh 16. */
#define INCLUDE_DEPTH_MAX 16
#define INCLUDED_COUNT_MAX 256

static void warn(const struct source *parent, const struct source *source, const char *problem)
{
	notes_add(&source->job->plan->notes, NOTE_WARNING, "%s may fail: %s includes %s, which %s",
	          source->job->tool->name, parent->name, source->name, problem);
}

static bool may_be_copied(const struct source *parent, const struct source *source)
{
	const struct plan *plan = source->job->plan;
	const char *real = source->resolved.path;
	/* ssh's own folder counts as a credential, for the keys in it. */
	bool is_credential = path_is_credential(real, plan->places.home) &&
	                     (source->job->id != TOOL_SSH || source->is_bait);

	if (policy_find_covering(&plan->policy, KEY_HIDE, real))
		warn(parent, source, "is hidden");
	else if (is_credential && source->is_bait)
		warn(parent, source, "is a credential");
	else if (is_credential)
		notes_add(&source->job->plan->notes, NOTE_WARNING,
		          "git needs %s, which is a credential; to allow it, pass --read %s", real, real);
	else if (source->is_bait && source->job->id != TOOL_GIT)
		warn(parent, source, "stays closed, since an agent could have named it");
	else
		return true;
	return false;
}

static const char *find_included(const struct job *job, const char *key)
{
	for (size_t i = 0; i < job->included.count; i += 2)
		if (text_equals(job->included.items[i], key))
			return job->included.items[i + 1];
	return NULL;
}

/* A tool passes over a missing file, but in the jail's home a closed folder on the way would make it fatal.
 */
static void cover_missing(struct source *parent, const char *path)
{
	struct plan *plan = parent->job->plan;
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);
	AUTO_FREE char *folder = path_parent(resolved.path);

	if (resolved.missing == ENOENT && plan->home.folder && path_is_beneath(folder, plan->places.home) &&
	    access(folder, F_OK) == 0 && !path_is_credential(resolved.path, plan->places.home))
		home_substitute(plan, resolved.path, "", 0, "a missing file that git's settings include");
}

/* Returns the path that the including file should name, as a new string, or NULL if there is no such file. */
static char *include(struct source *parent, const char *path)
{
	AUTO(source_free) struct source source = { 0 };
	struct job *job = parent->job;
	enum format format = job->id == TOOL_GIT ? FORMAT_GIT : FORMAT_KEYWORDS;

	if (!source_find(&source, job, path)) {
		if (parent->is_read_in_place && job->missing_count++ < INCLUDED_COUNT_MAX)
			cover_missing(parent, path);
		return NULL;
	}
	const char *real = source.resolved.path;
	source_withdraw_grant(&source);
	source.depth = parent->depth + 1;
	source.is_trusted &= parent->is_trusted;
	source.is_read_in_place = source.reader;
	source.is_bait = !source.is_trusted && !source.reader;

	AUTO_FREE char *key = must_format("%d%d%s", parent->is_read_in_place, source.is_trusted, real);
	AUTO_FREE char *name = must_format("included/%016" PRIx64, text_hash(key, strlen(key)));
	bool keeps_path = source.is_read_in_place || parent->is_read_in_place;
	AUTO_FREE char *place = keeps_path ? must_strdup(path) : path_join(job->plan->home.copies, name);
	if (find_included(job, key))
		return take_pointer(&place);
	if (source.depth > INCLUDE_DEPTH_MAX || job->included.count / 2 == INCLUDED_COUNT_MAX) {
		notes_add(&job->plan->notes, NOTE_WARNING,
		          "%s's settings include more than %d files, or more than %d deep", job->tool->name,
		          INCLUDED_COUNT_MAX, INCLUDE_DEPTH_MAX);
		return must_strdup(path);
	}
	if (!source.reader && !may_be_copied(parent, &source))
		return must_strdup(path);
	/* Before reading it, since it may include itself. */
	strings_add(&job->included, key);
	strings_add(&job->included, place);
	if (!source_clean(&source, format))
		return must_strdup(path);
	/* A copy would pass for the file, and an attempt on that would go unrecorded. */
	if (source.is_bait && source.cleaner.skipped_line) {
		warn(parent, &source, "does not hold git's settings");
		return must_strdup(path);
	}

	const struct buffer *copy = &source.cleaner.copy;
	if (keeps_path)
		plan_keep_links(job->plan, &source.resolved);
	if (!keeps_path) {
		free(home_store_copy(job->plan, name, buffer_text(copy), copy->length));
	} else if (!source.reader) {
		source.cleaner.differs |= source.is_bait;
		source_cover(&source, real, true);
	}
	source_finish(&source);
	return take_pointer(&place);
}

/* Each word is a pattern, which starts from ~/.ssh. */
static char *include_for_ssh(struct source *source, const char *value)
{
	const struct plan *plan = source->job->plan;
	AUTO(buffer_free) struct buffer places = BUFFER_UP_TO(SETTING_VALUE_MAX);
	AUTO_FREE char *folder = path_join(plan->places.home, ".ssh");

	while (*(value += strspn(value, " \t"))) {
		AUTO(strings_free) struct strings paths = { 0 };
		bool is_quoted = *value == '"';
		AUTO_FREE char *word =
		        must_strndup(value + is_quoted, strcspn(value + is_quoted, is_quoted ? "\"" : " \t"));
		AUTO_FREE char *pattern = absolute_setting_path(plan, word) ?: path_join(folder, word);

		value += strnlen(value, strlen(word) + (is_quoted ? 2 : 0));
		find_matches(pattern, &paths);
		for (size_t i = 0; i < paths.count; i++) {
			AUTO_FREE char *place = include(source, paths.items[i]);

			if (!place)
				continue;
			buffer_append_text(&places, places.length ? " " : "");
			append_quoted(&places, place);
		}
	}
	return take_pointer(&places.data);
}

void follow_include(struct source *source, struct setting *setting)
{
	AUTO_FREE char *value = take_pointer(&setting->kept);

	if (source->job->id == TOOL_SSH) {
		setting->kept = include_for_ssh(source, value);
		return;
	}
	AUTO_FREE char *folder = source->path ? path_parent(source->path) : NULL;
	AUTO_FREE char *path = absolute_setting_path(source->job->plan, value);

	if (!path && folder && *value && !strchr("~%", *value))
		path = path_join(folder, value);
	setting->kept = path ? include(source, path) : take_pointer(&value);
}

/* After `git clone --reference`, a line for each folder whose objects the repository borrows. */
static void name_alternates(struct source *source)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PATH_MAX);
	AUTO_FREE char *path = path_join(source->job->plan->repository.git, "objects/info/alternates");
	AUTO_CLOSE int file = open_resolved(path, O_PATH);

	if (file >= 0 && !policy_find_covering(&source->job->plan->policy, KEY_HIDE, path))
		(void)read_file_at(AT_FDCWD, path_of_fd(file).text, &text);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		grant_named_path(source, "objects/info/alternates", line);
}

/* Nothing is opened for these, since an agent could have written them. But the user is told. */
static void name_what_lies_outside(struct job *job)
{
	AUTO(source_free) struct source source = { .job = job, .name = must_strdup("the repository") };
	AUTO_FREE char *hooks = path_join(job->plan->repository.git, "hooks");

	grant_linked_entries(&source, "a hook", hooks);
	name_alternates(&source);
}

/* An agent may have named the file, and its copy outlasts this run's grants. So it must be the work tree's.
 */
static void take_own_excludes(struct plan *plan, const struct setting_list *settings)
{
	for (size_t i = 0; i < settings->count; i++) {
		const char *value = settings->items[i].value;

		if (!value || !key_matches(settings->items[i].key, "core.excludesFile"))
			continue;
		AUTO_FREE char *path =
		        absolute_setting_path(plan, value) ?: path_join(plan->repository.root, value);
		AUTO_FREE char *real = resolve_to_text(path);

		if (path_is_beneath(real, plan->repository.root)) {
			free(plan->settings.git_excludes);
			plan->settings.git_excludes = take_pointer(&real);
		}
	}
}

void apply_repository_settings(struct job *job)
{
	static const char *const names[] = { "config", "config.worktree" };

	for (size_t i = 0; job->plan->repository.git && i < COUNT_OF(names); i++) {
		AUTO(source_free) struct source source = { 0 };
		AUTO_FREE char *path = path_join(job->plan->repository.git, names[i]);

		if (!source_find(&source, job, path) || !source.reader)
			continue;
		/* Even if this run cannot write it, another one could. */
		source.is_trusted = false;
		source.is_read_in_place = true;
		source_clean(&source, FORMAT_GIT);
		take_own_excludes(job->plan, &source.cleaner.settings);
	}
	if (job->plan->repository.git && home_is_granted(job->plan, job->plan->repository.git))
		name_what_lies_outside(job);
}
