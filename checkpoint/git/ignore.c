#include "checkpoint/git/ignore.h"

#include <fcntl.h>
#include <git2/sys/repository.h>

#include "checkpoint/git/library.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/path.h"
#include "common/stamp.h"
#include "common/text.h"

/* libgit2 takes quadratic time over negated rules. */
#define RULES_SIZE_MAX ((size_t)256 << 10)
#define INDEX_SIZE_MAX ((size_t)256 << 20)
#define LEVELS_MAX 64

static struct buffer global_rules = { .limit = RULES_SIZE_MAX };

/* Rules, each with the folder's path from where they apply. The first with an opinion decides. */
struct question {
	struct strings rules, paths;
	struct sha256_ctx evidence;
};

void ignore_read_global(const char *config_home)
{
	AUTO_FREE char *path = path_join(config_home, "git/ignore");

	(void)read_file_at(AT_FDCWD, path, &global_rules);
}

static void add_rules(struct question *question, const char *rules, const char *path)
{
	strings_add(&question->rules, text_after(rules, "\xef\xbb\xbf") ?: rules);
	strings_add(&question->paths, path);
	sha256_update(&question->evidence, strlen(rules) + 1, (const uint8_t *)rules);
}

static bool add_rules_file(struct question *question, int folder, const char *name, const char *path)
{
	AUTO(buffer_free) struct buffer rules = BUFFER_UP_TO(RULES_SIZE_MAX);
	int r = read_file_at(folder, name, &rules);

	add_rules(question, buffer_text(&rules), path);
	return r >= 0 || r == -ENOENT;
}

static void question_free(struct question *question)
{
	strings_free(&question->rules);
	strings_free(&question->paths);
}

/* In a linked worktree or a submodule, ".git" is a file that names the folder. */
static int open_git_folder(int top)
{
	AUTO(buffer_free) struct buffer link = BUFFER_UP_TO(PATH_MAX);
	bool is_link = read_file_at(top, ".git", &link) == 0 && link.length > 0;
	const char *target = is_link ? text_after(text_trim(link.data), "gitdir: ") : ".git";

	return target ? openat(top, target, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static bool rules_match(const char *first_rule, const char *rules, const char *path)
{
	static git_repository *repository;
	git_config *config;
	int is_ignored = 0;

	library_start();
	if (!repository && git_repository_new(&repository) == 0 && git_config_new(&config) == 0) {
		git_repository_set_config(repository, config);
		git_config_free(config);
	}
	return repository && git_ignore_clear_internal_rules(repository) == 0 &&
	       git_ignore_add_rule(repository, first_rule) == 0 &&
	       git_ignore_add_rule(repository, rules) == 0 &&
	       git_ignore_path_is_ignored(&is_ignored, repository, path) == 0 && is_ignored;
}

static bool is_ignored(const struct question *question)
{
	for (size_t i = 0; i < question->rules.count; i++) {
		const char *rules = question->rules.items[i], *path = question->paths.items[i];
		AUTO_FREE char *itself = must_format("/%s", path),
		               *inner = must_format("%sany.file~name", path);

		if (*rules == '\0')
			continue;
		/* A rule may ignore all that is in a folder instead, as "*" in its own .gitignore does. */
		if ((*path && rules_match("", rules, path)) ||
		    (!strchr(rules, '!') && rules_match("", rules, inner)))
			return true;
		/* A "!" rule takes the folder back from the rules further up. */
		if (*path && !rules_match(itself, rules, path))
			return false;
	}
	return false;
}

/* git ignores no file that it tracks. */
static bool holds_tracked_files(int git, const struct stat *status, const char *path)
{
	static git_index *index;
	static struct stamp loaded;
	size_t position;

	if (!stamp_equals(loaded, stamp_of(status))) {
		AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(INDEX_SIZE_MAX);

		git_index_free(index);
		index = read_file_at(git, "index", &bytes) == 0 ? library_parse_index(&bytes) : NULL;
		loaded = stamp_of(status);
	}
	return !index || git_index_find_prefix(&position, index, path) == 0;
}

bool ignore_covers(const struct ignore_level *folder, const struct hash *known, struct hash *evidence)
{
	AUTO(question_free) struct question question = { 0 };
	AUTO_FREE char *path = must_strdup("");
	const struct ignore_level *level = folder;
	struct stat index = { 0 };

	sha256_init(&question.evidence);
	for (;; level = level->parent) {
		if (!level || question.rules.count == LEVELS_MAX ||
		    !add_rules_file(&question, level->fd, ".gitignore", path))
			return false;
		if (level->is_top)
			break;
		AUTO_FREE char *shorter = path;
		path = must_format("%s/%s", level->name, shorter);
	}
	AUTO_CLOSE int git = level == folder ? -1 : open_git_folder(level->fd);
	if (git < 0)
		return false;
	bool is_linked = faccessat(git, "commondir", F_OK, 0) == 0;
	(void)add_rules_file(&question, git, is_linked ? "../../info/exclude" : "info/exclude", path);
	add_rules(&question, buffer_text(&global_rules), path);

	bool has_index = fstatat(git, "index", &index, 0) == 0;
	struct stamp stamp = stamp_of(&index);
	sha256_update(&question.evidence, sizeof(stamp), (const uint8_t *)&stamp);
	*evidence = hash_finish(&question.evidence);
	if (known && hash_equals(known, evidence))
		return true;
	return is_ignored(&question) && !(has_index && holds_tracked_files(git, &index, path));
}
