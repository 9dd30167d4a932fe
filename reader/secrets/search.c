/* The search goes level by level, so that when it meets a limit it has seen the likeliest files. */
#include "reader/secrets/search.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/text.h"
#include "reader/secrets/fixtures.h"
#include "reader/secrets/learn.h"

#define FOLDER_COUNT_MAX 10000
#define ENTRY_COUNT_MAX 500000
#define FILE_COUNT_MAX 1000
#define FILE_SIZE_MAX ((size_t)1 << 20)

static const char *const env_patterns[] = { ".env",     ".env[._-]*", "*.env",    ".envrc",
	                                    ".envrc.*", ".dev.vars",  ".flaskenv" };
static const char *const template_patterns[] = { "*example*", "*sample*", "*template*", "*.dist" };
/* What a package manager or a build made. */
static const char *const passed_folders[] = { "node_modules", ".venv",        "venv",   "__pycache__",
	                                      ".tox",         "target",       ".cache", ".gradle",
	                                      ".next",        "site-packages" };
/* In a git folder, those that hold no other repository. */
static const char *const git_parts[] = { "objects", "refs", "logs", "hooks", "info", "lfs" };

struct search {
	const struct terms *terms;
	struct redactor learnt;
	struct fixtures fixtures;
	struct strings env_files, git_configs;
	/* Those that held a secret, as they are shown. */
	struct strings sources;
	/* The first limit that was met, or NULL. */
	const char *cut;
};

#define MATCHES(patterns, name) matches(patterns, COUNT_OF(patterns), name)

static bool matches(const char *const *patterns, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool is_within_any(const struct search *search, enum reader_term term, const char *path)
{
	const struct strings *trees = &search->terms->lists[term];

	for (size_t i = 0; i < trees->count; i++)
		if (path_is_within(path, trees->items[i]))
			return true;
	return false;
}

static void add_file(struct search *search, struct strings *files, const char *path)
{
	if (files->count == FILE_COUNT_MAX)
		search->cut = search->cut ?: "more than 1,000 files to read";
	else if (!is_within_any(search, TERM_HIDDEN, path) && !strings_contain(files, path))
		strings_add(files, path);
}

static bool is_folder(DIR *folder, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(status.st_mode);
}

static void see_in_workspace(struct search *search, const char *folder, const char *name)
{
	bool is_config = text_equals(name, "config") && strstr(folder, "/.git");

	if (!is_config && ((name[0] != '.' && !text_ends_with(name, "env")) || !MATCHES(env_patterns, name) ||
	                   MATCHES(template_patterns, name)))
		return;
	AUTO_FREE char *path = path_join(folder, name);
	add_file(search, is_config ? &search->git_configs : &search->env_files, path);
}

static void see_fixture(struct search *search, const char *folder, const char *name)
{
	AUTO_FREE char *path = path_join(folder, name);

	fixtures_add(&search->fixtures, path);
}

static bool is_passed_over(const struct search *search, const char *path)
{
	return MATCHES(passed_folders, path_name(path)) ||
	       (strstr(path, "/.git/") && MATCHES(git_parts, path_name(path))) ||
	       is_within_any(search, TERM_HIDDEN, path);
}

/* Returns false if it met a limit. */
static bool walk(struct search *search, const char *top,
                 void (*see)(struct search *search, const char *folder, const char *name))
{
	AUTO(strings_free) struct strings folders = { 0 };
	size_t entries = 0;

	strings_add(&folders, top);
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_CLOSEDIR DIR *folder = opendir(folders.items[i]);

		if (i == FOLDER_COUNT_MAX)
			return false;
		for (struct dirent *entry; folder && (entry = readdir(folder));) {
			if (++entries > ENTRY_COUNT_MAX)
				return false;
			if (!is_folder(folder, entry)) {
				see(search, folders.items[i], entry->d_name);
				continue;
			}
			AUTO_FREE char *path = path_join(folders.items[i], entry->d_name);
			if (!path_is_dot_entry(entry->d_name) && folders.count <= FOLDER_COUNT_MAX &&
			    !is_passed_over(search, path))
				strings_add_owned(&folders, take_pointer(&path));
		}
	}
	return true;
}

static void learn_config_text(struct search *search, struct learning *learning, const char *path,
                              const struct buffer *text)
{
	AUTO(git_config_free) struct git_config config;
	AUTO_FREE char *folder = path_parent(path);

	/* What comes before a bad line is still worth knowing. */
	(void)git_config_parse(&config, buffer_text(text), text->length);
	learn_git_config(learning, &config);
	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];

		if (!setting->value ||
		    !(git_setting_is(setting, "include.path") || git_setting_is(setting, "includeif.*.path")))
			continue;
		const char *in_home = text_after(setting->value, "~/");
		AUTO_FREE char *included = in_home ? path_join(terms_first(search->terms, TERM_HOME), in_home)
		                                   : path_join(folder, setting->value);
		add_file(search, &search->git_configs, included);
	}
}

static char *name_file(const struct search *search, const char *path)
{
	const char *workspace = terms_first(search->terms, TERM_WORKSPACE);

	if (path_is_beneath(path, workspace))
		return must_strdup(path + strlen(workspace) + 1);
	return path_abbreviate(path, terms_first(search->terms, TERM_HOME));
}

