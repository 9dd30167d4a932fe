/* git stops if it may not read a file that the user's settings include, so those files are granted too. */
#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/plan.h"

#define CONFIG_SIZE_MAX ((size_t)1 << 20)
#define INCLUDED_COUNT_MAX 64

/* Cuts the line up. Returns the value of `path = VALUE`, or NULL. */
static char *value_of_path(char *line)
{
	char *value = strchr(line, '=');

	if (!value)
		return NULL;
	*value = '\0';
	value = text_trim(value + 1);
	bool is_quoted = *value == '"';
	value += is_quoted;
	value[strcspn(value, is_quoted ? "\"" : "#;")] = '\0';
	return strcasecmp(text_trim(line), "path") == 0 ? text_trim(value) : NULL;
}

static void list_includes(const struct plan *plan, const char *file, char *text, struct strings *files)
{
	AUTO_FREE char *folder = path_parent(file);
	bool is_include = false;

	for (char *line; (line = strsep(&text, "\n")) && files->count < INCLUDED_COUNT_MAX;) {
		line = text_trim(line);
		if (*line == '[')
			is_include = strncasecmp(line, "[include", strlen("[include")) == 0;
		const char *name = is_include ? value_of_path(line) : NULL;
		if (!name)
			continue;
		AUTO_FREE char *path =
		        *name == '~' ? places_absolute(&plan->places, name) : path_join(folder, name);
		if (!strings_contain(files, path))
			strings_add(files, path);
	}
}

/* Returns false for a file that is missing, or whose content an agent could have chosen. */
static bool read_trusted(const struct plan *plan, const char *path, struct buffer *text, char **real)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	for (size_t i = 0; i < resolved.links.count; i += 2)
		if (plan_is_agent_writable(plan, resolved.links.items[i]))
			return false;
	*real = take_pointer(&resolved.path);
	return !resolved.missing && !plan_is_agent_writable(plan, *real) &&
	       read_file_at(AT_FDCWD, *real, text) == 0;
}

/* People keep their tokens in just such files. */
static void grant_unless_secret(struct plan *plan, const char *path, const struct buffer *text)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(2 * CONFIG_SIZE_MAX);

	if (path_is_credential(path, plan->places.home) ||
	    redact(NULL, buffer_text(text), text->length, &redacted) > 0 ||
	    strcasestr(buffer_text(text), "token") || strcasestr(buffer_text(text), "pass"))
		notes_add(&plan->notes, NOTE_INFO,
		          "git needs %s, which may hold a secret; to allow it, pass --read %s", path, path);
	else
		policy_add_path(&plan->policy, KEY_READ, path, "included by git's settings")->optional = true;
}

void plan_grant_git_includes(struct plan *plan)
{
	AUTO(strings_free) struct strings files = { 0 };
	const char *named = getenv("GIT_CONFIG_GLOBAL");

	/* Without the profile that opens git's settings, there is nothing to complete. */
	if (!strings_contain(&plan->policy.profiles, "workspace"))
		return;
	strings_add_owned(&files,
	                  path_join(plan->places.home, named && *named == '/' ? named : ".gitconfig"));
	strings_add_owned(&files, path_join(plan->places.config_home, "git/config"));
	for (size_t i = 0; i < files.count; i++) {
		AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(CONFIG_SIZE_MAX);
		AUTO_FREE char *real = NULL;

		if (!read_trusted(plan, files.items[i], &text, &real))
			continue;
		if (i >= 2 && !policy_find_grant(&plan->policy, ACCESS_READ, real))
			grant_unless_secret(plan, real, &text);
		list_includes(plan, files.items[i], text.data, &files);
	}
}
