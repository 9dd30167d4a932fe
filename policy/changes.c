/* This errs one way: a line that it does not fully understand, it keeps. */
#include "policy/changes.h"

#include <string.h>
#include <strings.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/path.h"
#include "common/text.h"

/* What git init, checkout, push -u and config user.* write. None of these names a program or a file. */
static const struct {
	const char *section, *key;
} harmless_git_keys[] = {
	{ "core", "repositoryformatversion" },
	{ "core", "filemode" },
	{ "core", "bare" },
	{ "core", "logallrefupdates" },
	{ "core", "ignorecase" },
	{ "core", "symlinks" },
	{ "user", "name" },
	{ "user", "email" },
	{ "branch", "merge" },
	{ "branch", "rebase" },
	{ "branch", "description" },
	{ "branch", "vscode-merge-base" },
	{ "remote", "fetch" },
	{ "pull", "rebase" },
	{ "push", "default" },
	{ "push", "autosetupremote" },
};

#define HEADER_LENGTH_MAX 256

/* `[name]` or `[name "subsection"]`, alone on its line, with no escapes. */
static bool is_plain_header(const char *line)
{
	const char *rest = line + 1 + strspn(line + 1, "abcdefghijklmnopqrstuvwxyz");

	if (text_after(rest, " \"")) {
		rest += 2 + strcspn(rest + 2, "\"\\");
		rest += *rest == '"';
	}
	return text_equals(rest, "]") && strlen(line) < HEADER_LENGTH_MAX;
}

static bool is_in_section(const char *header, const char *section)
{
	const char *rest = text_after(header + 1, section);

	return rest && (*rest == ']' || *rest == ' ');
}

/* git takes a name that no remote has for a path, and pushing there runs that repository's hooks. */
static bool is_known_remote(const struct strings *remotes, const char *value)
{
	AUTO_FREE char *header = must_format("[remote \"%s\"]", value);

	return text_equals(value, ".") || text_after(value, "https://") || strings_contain(remotes, header);
}

static bool is_harmless_setting(const char *header, const char *line, const struct strings *remotes)
{
	const char *equals = strstr(line, " = ");

	if (!equals || strpbrk(line, "\\\r"))
		return false;
	AUTO_FREE char *key = must_strndup(line, (size_t)(equals - line));
	if (is_in_section(header, "branch") && text_equals(key, "remote"))
		return is_known_remote(remotes, equals + 3);
	for (size_t i = 0; i < COUNT_OF(harmless_git_keys); i++)
		if (is_in_section(header, harmless_git_keys[i].section) &&
		    strcasecmp(key, harmless_git_keys[i].key) == 0)
			return true;
	return false;
}

/* Cuts `text` up. With `out` NULL, only collects the remotes. */
static void scan_git_config(char *text, struct strings *remotes, struct buffer *out)
{
	const char *header = "[]";

	for (char *line; (line = strsep(&text, "\n"));) {
		line = text_trim(line);
		if (line[0] == '[' && is_plain_header(line)) {
			header = line;
		} else if (!out) {
			if (text_after(line, "url = ") && is_in_section(header, "remote") &&
			    remotes->count < 100)
				strings_add(remotes, header);
		} else if (line[0] != '\0' && !is_harmless_setting(header, line, remotes)) {
			buffer_printf(out, "%s %s\n", header, line);
		}
	}
}

bool changes_extract_git_config(const char *path, const char *bytes, size_t length, struct buffer *out)
{
	bool is_in_repository = strstr(path, ".git/") || strstr(path, "/.bare/");

	if (!is_in_repository || !text_equals(path_name(path), "config") || memchr(bytes, '\0', length))
		return false;

	AUTO_FREE char *first = must_strndup(bytes, length), *second = must_strndup(bytes, length);
	AUTO(strings_free) struct strings remotes = { 0 };
	scan_git_config(first, &remotes, NULL);
	scan_git_config(second, &remotes, out);
	return true;
}
