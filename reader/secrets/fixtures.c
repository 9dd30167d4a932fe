#include "reader/secrets/fixtures.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/secret_values.h"
#include "common/text.h"
#include "policy/git_index.h"

#define FILE_SIZE_MAX ((size_t)1 << 20)
#define KEY_START_BYTES 256

/* Any word of a path, such as "test" in src/parse.test.js. A compose file holds a set-up's defaults. */
static const char *const fixture_words[] = {
	"test",     "tests",    "testing", "testdata", "fixture",  "fixtures", "spec",     "specs", "e2e",
	"example",  "examples", "sample",  "samples",  "mock",     "mocks",    "fake",     "dummy", "demo",
	"template", "doc",      "docs",    "readme",   "defaults", "compose",  "snakeoil",
};

struct listing {
	struct fixtures *fixtures;
	const char *root;
};

struct scan {
	struct redactor *redactor;
	const struct buffer *text;
};

static bool speaks_of_fixtures(const char *path)
{
	for (size_t length; *path; path += length + (path[length] != '\0')) {
		length = strcspn(path, "/._-");
		for (size_t i = 0; i < COUNT_OF(fixture_words); i++)
			if (strncasecmp(path, fixture_words[i], length) == 0 && !fixture_words[i][length])
				return true;
	}
	return false;
}

void fixtures_add(struct fixtures *fixtures, const char *path)
{
	fixtures->is_cut |= fixtures->paths.count == FIXTURE_COUNT_MAX;
	if (fixtures->is_cut || fixtures_contain(fixtures, path))
		return;
	strings_add(&fixtures->paths, path);
	table_set(&fixtures->by_path, hash_text(0, path), 1);
}

bool fixtures_contain(const struct fixtures *fixtures, const char *path)
{
	return table_get(&fixtures->by_path, hash_text(0, path));
}

/* Someone may have pasted a real key into a tracked file. */
static void take_tracked(void *context, const struct git_index_entry *file)
{
	const struct listing *listing = context;
	struct stat status;

	if (listing->fixtures->is_cut || file->size > FILE_SIZE_MAX || !speaks_of_fixtures(file->path))
		return;
	AUTO_FREE char *path = must_join((const char *[]){ listing->root, "/", file->path, NULL });
	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == file->size)
		fixtures_add(listing->fixtures, path);
}

/* In a linked worktree or a submodule, .git is a file that names the folder. */
static char *find_index(const char *root)
{
	AUTO(buffer_free) struct buffer link = BUFFER_UP_TO(4096);
	AUTO_FREE char *git = path_join(root, ".git");

	if (read_file_at(AT_FDCWD, git, &link) < 0 || !text_after(buffer_text(&link), "gitdir:"))
		return path_join(git, "index");
	AUTO_FREE char *folder = path_join(root, text_trim(link.data + strlen("gitdir:")));
	return path_join(folder, "index");
}

void fixtures_add_tracked(struct fixtures *fixtures, const char *root)
{
	AUTO(buffer_free) struct buffer index = BUFFER_UP_TO(GIT_INDEX_SIZE_MAX);
	AUTO_FREE char *path = find_index(root);
	struct listing listing = { fixtures, root };

	if (read_file_at(AT_FDCWD, path, &index) == 0)
		git_index_visit(buffer_text(&index), index.length, take_tracked, &listing);
}

static void add_fingerprints(const struct scan *scan, const struct secret *secret)
{
	const char *value = scan->text->data + secret->start;
	size_t length = secret->end - secret->start;
	bool is_key = secret->label < secret->start;

	redactor_add_fixture(scan->redactor, secret_fingerprint(value, length, is_key));
	/* `head` and `grep -A` show only a key's first lines. */
	for (size_t at = 1; is_key && at < length && at < KEY_START_BYTES; at++)
		if (value[at] == '\n')
			redactor_add_fixture(scan->redactor, secret_fingerprint(value, at, true));
}

/* A password that a sample holds too is the project's default. An issued token never is. */
static void take_secret(void *scan, const struct secret *secret)
{
	if (secret->known && !secret->shape)
		((struct known_secret *)secret->known)->is_public = true;
	else if (!secret->known && secret->shape && !secret->is_public)
		add_fingerprints(scan, secret);
}

void fixtures_apply(struct fixtures *fixtures, struct redactor *redactor)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(FILE_SIZE_MAX);
	size_t bytes = 0;

	for (size_t i = 0; i < fixtures->paths.count && bytes < FIXTURE_BYTES_MAX; i++) {
		struct redaction pass = { .redactor = redactor,
			                  .found = take_secret,
			                  .context = &(struct scan){ redactor, &text } };

		buffer_truncate(&text, 0);
		(void)read_file_at(AT_FDCWD, fixtures->paths.items[i], &text);
		redaction_finish(&pass, buffer_text(&text), text.length, NULL);
		bytes += text.length;
	}
	fixtures->is_cut |= bytes >= FIXTURE_BYTES_MAX;
}

void fixtures_free(struct fixtures *fixtures)
{
	strings_free(&fixtures->paths);
	table_free(&fixtures->by_path);
}
