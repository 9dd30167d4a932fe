/* One connection of the jail's, and the one to its server.
 *
 * One request is under way at a time: the next is not read until the response has ended. Neither side is read
 * while the other has a backlog, so a session holds at most one read's worth of bytes. */
#include <sys/socket.h>

#include "broker/broker.h"
#include "broker/request.h"
#include "broker/response.h"
#include "broker/stream.h"
#include "broker/trust.h"
#include "broker/websocket.h"
#include "common/cleanup.h"

#define READ_BYTES ((size_t)64 << 10)
/* Then the other sessions have a turn. */
#define STEPS_MAX 16
#define RENEWAL_BODY_MAX ((size_t)16 << 10)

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

static void send_to(struct session *session, enum direction direction, const struct buffer *bytes)
{
	stream_write(direction == DIRECTION_SENT ? &session->server : &session->client, bytes->data,
	             bytes->length);
	if (bytes->length > 0)
		connection_feed(session->decoding, direction, bytes->data, bytes->length, time_now_us());
}

static void begin_closing(struct session *session)
{
	stream_close(&session->server, session->broker->loop, false);
	stream_put_end(&session->client);
	buffer_free(&session->unread);
	session->phase = PHASE_CLOSING;
}

static void cut(struct session *session)
{
	session->is_cut = true;
	session->phase = PHASE_CLOSED;
}

static void send_own_answer(struct session *session, const struct own_answer *answer, const char *type,
                            const char *body)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(STREAM_BACKLOG_MAX);
	const struct http_reader *request = &session->request;

	recorder_note_answer(&session->broker->recorder, &session->origin,
	                     request->has_head ? &request->head : NULL, answer);
	http_put_answer(&out, answer->status, type, body);
	stream_write(&session->client, out.data, out.length);
	begin_closing(session);
}

static void explain(struct session *session, const struct own_answer *answer)
{
	AUTO_FREE char *body = must_format(
	        "agentjail %s this request to %s: %s.%s%s\n",
	        answer->is_refusal ? "refused" : "could not complete", session->origin.host, answer->reason,
	        answer->hint ? " The user can allow it with " : "", answer->hint ?: "");

	send_own_answer(session, answer, "text/plain; charset=utf-8", body);
}

static void refuse(struct session *session, const char *reason)
{
	const struct ruling *ruling = &session->ruling;
	const struct request request = { session->request.head.method, session->destination.host,
		                         session->destination.port, &ruling->path };
	AUTO_FREE char *hint = ruling->is_grantable ? hint_for_request(&request) : NULL;

	explain(session, &(struct own_answer){ HTTP_STATUS_FORBIDDEN, true, reason, hint });
}

static void fail(struct session *session, const char *what, const char *problem)
{
	AUTO_FREE char *reason = must_format("%s: %s", what, problem);

	explain(session, &(struct own_answer){ .status = HTTP_STATUS_BAD_GATEWAY, .reason = reason });
}

static void await_request(struct session *session)
{
	ruling_free(&session->ruling);
	response_free(&session->response);
	http_reader_begin(&session->request, HTTP_REQUEST, false);
	session->phase = PHASE_HEAD;
}

static void take_head(struct session *session)
{
	struct broker *broker = session->broker;
	struct ruling *ruling = &session->ruling;

	*ruling = request_judge(&session->destination, &session->request.head);
	if (broker->is_out_of_tokens || ruling->refusal) {
		refuse(session, ruling->refusal ?: "the run has reached its limit of tokens");
		return;
	}
	session->phase = ruling->renews_login ? PHASE_RENEWAL_BODY : PHASE_WAITING;
	session->awaits_token = ruling->uses_login;
	if (session->awaits_token)
		login_ask_token(&broker->login);
}

