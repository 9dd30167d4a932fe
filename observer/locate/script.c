#include "observer/locate/script.h"

#include <elf.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/json_view.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/plan.h"

/* Wrappers are short. Of a longer script, only the first line matters. */
#define SCRIPT_BYTES_MAX ((size_t)64 << 10)
#define MANIFEST_BYTES_MAX ((size_t)1 << 20)
#define WRAPPERS_MAX 8
#define BLANKS " \t\r"

static bool starts_with(const char *path, const char *magic, struct buffer *text)
{
	(void)read_file_at(AT_FDCWD, path, text);
	return text_after(buffer_text(text), magic);
}

/* The first word that is neither `env` nor one of its options. It cuts the line up. */
static char *find_command(char *line, const char *folder)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	char *rest, *word = strtok_r(line, BLANKS "\"'", &rest);

	while (word && (text_equals(path_name(word), "env") || word[0] == '-' || strchr(word, '=')))
		word = strtok_r(NULL, BLANKS "\"'", &rest);
	/* How npm's and pnpm's shims name their own folder. */
	if (word && text_after(word, "$basedir/"))
		return path_join(folder, text_after(word, "$basedir/"));
	return word && !strchr(word, '$') ? program_find(word, getenv("PATH"), here ?: "/") : NULL;
}

static void add_namesakes_in(char *tree, const char *name, struct strings *programs)
{
	FTS *walk = fts_open((char *[]){ tree, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		AUTO(buffer_free) struct buffer start = BUFFER_UP_TO(SELFMAG);

		if (entry->fts_info == FTS_F && text_equals(entry->fts_name, name) &&
		    starts_with(entry->fts_path, ELFMAG, &start) &&
		    !strings_contain(programs, entry->fts_path))
			strings_add(programs, entry->fts_path);
	}
	if (walk)
		fts_close(walk);
}

/* As node finds a package: in node_modules of this folder, or of one above it. */
static char *find_upwards(const char *start, const char *name)
{
	AUTO_FREE char *folder = must_strdup(start);

	for (char *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
		*end = '\0';
		AUTO_FREE char *path = must_format("%s/%s", folder, name);
		if (access(path, F_OK) == 0)
			return take_pointer(&path);
	}
	return NULL;
}

/* npm packages ship a native program as one optional dependency for each platform. */
static void add_native_programs(const char *script, const char *folder, struct strings *programs)
{
	AUTO(buffer_free) struct buffer manifest = BUFFER_UP_TO(MANIFEST_BYTES_MAX);
	AUTO_FREE char *path = strstr(script, "/node_modules/") ? find_upwards(folder, "package.json") : NULL;
	AUTO_FREE char *name = must_strndup(path_name(script), strcspn(path_name(script), "."));

	if (!path || read_file_at(AT_FDCWD, path, &manifest) < 0)
		return;
	struct view optional = view_get(view_of(manifest.data, manifest.length), "optionalDependencies");
	for (struct view_entry entry = { 0 }; view_is_object(optional) && view_next(optional, &entry);) {
		AUTO(buffer_free) struct buffer place = BUFFER_UP_TO(PATH_MAX);

		buffer_append_text(&place, "node_modules/");
		view_append_text(entry.key, &place);
		AUTO_FREE char *package = find_upwards(folder, place.data);
		if (package)
			add_namesakes_in(package, name, programs);
	}
}

/* WRAPPERS_MAX bounds the recursion. */
static bool follow(const char *path, struct strings *programs, unsigned depth)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SCRIPT_BYTES_MAX);
	AUTO_FREE char *script = realpath(path, NULL);

	if (!script || depth == WRAPPERS_MAX || !starts_with(script, "#!", &text))
		return false;
	char *rest = text.data + strlen("#!");
	AUTO_FREE char *folder = path_parent(script);
	AUTO_FREE char *next = find_command(strsep(&rest, "\n"), folder);
	bool is_shell = next && text_ends_with(next, "sh");

	for (char *line; is_shell && (line = strsep(&rest, "\n"));) {
		line += strspn(line, BLANKS);
		AUTO_FREE char *target =
		        text_after(line, "exec ") ? find_command(line + strlen("exec"), folder) : NULL;

		if (target && access(target, X_OK) == 0) {
			free(next);
			next = take_pointer(&target);
		}
	}
	add_native_programs(script, folder, programs);
	if (next && !follow(next, programs, depth + 1))
		strings_add(programs, next);
	return true;
}

bool script_find_programs(const char *path, struct strings *programs)
{
	return follow(path, programs, 0);
}
