/* The credentials for registries that a tool's settings held, as the tool would have sent them. Pure. */
#pragma once

#include <stdint.h>

#include "common/memory.h"
#include "policy/tools/tools.h"

struct setting_list;

struct registry_credential {
	/* A name in lower case, or an address. */
	char *host;
	uint16_t port;
	bool is_tls;
	/* Starts and ends with "/". */
	char *path_prefix;
	/* Of the Authorization header. */
	char *value;
	/* The tool's name. */
	const char *origin;
	/* Cargo asks a registry nothing unless it has some token. This variable gives it one. Else NULL. */
	char *token_variable;
};

struct registry_credentials {
	struct registry_credential *items;
	size_t count;
};

/* `settings` are all of the tool's, from files and variables that no jail can write. `netrc` is the text of
 * the user's .netrc, which counts only for the registries that the settings name. */
void logins_find(enum tool_id tool, const struct setting_list *settings, const char *netrc,
                 struct registry_credentials *found);
void registry_credentials_free(struct registry_credentials *credentials);

/* Adds the http and https URLs in a registry's value, and the folders if `folders` is given. */
void registry_split(const char *value, struct strings *urls, struct strings *folders);
