#include "common/places.h"

#include <pwd.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"

/* The XDG specification says to ignore a relative value. */
static char *xdg_folder(const char *variable, const char *home, const char *fallback)
{
	const char *value = getenv(variable);

	return path_join(home, value && value[0] == '/' ? value : fallback);
}

int places_find(struct places *places, struct error *error)
{
	const char *home = getenv("HOME");

	*places = (struct places){ .cwd = getcwd(NULL, 0) };
	if (!places->cwd)
		return FAIL_ERRNO(error, "cannot find the current folder");
	if (!home || !*home) {
		const struct passwd *user = getpwuid(geteuid());
		home = user ? user->pw_dir : "";
	}
	if (home[0] != '/')
		return FAIL(error, ENOENT, "set HOME to an absolute path");
	places->home = resolve_to_text(home);
	places->config_home = xdg_folder("XDG_CONFIG_HOME", places->home, ".config");
	places->data_home = xdg_folder("XDG_DATA_HOME", places->home, ".local/share");
	places->state_home = xdg_folder("XDG_STATE_HOME", places->home, ".local/state");
	places->cache_home = xdg_folder("XDG_CACHE_HOME", places->home, ".cache");
	places->state = path_join(places->state_home, "agentjail");
	places->profiles = path_join(places->config_home, "agentjail/profiles");
	return 0;
}

void places_free(struct places *places)
{
	char *all[] = { places->cwd,        places->home,       places->config_home, places->data_home,
		        places->state_home, places->cache_home, places->state,       places->profiles };

	for (size_t i = 0; i < COUNT_OF(all); i++)
		free(all[i]);
}

char *places_absolute(const struct places *places, const char *path)
{
	if (text_equals(path, "~") || text_after(path, "~/"))
		return must_format("%s%s", places->home, path + 1);
	return path_join(places->cwd, path);
}

char *places_find_program(const char *name, const char *build_folder)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL), *folder = path_parent(self ? self : "/");
	AUTO_FREE char *beside = path_join(folder, name);
	AUTO_FREE char *built = must_format("%s/../%s/%s", folder, build_folder, name);

	return realpath(beside, NULL) ?: realpath(built, NULL);
}
