#include "plan/profile_files.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"

/* Pipes are welcome, for -p <(...). The parser reports a file that is too long, with its line. */
static int read_once(struct strings *texts, const char *path, struct buffer *text)
{
	for (size_t i = 0; texts && i + 1 < texts->count; i += 2) {
		if (text_equals(texts->items[i], path)) {
			buffer_append_text(text, texts->items[i + 1]);
			return 0;
		}
	}
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	int r = fd < 0 ? negative_errno() : read_all(fd, text);
	if (r >= 0 && texts) {
		strings_add(texts, path);
		strings_add(texts, buffer_text(text));
	}
	return r == -EFBIG ? 0 : r;
}

static int read_profile(const struct profile_search *search, const char *path, struct profile_text *found)
{
	int r = read_once(search->texts, path, &found->text);

	if (r < 0)
		return r;
	/* The folder is resolved, so that a cycle is seen however it is spelled. The name is kept, so
	 * that a symlink to the file is watched along with it. */
	AUTO_FREE char *folder = path_parent(path), *real_folder = resolve_to_text(folder);
	found->identity = path_join(real_folder, path_name(path));
	return 0;
}

static int find_file(const struct profile_search *search, const char *reference, const char *referrer,
                     struct profile_text *found, struct error *error)
{
	AUTO_FREE char *folder = referrer ? path_parent(referrer) : NULL;
	AUTO_FREE char *path =
	        folder ? path_join(folder, reference) : places_absolute(search->places, reference);
	int r = read_profile(search, path, found);

	return r < 0 ? FAIL(error, ENOENT, "cannot read the profile %s: %s", path, strerror(-r)) : 0;
}

static int find_built_in(const char *name, struct profile_text *found, struct error *error)
{
	AUTO(buffer_free) struct buffer names = BUFFER_UP_TO(512);

	for (const struct built_in_profile *profile = built_in_profiles; profile->name; profile++) {
		if (text_equals(profile->name, name)) {
			found->identity = must_strdup(name);
			found->built_in = true;
			buffer_append_text(&found->text, profile->text);
			return 0;
		}
	}
	for (const struct built_in_profile *profile = built_in_profiles; profile->name; profile++)
		buffer_printf(&names, "%s%s", names.length ? ", " : "", profile->name);
	return FAIL(error, ENOENT, "no profile is named '%s' (for a file, write ./%s); built in are: %s",
	            name, name, buffer_text(&names));
}

int profile_find(void *context, const char *reference, const char *referrer, struct profile_text *found,
                 struct error *error)
{
	const struct profile_search *search = context;
	const char *folders[] = { search->places->profiles, SYSTEM_PROFILES };
	size_t first = 0;

	if (strchr(reference, '/'))
		return find_file(search, reference, referrer, found, error);

	/* A profile that extends its own name means the one that it shadows. */
	AUTO_FREE char *file = must_format("%s.ini", reference);
	for (size_t i = 0; referrer && text_equals(path_name(referrer), file) && i < COUNT_OF(folders); i++) {
		AUTO_FREE char *folder = resolve_to_text(folders[i]);

		if (path_is_beneath(referrer, folder))
			first = i + 1;
	}
	for (size_t i = first; i < COUNT_OF(folders); i++) {
		AUTO_FREE char *path = path_join(folders[i], file);
		int r = read_profile(search, path, found);

		if (r >= 0)
			return 0;
		/* Inside a jail the folders are closed, and then they hold nothing for this process. */
		if (r != -ENOENT && r != -ENOTDIR && !(r == -EACCES && access(path, F_OK) < 0))
			return FAIL(error, EACCES, "cannot read the profile %s: %s", path, strerror(-r));
	}
	return find_built_in(reference, found, error);
}
