/* One relayed connection: judging each name in its stream, and moving the bytes that may pass. */
#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/parser/parser.h"
#include "launcher/gate/relay/handover.h"
#include "launcher/gate/relay/relay_state.h"

static void record(struct relay *relay, const struct connection *subject, int error)
{
	bool is_behind_proxy =
	        relay->connection.disposition == DISPOSITION_PROXY && subject != &relay->connection;

	connection_record(relay->gate, subject, is_behind_proxy ? &relay->connection : NULL, error);
	relay->is_recorded = true;
}

static void record_once(struct relay *relay, int error)
{
	if (!relay->is_recorded)
		record(relay, relay->has_claim ? &relay->claimed : &relay->connection, error);
}

void relay_close_side(struct relay *relay, struct watch *side, bool reset)
{
	if (reset && side->fd >= 0)
		setsockopt(side->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		           sizeof(struct linger));
	gate_drop_watch(relay->gate, side);
}

/* After an error both peers get a reset, so that neither takes a cut stream for a whole one. */
void relay_destroy(struct relay *relay, int error)
{
	struct relays *relays = relay->gate->relays;

	record_once(relay, -error);
	table_remove(&relays->by_inode, &relay->by_inode);
	table_remove(&relays->by_origin, &relay->by_origin);
	relay_close_side(relay, &relay->client, error < 0);
	relay_close_side(relay, &relay->server, error < 0);
	flow_free(&relay->up, &relays->pipes);
	flow_free(&relay->down, &relays->pipes);
	identity_drop(&relay->connection.who);
	free(relay);
}

static bool judge_claim(struct relay *relay, const struct claim *claim, struct connection *subject)
{
	struct gate *gate = relay->gate;

	if (claim->kind == CLAIM_SERVER)
		return connection_judge_name(gate, subject, claim->host);
	if (claim->kind == CLAIM_TARGET)
		return connection_judge_target(gate, subject, claim->host, claim->port);
	if (claim->host[0] && !connection_judge_target(gate, subject, claim->host, claim->port))
		return false;
	if (!claim->host[0])
		*subject = relay->claimed;
	return connection_refuse_stream(gate, subject, "the stream does not name the host of its tunnel");
}

/* The broker needs a stream from its start, and one that leads to the host itself. */
static bool can_hand_over(const struct relay *relay)
{
	if (relay->connection.disposition == DISPOSITION_PROXY)
		return relay->inspector.stage == STAGE_AWAIT_TUNNEL;
	return !relay->has_claim;
}

/* `claim` is NULL for a stream that could not be read. */
static int decide(struct relay *relay, const struct claim *claim)
{
	struct connection subject = relay->has_claim && relay->connection.disposition != DISPOSITION_PROXY
	                                    ? relay->claimed
	                                    : relay->connection;
	const struct connection *last = &relay->claimed;
	const char *unreadable = relay->inspector.to_proxy
	                                 ? "only plain HTTP/1 may be spoken to a proxy, not TLS or SOCKS"
	                                 : "the stream is neither TLS nor well-formed HTTP/1";
	bool passes = claim ? judge_claim(relay, claim, &subject)
	                    : connection_refuse_stream(relay->gate, &subject, unreadable);
	bool is_first = !relay->has_claim;
	bool is_news = is_first || subject.verdict.allowed != last->verdict.allowed ||
	               subject.peer.port != last->peer.port || !text_equals(subject.name, last->name);

	if (passes && handover_is_due(relay->gate, &subject) && !can_hand_over(relay)) {
		connection_refuse_stream(relay->gate, &subject,
		                         "a brokered host needs a connection or a tunnel of its own");
		passes = subject.audited = false;
		is_news = true;
	}
	if (!is_first) {
		record_once(relay, 0);
		subject.time_us = 0;
	}
	if (!passes || (!is_first && is_news))
		record(relay, &subject, 0);
	if (!passes)
		return -EACCES;
	relay->claimed = subject;
	relay->has_claim = true;
	return is_first ? relay_dial(relay) : 0;
}

static int refuse_outright(struct relay *relay, const char *reason)
{
	struct connection subject = relay->has_claim ? relay->claimed : relay->connection;

	connection_refuse_stream(relay->gate, &subject, reason);
	subject.audited = false;
	record(relay, &subject, 0);
	return -EACCES;
}

static bool is_for_broker(const struct relay *relay)
{
	return relay->has_claim && !relay->inspector.to_proxy &&
	       handover_is_due(relay->gate, &relay->claimed);
}

/* A silent client may be waiting for the rest of its proxy's reply, which only the relay passes on. */
static bool has_client_spoken(struct relay *relay)
{
	uint8_t first;

	relay->up.readable = recv(relay->client.fd, &first, 1, MSG_PEEK) >= 0 || errno != EAGAIN;
	return relay->up.readable;
}

static int hand_over(struct relay *relay)
{
	uint8_t first = 0;

	(void)recv(relay->client.fd, &first, 1, MSG_PEEK);
	int r = handover_send(relay->gate, &relay->claimed, first == TLS_HANDSHAKE_RECORD, relay->client.fd,
	                      relay->server.fd);
	if (r == -EAGAIN || r == -ETOOMANYREFS) {
		relay->deadline_us = time_monotonic_us();
		gate_start_ticking(relay->gate);
		return 0;
	}
	relay->up.is_done = relay->down.is_done = true;
	relay_remember_peer(relay);
	return r < 0 ? refuse_outright(relay, "the broker has died") : 0;
}

