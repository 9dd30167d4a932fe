#include "broker/conversation.h"

#include "common/cleanup.h"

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

void conversation_await_request(struct session *session)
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
		.has_credential = session->ruling.presents_credential || session->ruling.added,
	};

	request_put_head(&session->destination, head, &session->ruling, true, &real);
	stream_write(&session->server, real.data, real.length);
	request_put_head(&session->destination, head, &session->ruling, false, &shown);
	connection_feed(session->decoding, DIRECTION_SENT, shown.data, shown.length, time_now_us());
	response_begin(&session->response, &terms);
	session->phase = PHASE_BODY;
}

void conversation_end_waiting(struct session *session)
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

/* The server may have had the start of the request, but never gets its end. */
static void break_off(struct session *session, const char *reason)
{
	if (session->phase == PHASE_BODY && session->response.has_begun)
		cut(session);
	else
		refuse(session, reason);
}

bool conversation_takes_request_bytes(const struct session *session)
{
	return session->phase == PHASE_HEAD || session->phase == PHASE_BODY ||
	       session->phase == PHASE_RENEWAL_BODY;
}

void conversation_take_from_client(struct session *session, struct cursor *input)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(STREAM_BACKLOG_MAX);
	struct http_reader *request = &session->request;

	while (input->left > 0 && conversation_takes_request_bytes(session)) {
		enum http_piece piece = http_read(request, input);

		if (piece == PIECE_MALFORMED) {
			AUTO_FREE char *reason =
			        must_format("the request is malformed: %s", request->problem);

			break_off(session, reason);
			return;
		}
		if (piece == PIECE_HEAD) {
			take_head(session);
			if (session->phase == PHASE_WAITING)
				conversation_end_waiting(session);
		} else if (session->phase == PHASE_RENEWAL_BODY) {
			take_renewal_piece(session, piece);
		} else if (piece == PIECE_BODY) {
			const char *refusal =
			        request_judge_body(&session->ruling, request->body, request->body_length);

			if (refusal) {
				break_off(session, refusal);
				return;
			}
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
	else if (progress == RESPONSE_FAILED && response->has_begun)
		cut(session);
	else if (progress == RESPONSE_FAILED)
		fail(session, "the server's answer is not passed on", response->problem);
	else if (progress == RESPONSE_ENDED && is_request_whole && !has_surplus && response->keeps_alive &&
	         session->request.head.keeps_alive)
		conversation_await_request(session);
	else if (progress == RESPONSE_ENDED)
		begin_closing(session);
}

static bool awaits_response(const struct session *session)
{
	return session->phase == PHASE_BODY || session->phase == PHASE_RESPONSE;
}

void conversation_take_from_server(struct session *session, struct cursor *input)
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

void conversation_take_server_end(struct session *session)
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

void conversation_take_login(struct session *session, const struct login_answer *answer)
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
}
