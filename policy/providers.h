/* What the broker must know about each model provider. To add one, add its rows in providers.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* The lists in these structs end at their first NULL. */
#define PROVIDER_LIST_SIZE 8

struct provider_key {
	const char *variable;
	const char *hosts[PROVIDER_LIST_SIZE];
	/* Variables that name a gateway, which then gets the key too. */
	const char *base_urls[PROVIDER_LIST_SIZE];
};

/* An OAuth login that an agent keeps in a JSON file. */
struct login_format {
	const char *agent;

	/* The variable that moves the agent's folder. The folder is `subfolder` of its value; without the
	 * variable, it is `usual_folder` of the home. */
	const char *folder_variable, *subfolder, *usual_folder;
	const char *file;
	/* Other entries of that folder that hold tokens, or another session's environment. */
	const char *other_stores[PROVIDER_LIST_SIZE];
	/* Folders that the agent makes at first use, and that must not stay behind in the jail's stand-in. */
	const char *lasting_folders[PROVIDER_LIST_SIZE];
	/* The variable that moves its databases, which cannot be shared through a copy or a symlink. */
	const char *database_variable;
	/* A file that lies in the home, but is sought in the folder once the variable is set. */
	const char *moved_file;
	/* A folder with another kind of login, which is only closed. Without the variable it lies in
	 * XDG_CONFIG_HOME. */
	const char *second_variable, *second_folder;

	/* The object that holds the tokens, or NULL for the outermost; then its members. */
	const char *object;
	const char *access, *refresh, *identity;
	/* In milliseconds since 1970. NULL if only the access token's `exp` claim tells. */
	const char *expiry;
	/* Members of the outermost object: the time of the last renewal, and an API key in place of tokens.
	 */
	const char *renewed_at, *api_key;
	/* Members of either object that are no secret, and that the jail's copy keeps. */
	const char *plain[PROVIDER_LIST_SIZE];

	/* The hosts that get the access token. */
	const char *hosts[PROVIDER_LIST_SIZE];
	const char *token_host, *token_path;
	bool renews_by_form;
	/* Folders by which the agent's sessions take turns to renew. Each name is appended to the path of the
	 * agent's folder. */
	const char *locks[PROVIDER_LIST_SIZE];
};

/* Ends with a row whose variable is NULL. */
extern const struct provider_key provider_keys[];
/* NULL if the agent has no login that the broker can keep. */
const struct login_format *login_format_of(const char *agent);

/* The folder, in the agent's own, to which `database_variable` points. */
#define LOGIN_DATABASE_FOLDER "agentjail-databases"

/* What the jail's stand-in for the agent's folder has for an entry of the real one. */
enum stand_in {
	STAND_IN_NOTHING,
	/* Programs replace such a file by renaming another over it, which a symlink would not survive. */
	STAND_IN_COPY,
	/* A symlink to it, and a grant. */
	STAND_IN_SHARED,
	/* A symlink to what it points to. The agent could have made it, so that wins no grant. */
	STAND_IN_LINK,
};
enum stand_in login_stand_in_for(const struct login_format *format, const char *name, mode_t mode);

/* Whether a provider answers this decoded path with a new credential. */
bool provider_path_mints_keys(const char *path);

/* A variable by which some tool is told what to trust. */
struct trust_variable {
	const char *name;
	/* Its file adds to the usual authorities. The others' files replace them. */
	bool adds;
};

/* Ends with a row whose name is NULL. */
extern const struct trust_variable trust_variables[];
