/* agentjail-broker stands between the jail and the hosts that a credential or a request rule names.
 *
 * The gate judges and dials each connection, and hands over both sockets. So this process needs no network
 * of its own, and no file but the record.
 *
 *   session.c       moves one connection's bytes, through stream.c
 *   conversation.c  follows its requests and responses
 *   request.c       judges each request, and puts in the credential
 *   response.c      takes echoes of it out again, through scrub.c
 *   login/          a second process, which holds a login's refresh token and reads none of the jail's HTTP
 */
#pragma once

#include <sys/queue.h>

#include "broker/authority.h"
#include "broker/credentials.h"
#include "broker/login/client.h"
#include "broker/recorder.h"

struct broker {
	struct loop *loop;
	struct run_settings settings;
	struct credentials credentials;
	struct authority authority;
	/* For connections to servers. */
	SSL_CTX *upstream;
	struct recorder recorder;
	struct login_client login;
	LIST_HEAD(, session) sessions;
	size_t session_count;
	/* --max-tokens has been reached. */
	bool is_out_of_tokens;
};

/* Takes over both sockets. */
void session_start(struct broker *broker, const struct broker_connection *connection, int client, int server);
/* Lets the sessions that waited for the login's keeper go on. */
void sessions_resume(void *broker, const struct login_answer *answer);
void sessions_end(struct broker *broker);
