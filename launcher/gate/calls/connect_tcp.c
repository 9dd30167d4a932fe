/* Connecting the caller's own TCP socket: to its peer, or to the relay. */
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/core/parked.h"
#include "launcher/gate/net/connection.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/relay/relay.h"

struct attempt {
	struct parked parked;
	int fd;
	int family;
	struct connection connection;
	/* Waiting for the observer, and not yet for the peer. */
	bool is_held;
	int64_t deadline_us;
};

static bool is_pending(int result)
{
	return result == -EINPROGRESS || result == -EALREADY;
}

/* For a blocking socket. */
static int await_handshake(struct attempt *attempt)
{
	if (socket_tcp_state(attempt->fd) == TCP_SYN_SENT) {
		if (attempt->deadline_us == 0)
			attempt->deadline_us = socket_deadline_us(attempt->fd, SO_SNDTIMEO);
		return time_monotonic_us() < attempt->deadline_us ? CALL_TAKEN : -EINPROGRESS;
	}

	int r = socket_finish_connect(attempt->fd);
	return r == -EISCONN ? 0 : r;
}

static int settle(struct attempt *attempt, int result)
{
	if (!is_pending(result) || !socket_is_blocking(attempt->fd))
		return result;
	attempt->deadline_us = 0;
	return await_handshake(attempt);
}

static int dial(struct gate *gate, struct attempt *attempt)
{
	struct connection *connection = &attempt->connection;
	bool is_relayed = connection->disposition >= DISPOSITION_RELAYED;
	int r = connection->route_error;

	if (connection->disposition < DISPOSITION_DIRECT) {
		bool is_refused = connection->disposition == DISPOSITION_REFUSED;

		connection_record(gate, connection, NULL, is_refused ? 0 : ECONNREFUSED);
		return is_refused ? -EACCES : -ECONNREFUSED;
	}
	if (!is_relayed) {
		struct socket_address address = endpoint_for_family(&connection->peer, attempt->family);

		r = socket_connect(attempt->fd, &address, &connection->local);
	} else if (r == 0) {
		r = relay_start(gate, connection, attempt->fd, attempt->family);
	}
	/* A relay writes the event itself, once it has read the name. */
	bool has_started = r == 0 || is_pending(r);
	r = settle(attempt, r);
	if (!is_relayed || !has_started)
		connection_record(gate, connection, NULL, is_pending(r) || r == CALL_TAKEN ? 0 : -r);
	if (has_started)
		retained_release_when_connected(gate, attempt->fd);
	return r;
}

static int64_t retry(struct parked *parked)
{
	struct attempt *attempt = OWNER_OF(parked, struct attempt, parked);

	if (!attempt->is_held)
		return await_handshake(attempt);
	if (time_monotonic_us() < attempt->deadline_us)
		return CALL_TAKEN;

	/* A listener may have changed hands during the wait. */
	attempt->is_held = false;
	connection_judge(parked->call.gate, &attempt->connection);
	int r = dial(parked->call.gate, attempt);
	if (r == CALL_TAKEN)
		parked_watch(parked, attempt->fd, EPOLLOUT);
	return r;
}

static void release(struct parked *parked)
{
	struct attempt *attempt = OWNER_OF(parked, struct attempt, parked);

	socket_close(&attempt->fd);
	free(attempt);
}

static bool observer_holds(const struct call *call, const struct connection *connection)
{
	struct gate *gate = call->gate;
	struct peer peer = connection_peer(connection);
	AUTO(strings_free) struct strings candidates = { 0 };
	struct held_connect held = {
		.ticket = call->id,
		.pid = connection->who->pid,
		.pid_start = connection->who->start,
		.cookie = connection->cookie,
		.peer = &peer,
		.candidates = &candidates,
		.stays_in_jail = connection->disposition == DISPOSITION_DIRECT &&
		                 connection->verdict.allowed && !connection->verdict.rule,
		.relayed = connection->disposition >= DISPOSITION_RELAYED,
	};

	if (!gate->hold || connection->disposition < DISPOSITION_DIRECT)
		return false;
	connection_candidates(gate, connection, &candidates);
	return gate->hold(gate->hold_context, &held);
}

void gate_set_hold(struct gate *gate, hold_hook hook, void *context)
{
	gate->hold = hook;
	gate->hold_context = context;
}

void gate_release(struct gate *gate, uint64_t ticket)
{
	for (struct parked *parked = TAILQ_FIRST(&gate->parked); parked; parked = TAILQ_NEXT(parked, link)) {
		struct attempt *attempt = OWNER_OF(parked, struct attempt, parked);

		if (parked->call.id == ticket && parked->retry == retry && attempt->is_held) {
			attempt->deadline_us = 0;
			parked_retry(parked);
			return;
		}
	}
}

static int begin(struct call *call, struct attempt *attempt, const struct socket_address *address)
{
	struct connection *connection = &attempt->connection;
	int state = socket_tcp_state(attempt->fd);
	int r = endpoint_parse(address, &connection->peer);

	/* A program that asks again wants to know how the first went. Its address is not used. */
	if (state != TCP_CLOSE)
		return settle(attempt,
		              state == TCP_SYN_SENT ? -EALREADY : socket_finish_connect(attempt->fd));
	if (r < 0)
		return r;
	connection->who = call_identity(call);
	connection->time_us = time_now_us();
	connection->cookie = socket_cookie(attempt->fd);
	connection_judge(call->gate, connection);
	if (!observer_holds(call, connection))
		return dial(call->gate, attempt);
	attempt->is_held = true;
	attempt->deadline_us = time_monotonic_us() + HOLD_WAIT_US;
	return CALL_TAKEN;
}

int64_t connect_tcp(struct call *call, int fd, const struct socket_address *address)
{
	struct attempt *attempt = must_calloc(1, sizeof(*attempt));

	attempt->parked = (struct parked){ .retry = retry, .release = release };
	attempt->fd = fd;
	attempt->family = address->any.sa_family;

	int r = begin(call, attempt, address);
	if (r != CALL_TAKEN) {
		release(&attempt->parked);
		return r;
	}
	call_park(call, &attempt->parked);
	if (!attempt->is_held)
		parked_watch(&attempt->parked, fd, EPOLLOUT);
	return CALL_TAKEN;
}