static void forward_head(struct session *session)
{
	AUTO(buffer_free) struct buffer real = BUFFER_UP_TO(STREAM_BACKLOG_MAX);
	AUTO(buffer_free) struct buffer shown = BUFFER_UP_TO(STREAM_BACKLOG_MAX);
	const struct http_head *head = &session->request.head;
	const struct response_terms terms = {
		.secrets = &session->broker->credentials.secrets,
		.answers_head = text_equals(head->method, "HEAD"),
		.takes_chunks = !head->is_version_1_0,
		.asked_websocket = session->ruling.asks_websocket,
	};

	request_put_head(&session->destination, head, &session->ruling, true, &real);
	stream_write(&session->server, real.data, real.length);
	request_put_head(&session->destination, head, &session->ruling, false, &shown);
	connection_feed(session->decoding, DIRECTION_SENT, shown.data, shown.length, time_now_us());
	response_begin(&session->response, &terms);
	session->phase = PHASE_BODY;
}

static void end_waiting(struct session *session)
{
	const struct stream *server = &session->server;

	if (server->has_ended && !server->is_ready)
		fail(session, "no verified TLS connection to the server", server->problem);
	else if (server->has_ended)
		begin_closing(session);
	else if (server->is_ready && !session->awaits_token)
		forward_head(session);
}

static void take_renewal_piece(struct session *session, enum http_piece piece)
{
	const struct http_reader *request = &session->request;

	if (piece == PIECE_BODY && !buffer_append(&session->renewal, request->body, request->body_length)) {
		refuse(session, "the request to renew the login is too long");
	} else if (piece == PIECE_END) {
		session->phase = PHASE_RENEWAL;
		if (!login_ask_renewal(&session->broker->login, buffer_text(&session->renewal)))
			refuse(session, "this host only renews the login that the broker holds");
	}
}

static void refuse_malformed(struct session *session)
{
	AUTO_FREE char *reason = must_format("the request is malformed: %s", session->request.problem);

	if (session->phase == PHASE_BODY && session->response.has_begun)
		cut(session);
	else
		refuse(session, reason);
}

static bool takes_request_bytes(const struct session *session)
{
	return session->phase == PHASE_HEAD || session->phase == PHASE_BODY ||
	       session->phase == PHASE_RENEWAL_BODY;
}

/* Leaves in `input` what must wait. */
static void take_from_client(struct session *session, struct cursor *input)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(STREAM_BACKLOG_MAX);
	struct http_reader *request = &session->request;

	while (input->left > 0 && takes_request_bytes(session)) {
		enum http_piece piece = http_read(request, input);

		if (piece == PIECE_MALFORMED) {
			refuse_malformed(session);
			return;
		}
		if (piece == PIECE_HEAD) {
			take_head(session);
			if (session->phase == PHASE_WAITING)
				end_waiting(session);
		} else if (session->phase == PHASE_RENEWAL_BODY) {
			take_renewal_piece(session, piece);
		} else if (piece == PIECE_BODY) {
			http_put_body(&out, request->head.framing, request->body, request->body_length);
		} else if (piece == PIECE_END) {
			http_end_body(&out, request->head.framing);
			session->phase = PHASE_RESPONSE;
		}
	}
	if (session->phase == PHASE_WEBSOCKET) {
		size_t length = input->left;

		buffer_append(&out, cursor_bytes(input, length), length);
	}
	send_to(session, DIRECTION_SENT, &out);
}

static void follow_response(struct session *session, enum response_progress progress, bool has_surplus)
{
	const struct response *response = &session->response;
	bool is_request_whole = session->phase == PHASE_RESPONSE;

	if (progress == RESPONSE_ENDED && session->ruling.uses_login &&
	    response->reader.head.status == HTTP_STATUS_UNAUTHORIZED)
		login_note_rejection(&session->broker->login);
	if (progress == RESPONSE_UPGRADED)
		session->phase = PHASE_WEBSOCKET;
	else if (progress == RESPONSE_FAILED && (response->has_begun || session->server.has_ended))
		cut(session);
	else if (progress == RESPONSE_FAILED)
		fail(session, "the server's answer is not passed on", response->problem);
	else if (progress == RESPONSE_ENDED && is_request_whole && !has_surplus && response->keeps_alive &&
	         session->request.head.keeps_alive)
		await_request(session);
	else if (progress == RESPONSE_ENDED)
		begin_closing(session);
}

static bool awaits_response(const struct session *session)
{
	return session->phase == PHASE_BODY || session->phase == PHASE_RESPONSE;
}

