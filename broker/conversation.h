/* What a session does with the bytes of either side. One request is under way at a time: the next is not read
 * until the response has ended. */
#pragma once

#include "broker/broker.h"
#include "broker/request.h"
#include "broker/response.h"
#include "broker/stream.h"
#include "broker/websocket.h"

enum phase {
	PHASE_HEAD,
	/* The request is allowed, and waits for the server's handshake or the login's token. */
	PHASE_WAITING,
	PHASE_BODY,
	PHASE_RESPONSE,
	PHASE_WEBSOCKET,
	/* The body of a request to renew the login, and then the keeper's answer. */
	PHASE_RENEWAL_BODY,
	PHASE_RENEWAL,
	/* The last bytes go to the client. What it still sends is dropped: closing on unread bytes would
	 * reset the connection, and lose the answer. */
	PHASE_CLOSING,
	PHASE_CLOSED,
};

struct session {
	LIST_ENTRY(session) link;
	struct broker *broker;
	struct broker_connection origin;
	struct destination destination;
	struct stream client, server;
	struct connection *decoding;
	enum phase phase;
	/* What the client sent ahead of its turn. */
	struct buffer unread;

	struct http_reader request;
	struct ruling ruling;
	bool awaits_token;
	struct buffer renewal;
	struct response response;
	struct frame_filter frames;
	bool is_cut, has_shut_down;
};

void conversation_await_request(struct session *session);
bool conversation_takes_request_bytes(const struct session *session);
/* Leaves in `input` what must wait. */
void conversation_take_from_client(struct session *session, struct cursor *input);
/* In PHASE_WAITING: sends the request on, if what it waited for has come. */
void conversation_end_waiting(struct session *session);
void conversation_take_from_server(struct session *session, struct cursor *input);
void conversation_take_server_end(struct session *session);
void conversation_take_login(struct session *session, const struct login_answer *answer);