/* Peeking leaves the bytes with the kernel, so a connection needs no buffer here. */
static int inspect_client(struct relay *relay)
{
	if (relay->inspector.stage == STAGE_OPAQUE) {
		relay->up.allowance = PASS_ALL;
		return 0;
	}

	uint8_t *window = relay->gate->relays->window;
	ssize_t length = recv(relay->client.fd, window, PARSE_INPUT_MAX, MSG_PEEK);
	enum parse_kind kind = inspector_expects(&relay->inspector, window[0]);
	struct parsed parsed = { .length = -EAGAIN };
	struct claim claim;

	if (length < 0 && errno != EAGAIN)
		return negative_errno();
	if (length > 0 && parser_ask(relay->gate, kind, window, (size_t)length, &parsed) == -ECHILD)
		return refuse_outright(relay, PARSER_FAILURE_REASON);

	int64_t allowance = inspector_advance(&relay->inspector, kind, &parsed, &claim);
	if (allowance == -EAGAIN) {
		relay->up.readable = false;
		relay->up.is_done = relay->client_has_ended;
		if (relay->up.is_done && relay->has_claim)
			shutdown(relay->server.fd, SHUT_WR);
		return relay->up.is_done && !relay->has_claim && length > 0 ? decide(relay, NULL) : 0;
	}
	int r = allowance < 0 ? decide(relay, NULL) : claim.kind == CLAIM_NONE ? 0 : decide(relay, &claim);
	if (allowance < 0)
		relay->inspector.stage = STAGE_OPAQUE;
	relay->up.allowance = allowance < 0 ? PASS_ALL : allowance;
	return r;
}

/* True once the reply's status has been read, or it is clear that none will come. */
static bool inspect_reply(struct relay *relay)
{
	char reply[INSPECTOR_REPLY_SIZE] = "";

	if (recv(relay->server.fd, reply, sizeof(reply), MSG_PEEK) != sizeof(reply) &&
	    !relay->server_has_ended)
		return false;
	inspector_read_reply(&relay->inspector, reply);
	/* It may have come ahead of its event. */
	relay->down.readable = true;
	return true;
}

static bool needs_inspection(const struct relay *relay)
{
	const struct flow *up = &relay->up;

	return up->allowance == 0 && up->buffered == 0 && up->readable && !up->is_done &&
	       !inspector_awaits_reply(&relay->inspector);
}

/* Returns 1 if there is more to do at once. */
static int step(struct relay *relay)
{
	struct pipe_pool *pipes = &relay->gate->relays->pipes;
	int r = 0;

	if (!relay->awaits_broker && needs_inspection(relay)) {
		/* In a tunnel, the target has been judged already. */
		r = is_for_broker(relay) ? 0 : inspect_client(relay);
		relay->awaits_broker = is_for_broker(relay) && has_client_spoken(relay);
	}
	if (r < 0 || !relay->is_established)
		return r;
	if (relay->awaits_broker)
		return hand_over(relay);

	int more_up = flow_move(&relay->up, pipes, relay->client.fd, relay->server.fd), more_down = 0;
	if (more_up >= 0 && (!inspector_awaits_reply(&relay->inspector) || inspect_reply(relay)))
		more_down = flow_move(&relay->down, pipes, relay->server.fd, relay->client.fd);
	if (more_up < 0 || more_down < 0)
		return more_up < 0 ? more_up : more_down;
	return more_up || more_down || needs_inspection(relay);
}

static void advance(struct relay *relay)
{
	int r = 1;

	for (int i = 0; i < STEPS_MAX && r > 0; i++)
		r = step(relay);
	if (r < 0 || (relay->up.is_done && (relay->down.is_done || !relay->has_claim)))
		relay_destroy(relay, r < 0 ? r : 0);
	else if (r > 0)
		/* Asking again for the same events has them reported again, after others had a turn. */
		(void)loop_change(relay->gate->config.loop, &relay->client, SOCKET_EVENTS);
}

static void note_events(uint32_t epoll_events, struct flow *from, struct flow *to, bool *has_ended)
{
	bool has_failed = epoll_events & (EPOLLERR | EPOLLHUP);

	*has_ended |= has_failed || epoll_events & EPOLLRDHUP;
	from->readable |= *has_ended || epoll_events & EPOLLIN;
	to->writable |= has_failed || epoll_events & EPOLLOUT;
}

void relay_on_client(struct watch *watch, uint32_t epoll_events)
{
	struct relay *relay = watch->context;

	note_events(epoll_events, &relay->up, &relay->down, &relay->client_has_ended);
	if (epoll_events & EPOLLERR && relay->up.is_done)
		relay_destroy(relay, -ECONNRESET);
	else
		advance(relay);
}

void relay_on_server(struct watch *watch, uint32_t epoll_events)
{
	struct relay *relay = watch->context;

	if (!relay->is_established && epoll_events & (EPOLLERR | EPOLLHUP)) {
		int error = socket_option(watch->fd, SOL_SOCKET, SO_ERROR);
		int r = relay_dial_others(relay, error > 0 ? -error : -ECONNRESET);

		if (r < 0)
			relay_destroy(relay, r);
		return;
	}
	relay->is_established = true;
	relay->deadline_us = 0;
	record_once(relay, 0);
	note_events(epoll_events, &relay->down, &relay->up, &relay->server_has_ended);
	advance(relay);
}

/* The last address that is left gets as long as the kernel gives it. */
void relay_on_deadline(struct relay *relay)
{
	int r = relay->client.fd < 0 ? -ETIMEDOUT : 0;

	relay->deadline_us = 0;
	if (relay->awaits_broker && relay->is_established) {
		advance(relay);
		return;
	}
	if (r == 0)
		r = relay_dial_next(relay);
	if (r < 0)
		relay_destroy(relay, r);
}