static void take_from_server(struct session *session, struct cursor *input)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(STREAM_BACKLOG_MAX);

	if (awaits_response(session)) {
		enum response_progress progress = response_feed(&session->response, input, &out);

		send_to(session, DIRECTION_RECEIVED, &out);
		buffer_truncate(&out, 0);
		follow_response(session, progress, input->left > 0);
	} else if (session->phase != PHASE_WEBSOCKET) {
		/* Nobody asked, so it could be taken for the answer to the next request. */
		begin_closing(session);
	}
	if (session->phase != PHASE_WEBSOCKET)
		return;

	bool is_sound = frame_filter_feed(&session->frames, input, &out);
	send_to(session, DIRECTION_RECEIVED, &out);
	if (!is_sound)
		cut(session);
}

static void take_server_end(struct session *session)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(STREAM_BACKLOG_MAX);

	if (session->server.problem) {
		cut(session);
	} else if (awaits_response(session)) {
		enum response_progress progress = response_close(&session->response, &out);

		send_to(session, DIRECTION_RECEIVED, &out);
		/* A client can tell from the framing that an answer is missing or short, and may try again.
		 */
		if (progress == RESPONSE_FAILED && session->response.framing == FRAMING_UNTIL_CLOSE)
			cut(session);
		else
			begin_closing(session);
	} else {
		begin_closing(session);
	}
}

/* Each of the two pumps returns whether it got anywhere. */
static bool pump_server(struct session *session, char *scratch)
{
	struct stream *server = &session->server;

	/* A renewal does not use the server. A failed handshake is told in answer to the first request. */
	if (session->phase >= PHASE_RENEWAL_BODY || !server->is_ready || !stream_flush(&session->client))
		return false;

	struct cursor input = CURSOR_OVER(scratch, stream_read(server, scratch, READ_BYTES));
	if (input.left > 0)
		take_from_server(session, &input);
	else if (server->has_ended)
		take_server_end(session);
	else
		return false;
	return true;
}

static bool pump_client(struct session *session, char *scratch)
{
	struct buffer *unread = &session->unread;
	bool is_wanted = takes_request_bytes(session) || session->phase == PHASE_WEBSOCKET;

	if (session->phase == PHASE_CLOSED || (session->server.is_ready && !stream_flush(&session->server)))
		return false;
	if (unread->length > 0 && is_wanted) {
		AUTO(buffer_free) struct buffer held = *unread;
		struct cursor input = CURSOR_OVER(held.data, held.length);

		*unread = BUFFER_UP_TO(held.limit);
		take_from_client(session, &input);
		if (input.left > 0)
			buffer_append(unread, input.next, input.left);
		return true;
	}
	/* Reading on while the client waits is how its leaving is noticed. */
	if (unread->length >= READ_BYTES && session->phase != PHASE_CLOSING)
		return false;

	struct cursor input = CURSOR_OVER(scratch, stream_read(&session->client, scratch, READ_BYTES));
	bool has_read = input.left > 0;
	if (has_read && is_wanted)
		take_from_client(session, &input);
	if (input.left > 0 && session->phase < PHASE_CLOSING)
		buffer_append(unread, input.next, input.left);
	return has_read;
}

static void finish_if_over(struct session *session)
{
	struct stream *client = &session->client;
	bool has_left = client->has_ended && (session->phase != PHASE_WAITING || client->problem);

	if (session->phase == PHASE_CLOSING && !session->has_shut_down && stream_flush(client)) {
		shutdown(client->watch.fd, SHUT_WR);
		session->has_shut_down = true;
	}
	if (client->cannot_send || (has_left && (session->phase != PHASE_CLOSING || session->has_shut_down)))
		session->phase = PHASE_CLOSED;
}

