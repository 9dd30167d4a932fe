/* The user's folders, and agentjail's own. All are absolute. */
#pragma once

#include "common/error.h"

struct places {
	char *cwd;
	/* Free of symlinks. */
	char *home;
	char *config_home, *data_home, *state_home, *cache_home;
	/* Holds runs/, live/ and repositories/. No jail can reach it. */
	char *state;
	char *profiles;
};

#define SYSTEM_PROFILES "/etc/agentjail/profiles"

int places_find(struct places *places, struct error *error);
void places_free(struct places *places);
/* A path from the command line, made absolute, with "~" expanded if the shell did not. */
char *places_absolute(const struct places *places, const char *path);
