/* The user's folders, and agentjail's own. All are absolute. */
#pragma once

#include "common/error.h"

struct places {
	char *cwd;
	/* Free of symlinks. */
	char *home;
	char *config_home, *data_home, *state_home, *cache_home;
	/* common/store.h has its layout. */
	char *state;
	char *profiles;
};

#define SYSTEM_PROFILES "/etc/agentjail/profiles"

int places_find(struct places *places, struct error *error);
void places_free(struct places *places);
/* A path from the command line, made absolute, with "~" expanded if the shell did not. */
char *places_absolute(const struct places *places, const char *path);
/* Another of agentjail's programs: beside this one, or in `build_folder` of the same build. Never from PATH.
 * A new string, or NULL. */
char *places_find_program(const char *name, const char *build_folder);