static void destroy(struct session *session)
{
	struct broker *broker = session->broker;

	if (!session->client.is_ready && session->client.problem)
		recorder_note_failed_handshake(&broker->recorder, &session->origin, session->client.problem);
	connection_close(session->decoding, time_now_us());
	stream_close(&session->client, broker->loop, session->is_cut);
	stream_close(&session->server, broker->loop, session->is_cut);
	http_reader_free(&session->request);
	ruling_free(&session->ruling);
	response_free(&session->response);
	buffer_free(&session->frames.scrubber.held);
	buffer_free(&session->unread);
	buffer_free(&session->renewal);
	LIST_REMOVE(session, link);
	free(session);
}

static void advance(struct session *session)
{
	static char scratch[READ_BYTES];
	bool has_moved = true;

	stream_shake_hands(&session->server);
	stream_shake_hands(&session->client);
	(void)stream_flush(&session->server);
	(void)stream_flush(&session->client);
	for (int i = 0; i < STEPS_MAX && has_moved; i++) {
		if (session->phase == PHASE_WAITING)
			end_waiting(session);
		has_moved = pump_server(session, scratch);
		has_moved |= pump_client(session, scratch);
	}
	if (!has_moved)
		finish_if_over(session);
	if (session->phase == PHASE_CLOSED) {
		destroy(session);
	} else if (has_moved) {
		stream_wake(&session->client, session->broker->loop);
		stream_wake(&session->server, session->broker->loop);
	}
}

static void on_socket(struct watch *watch, uint32_t epoll_events)
{
	struct session *session = watch->context;

	stream_note_events(watch == &session->client.watch ? &session->client : &session->server,
	                   epoll_events);
	advance(session);
}

void session_start(struct broker *broker, const struct broker_connection *connection, int client, int server)
{
	struct session *session = must_calloc(1, sizeof(*session));
	const char *host = session->origin.host;
	bool is_tls = connection->is_tls;

	*session = (struct session){
		.broker = broker,
		.origin = *connection,
		.destination = { &broker->settings.policy, &broker->credentials, host, connection->port,
		                 is_tls },
		.client.watch = { client, on_socket, session },
		.server.watch = { server, on_socket, session },
		.unread = BUFFER_UP_TO(2 * READ_BYTES),
		.renewal = BUFFER_UP_TO(RENEWAL_BODY_MAX),
		.frames.scrubber.list = &broker->credentials.secrets,
	};
	session->decoding = recorder_follow(&broker->recorder, connection,
	                                    destination_serves_archives(&session->destination));
	LIST_INSERT_HEAD(&broker->sessions, session, link);
	await_request(session);

	SSL_CTX *context = is_tls ? authority_context(&broker->authority, host) : NULL;
	SSL *inner = context ? SSL_new(context) : NULL;
	SSL *outer = is_tls ? trust_new_client(broker->upstream, host) : NULL;
	if (inner)
		SSL_set_accept_state(inner);
	int client_result = stream_open(&session->client, broker->loop, inner);
	int server_result = stream_open(&session->server, broker->loop, outer);
	if (client_result < 0 || server_result < 0 || (is_tls && (!inner || !outer))) {
		cut(session);
		destroy(session);
	}
}

static void resume(struct session *session, const struct login_answer *answer)
{
	bool is_renewal = session->phase == PHASE_RENEWAL;

	session->awaits_token = false;
	/* Any other status could make the agent drop its login. */
	if (answer->problem[0])
		explain(session, &(struct own_answer){ .status = HTTP_STATUS_SERVICE_UNAVAILABLE,
		                                       .reason = answer->problem });
	else if (is_renewal)
		send_own_answer(session,
		                &(struct own_answer){ .status = HTTP_STATUS_OK,
		                                      .reason = "the login is renewed outside" },
		                "application/json", answer->reply);
	advance(session);
}

void sessions_resume(void *broker, const struct login_answer *answer)
{
	struct session *next = LIST_FIRST(&((struct broker *)broker)->sessions);

	for (struct session *session; (session = next);) {
		next = LIST_NEXT(session, link);
		if (answer->is_renewal ? session->phase == PHASE_RENEWAL
		                       : session->phase == PHASE_WAITING && session->awaits_token)
			resume(session, answer);
	}
}

void sessions_end(struct broker *broker)
{
	while (!LIST_EMPTY(&broker->sessions))
		destroy(LIST_FIRST(&broker->sessions));
}
