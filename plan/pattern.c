/* Not glob(3): that passes over a folder it may not search, and so would lose a `hide` in silence. */
#include "plan/pattern.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"

/* Appends the pattern's literal components to `folder`. Returns the rest, from the first with a '*'. */
static const char *take_literal_part(const char *pattern, char *folder)
{
	char *out = folder + strlen(folder), *component = out;
	const char *start = pattern;

	for (; *pattern && *pattern != '*'; pattern++) {
		if (*pattern == '\\' && pattern[1])
			pattern++;
		*out++ = *pattern;
		if (*pattern == '/') {
			component = out;
			start = pattern + 1;
		}
	}
	*(*pattern ? component : out) = '\0';
	return *pattern ? start : NULL;
}

/* A symlink is none: following one could lead in a circle, or through the whole machine. */
static bool is_folder(DIR *stream, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(status.st_mode);
}

static void expand_beneath(const char *start, const char *pattern, bool must_exist, struct matches *matches);

/* `pattern` starts with the component that the entries of `folder` must match. */
static void match_entries(const char *folder, const char *pattern, bool must_exist, struct matches *matches)
{
	AUTO_FREE char *component = must_strndup(pattern, strcspn(pattern, "/"));
	AUTO(strings_free) struct strings matching = { 0 }, deeper = { 0 };
	const char *rest = pattern + strlen(component);
	bool spans_folders = text_equals(component, "**") && *rest;
	/* "**.env" is taken as people mean it. A rule covers a tree, so a bare "**" at the end is a "*". */
	bool descends = spans_folders || (text_after(component, "**") && component[2]);

	if (++matches->listed_count > PATTERN_FOLDER_COUNT_MAX)
		return;
	DIR *stream = opendir(folder);
	if (!stream) {
		if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
			strings_add(&matches->closed, folder);
		return;
	}
	for (struct dirent *entry; (entry = readdir(stream));) {
		if (path_is_dot_entry(entry->d_name))
			continue;
		if (!spans_folders && fnmatch(component, entry->d_name, 0) == 0)
			strings_add_owned(&matching, path_join(folder, entry->d_name));
		if (descends && is_folder(stream, entry))
			strings_add_owned(&deeper, path_join(folder, entry->d_name));
	}
	closedir(stream);
	if (spans_folders)
		expand_beneath(folder, rest + text_ends_with(folder, "/"), true, matches);
	for (size_t i = 0; i < matching.count; i++)
		expand_beneath(matching.items[i], rest, must_exist || descends, matches);
	for (size_t i = 0; i < deeper.count; i++)
		match_entries(deeper.items[i], pattern, true, matches);
}

static void expand_beneath(const char *start, const char *pattern, bool must_exist, struct matches *matches)
{
	AUTO_FREE char *path = must_format("%s%s", start, pattern);

	path[strlen(start)] = '\0';
	pattern = take_literal_part(pattern, path);
	if (pattern)
		match_entries(path, pattern, must_exist, matches);
	else if (!must_exist || faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
	         (errno != ENOENT && errno != ENOTDIR))
		strings_add(&matches->paths, path);
}

bool pattern_expand(const char *pattern, struct matches *matches)
{
	expand_beneath("", pattern, false, matches);
	return matches->listed_count <= PATTERN_FOLDER_COUNT_MAX;
}

void matches_free(struct matches *matches)
{
	strings_free(&matches->paths);
	strings_free(&matches->closed);
}