/* `kind` is TERM_SEARCHED for an env file. Returns how many values it holds, or -errno. */
static int learn_file(struct search *search, enum reader_term kind, const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(FILE_SIZE_MAX);
	AUTO_FREE char *name = name_file(search, path);
	struct learning learning = { .redactor = &search->learnt, .file = name };
	int r = read_file_at(AT_FDCWD, path, &text);

	if (r == -EFBIG)
		search->cut = search->cut ?: "a file of more than 1 MiB";
	else if (r < 0)
		return r;
	/* As Windows PowerShell saves it. */
	if (text_after(buffer_text(&text), "\xff\xfe") || text_after(buffer_text(&text), "\xfe\xff"))
		search->cut = search->cut ?: "a file in UTF-16, not UTF-8";
	if (kind == TERM_GIT_CONFIG)
		learn_config_text(search, &learning, path, &text);
	else
		(kind == TERM_SECRET_FILE ? learn_secret_file : learn_env_file)(&learning, buffer_text(&text),
		                                                                text.length);
	if (learning.left_out)
		search->cut = search->cut ?: "more than 1,000 secrets";
	if (learning.found && !strings_contain(&search->sources, name))
		strings_add(&search->sources, name);
	return (int)(learning.found + learning.left_out);
}

static int learn_named_files(struct search *search, struct error *error)
{
	const struct strings *named = &search->terms->lists[TERM_SECRET_FILE];

	for (size_t i = 0; i < named->count; i++) {
		int r = learn_file(search, TERM_SECRET_FILE, named->items[i]);

		if (r < 0)
			return FAIL(error, -r, "secret-file: cannot read %s: %s", named->items[i],
			            r == -EINVAL || r == -EISDIR ? "it is not a plain file" : strerror(-r));
		if (r == 0)
			return FAIL(error, ENODATA,
			            "secret-file: %s holds nothing that could be told from ordinary text; "
			            "give it a "
			            "random value of 8 characters or more",
			            named->items[i]);
	}
	return 0;
}

static void find_files(struct search *search)
{
	const struct strings *lists = search->terms->lists;

	for (size_t i = 0; i < lists[TERM_FIXTURE].count; i++) {
		fixtures_add(&search->fixtures, lists[TERM_FIXTURE].items[i]);
		search->fixtures.is_cut |= !walk(search, lists[TERM_FIXTURE].items[i], see_fixture);
	}
	for (size_t i = 0; i < lists[TERM_GIT_CONFIG].count; i++)
		add_file(search, &search->git_configs, lists[TERM_GIT_CONFIG].items[i]);
	for (size_t i = 0; i < lists[TERM_SEARCHED].count; i++) {
		fixtures_add_tracked(&search->fixtures, lists[TERM_SEARCHED].items[i]);
		if (!walk(search, lists[TERM_SEARCHED].items[i], see_in_workspace))
			search->cut = search->cut ?: "more than 10,000 folders or 500,000 files";
	}
}

static void put_answer(const struct search *search, struct buffer *answer)
{
	AUTO(json_writer_free)
	struct json_writer event = event_begin(&search->learnt, time_now_us(), "secrets", "launcher");

	json_put_strings(&event, "files", search->sources.items);
	json_put_int(&event, "values", (int64_t)search->learnt.known_count);
	if (search->cut)
		json_put_string(&event, "incomplete", search->cut);
	if (search->fixtures.is_cut)
		json_put_bool(&event, "fixtures_incomplete", true);
	event_finish(&event);
	redactor_pack(&search->learnt, answer);
	buffer_append(answer, event.out.data, event.out.length);
}

static void learn_found_files(struct search *search)
{
	find_files(search);
	for (size_t i = 0; i < search->env_files.count; i++)
		if (!fixtures_contain(&search->fixtures, search->env_files.items[i]))
			(void)learn_file(search, TERM_SEARCHED, search->env_files.items[i]);
	for (size_t i = 0; i < search->git_configs.count; i++)
		(void)learn_file(search, TERM_GIT_CONFIG, search->git_configs.items[i]);
	fixtures_apply(&search->fixtures, &search->learnt);
}

static void search_free(struct search *search)
{
	redactor_free(&search->learnt);
	fixtures_free(&search->fixtures);
	strings_free(&search->env_files);
	strings_free(&search->git_configs);
	strings_free(&search->sources);
}

void search_workspace(const struct terms *terms, struct redactor *redactor)
{
	AUTO(search_free) struct search search = { .terms = terms };

	learn_found_files(&search);
	for (size_t i = 0; i < search.learnt.known_count; i++)
		redactor_add(redactor, search.learnt.known[i]);
}

int search_secrets(const struct terms *terms, struct buffer *answer, struct error *error)
{
	AUTO(search_free) struct search search = { .terms = terms };
	/* First, so that they are within the limit. */
	int r = learn_named_files(&search, error);

	learn_found_files(&search);
	/* And again, since a decoy is a secret even where it is tracked among the tests. */
	if (r >= 0)
		r = learn_named_files(&search, error);
	put_answer(&search, answer);
	return r;
}
