/* The real credentials, and the hosts that each is bound to. No system calls. */
#pragma once

#include "broker/scrub.h"
#include "common/placeholder.h"
#include "policy/providers.h"
#include "policy/request.h"

enum credential_kind {
	/* These two take the place of their placeholder. */
	CREDENTIAL_VARIABLE,
	CREDENTIAL_LOGIN,
	/* These two are added to the requests that they are for. */
	CREDENTIAL_GIT,
	CREDENTIAL_REGISTRY,
};

/* One for each host. */
struct credential {
	enum credential_kind kind;
	/* A variable's name, an agent's, or the URL of a repository or a registry. */
	char *name;
	/* For git and a registry, all of an Authorization header's value. NULL until it is known. */
	char *value;
	struct placeholder placeholder;
	struct host_pattern host;
	/* Of a registry: decoded, and without a final slash. For git: the PATH to run it with. */
	char *path;
};

struct credentials {
	struct credential *items;
	size_t count;
	struct scrub_list secrets;
	/* All NULL if no login is kept. */
	const struct login_format *login;
	char *login_folder;
	char *moved_file;
	/* Files with certificates. */
	struct strings authorities;
};

/* Reads the launcher's bindings: see common/broker_protocol.h. */
int credentials_parse(struct credentials *credentials, const char *bytes, size_t length, struct error *error);
/* Gives the value to each credential of this kind and name. It fails if no header could hold the value. */
int credentials_set(struct credentials *credentials, enum credential_kind kind, const char *name,
                    const char *value, struct error *error);
void credentials_free(struct credentials *credentials);

/* Each returns a new string. base64_decode() takes both alphabets, with or without padding, and returns NULL
 * unless the result is text. */
char *base64_encode(const char *text);
char *base64_decode(const char *text, size_t length);
/* "user:password" from the value of an Authorization header, or NULL if that is not Basic. */
char *basic_decode(const char *value);
char *basic_encode(const char *user, const char *password);
