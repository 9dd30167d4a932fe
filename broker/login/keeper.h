/* The keeper is a process of its own that holds a login's file and its refresh token. The broker gets only
 * the access token from it.
 *
 * The agent decides when to renew, as it does outside, and its request supplies the OAuth client's id. The
 * keeper renews only if the file's token is about to expire or has been rejected. So a token that an
 * unconfined session has renewed meanwhile is simply adopted. */
#pragma once

#include <sys/types.h>

#include "broker/trust.h"
#include "policy/providers.h"

#define LOGIN_CLIENT_FIELD_SIZE 256
#define LOGIN_TOKEN_SIZE 16384

/* Each question gets one answer. The first answer comes unasked, once the keeper is confined. */
struct login_question {
	bool is_renewal;
	/* The text_hash() of an access token that a server answered with 401, or 0. */
	uint64_t rejected;
	char client_id[LOGIN_CLIENT_FIELD_SIZE];
	char client_secret[LOGIN_CLIENT_FIELD_SIZE];
};

struct login_answer {
	bool is_renewal;
	/* Empty on success. */
	char problem[512];
	char access_token[LOGIN_TOKEN_SIZE];
	/* What the token endpoint would say, with placeholders. */
	char reply[2 * LOGIN_TOKEN_SIZE];
};

/* Forks the keeper, and returns the socket to it, or -errno. */
int keeper_start(const struct login_format *format, const char *folder, const struct trust *trust, pid_t *pid,
                 struct error *error);
