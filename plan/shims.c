#include "plan/shims.h"

#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/environment.h"

char *shims_folder(const struct places *places)
{
	return path_join(places->data_home, "agentjail/bin");
}

char *shims_strip_path(const struct places *places, const char *folder, const char *search_path)
{
	AUTO_FREE char *copy = must_strdup(search_path);
	AUTO(buffer_free) struct buffer kept = BUFFER_UP_TO(strlen(search_path) + 1);
	struct stat shims, other;

	if (stat(folder, &shims) < 0)
		return take_pointer(&copy);
	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));) {
		/* bash expands a tilde that was left in PATH. */
		AUTO_FREE char *path = places_absolute(places, entry);

		if (stat(path, &other) < 0 || other.st_dev != shims.st_dev || other.st_ino != shims.st_ino)
			buffer_printf(&kept, ":%s", entry);
	}
	return must_strdup(buffer_text(&kept) + (kept.length > 0));
}

void shims_leave_out(const struct places *places, struct strings *environment)
{
	const char *search_path = environment_get(environment->items, "PATH");
	AUTO_FREE char *folder = shims_folder(places);
	AUTO_FREE char *stripped = search_path ? shims_strip_path(places, folder, search_path) : NULL;

	if (stripped)
		environment_set(environment, "PATH", stripped);
}
