/* A login's JSON, in any of the agents' formats. No system calls. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "policy/providers.h"

static inline void release_json(json_t **value)
{
	json_decref(*value);
}

struct login {
	const struct login_format *format;
	json_t *document;
};

/* Each returns NULL if there is none. The access token is the API key, if that is all there is. */
const char *login_access_token(const struct login *login);
const char *login_refresh_token(const struct login *login);
/* In seconds since 1970, or 0 if nothing tells. */
int64_t login_expiry(const struct login *login);
/* Takes in a token endpoint's reply, and leaves all else as it is. False if that has no access token. */
bool login_adopt(const struct login *login, const json_t *reply, int64_t now);

/* The jail's copy of the file, and the reply that it gets to a renewal. Both are built from nothing, so
 * that a secret which the format does not know of stays out. */
json_t *login_for_jail(const struct login *login, int64_t now);
json_t *login_reply_for_jail(const struct login *login, int64_t now);
