/* Moves the bytes of one connection of the jail's, and of the one to its server. Neither side is read while
 * the other has a backlog, so a session holds about one read's worth. */
#include <sys/socket.h>

#include "broker/conversation.h"
#include "broker/trust.h"
#include "common/cleanup.h"

/* Large reads make a download faster, but each session may have to hold one. */
#define READ_BYTES ((size_t)256 << 10)
#define CROWDED_READ_BYTES ((size_t)16 << 10)
#define CROWD 16
/* Then the other sessions have a turn. */
#define STEPS_MAX 16
#define RENEWAL_BODY_MAX ((size_t)16 << 10)

static struct cursor read_from(const struct session *session, struct stream *stream)
{
	static char bytes[READ_BYTES];
	size_t size = session->broker->session_count < CROWD ? READ_BYTES : CROWDED_READ_BYTES;

	return CURSOR_OVER(bytes, stream_read(stream, bytes, size));
}

/* Each of the two pumps returns whether it got anywhere. */
static bool pump_server(struct session *session)
{
	struct stream *server = &session->server;

	/* A renewal does not use the server. A failed handshake is told in answer to the first request. */
	if (session->phase >= PHASE_RENEWAL_BODY || !server->is_ready || !stream_flush(&session->client))
		return false;

	struct cursor input = read_from(session, server);
	if (input.left > 0)
		conversation_take_from_server(session, &input);
	else if (server->has_ended)
		conversation_take_server_end(session);
	else
		return false;
	return true;
}

static bool pump_client(struct session *session)
{
	struct buffer *unread = &session->unread;
	bool is_wanted = conversation_takes_request_bytes(session) || session->phase == PHASE_WEBSOCKET;

	if (session->phase == PHASE_CLOSED || (session->server.is_ready && !stream_flush(&session->server)))
		return false;
	if (unread->length > 0 && is_wanted) {
		AUTO(buffer_free) struct buffer held = *unread;
		struct cursor input = CURSOR_OVER(held.data, held.length);

		*unread = BUFFER_UP_TO(held.limit);
		conversation_take_from_client(session, &input);
		if (input.left > 0)
			buffer_append(unread, input.next, input.left);
		return true;
	}
	/* Reading on while the client waits is how its leaving is noticed. */
	if (unread->length >= READ_BYTES && session->phase != PHASE_CLOSING)
		return false;

	struct cursor input = read_from(session, &session->client);
	bool has_read = input.left > 0;
	if (has_read && is_wanted)
		conversation_take_from_client(session, &input);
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
	broker->session_count--;
	free(session);
}

static void advance(struct session *session)
{
	bool has_moved = true;

	stream_shake_hands(&session->server);
	stream_shake_hands(&session->client);
	(void)stream_flush(&session->server);
	(void)stream_flush(&session->client);
	for (int i = 0; i < STEPS_MAX && has_moved; i++) {
		if (session->phase == PHASE_WAITING)
			conversation_end_waiting(session);
		has_moved = pump_client(session);
		has_moved |= pump_server(session);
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
	broker->session_count++;
	conversation_await_request(session);

	SSL_CTX *context = is_tls ? authority_context(&broker->authority, host) : NULL;
	SSL *inner = context ? SSL_new(context) : NULL;
	SSL *outer = is_tls ? trust_new_client(broker->upstream, host) : NULL;
	if (inner)
		SSL_set_accept_state(inner);
	int client_result = stream_open(&session->client, broker->loop, inner);
	int server_result = stream_open(&session->server, broker->loop, outer);
	if (client_result < 0 || server_result < 0 || (is_tls && (!inner || !outer))) {
		session->is_cut = true;
		destroy(session);
	}
}

void sessions_resume(void *broker, const struct login_answer *answer)
{
	struct session *next = LIST_FIRST(&((struct broker *)broker)->sessions);

	for (struct session *session; (session = next);) {
		next = LIST_NEXT(session, link);
		if (answer->is_renewal ? session->phase == PHASE_RENEWAL
		                       : session->phase == PHASE_WAITING && session->awaits_token) {
			conversation_take_login(session, answer);
			advance(session);
		}
	}
}

void sessions_end(struct broker *broker)
{
	while (!LIST_EMPTY(&broker->sessions))
		destroy(LIST_FIRST(&broker->sessions));
}
