#include "launcher/gate/relay/relay.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/gate/dns/dns_stream.h"
#include "launcher/gate/net/names.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/parser/parser.h"
#include "launcher/gate/relay/flow.h"
#include "launcher/gate/relay/handover.h"
#include "launcher/gate/relay/inspector.h"

#define RELAYS_MAX 16384
#define SOCKET_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)
#define STEPS_MAX 16
#define ARRIVAL_WAIT_US 10000000
#define DIALS_MAX 4
/* How long one address gets while the name has others. */
#define DIAL_WAIT_US 2000000
#define KEEPALIVE_SECONDS 60

struct relay {
	/* By the inode of the jail's socket, and until that has been accepted, by its address. */
	struct entry by_inode;
	struct entry by_origin;
	struct gate *gate;
	struct connection connection;
	struct socket_address asked_for;
	struct watch client;
	struct watch server;
	struct flow up;
	struct flow down;
	struct inspector inspector;
	bool client_has_ended;
	bool server_has_ended;
	bool is_established;
	/* The client's next bytes are for the broker, which gets both sockets once the server is there. */
	bool awaits_broker;

	/* The latest claim that was accepted. Its event waits for the outcome of the dial. */
	struct connection claimed;
	bool has_claim;
	bool is_recorded;
	struct address dialled[DIALS_MAX];
	size_t dial_count;
	/* For the client to arrive, or for the dial in progress; 0 if neither is awaited. */
	int64_t deadline_us;
};

struct relay_listener {
	struct watch watch;
	struct endpoint at;
};

struct relays {
	/* IPv4 and IPv6. */
	struct relay_listener listeners[2];
	struct table by_inode;
	struct table by_origin;
	struct pipe_pool pipes;
	uint8_t window[PARSE_INPUT_MAX];
};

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

static void close_side(struct relay *relay, struct watch *side, bool reset)
{
	if (reset && side->fd >= 0)
		setsockopt(side->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		           sizeof(struct linger));
	gate_drop_watch(relay->gate, side);
}

/* After an error both peers get a reset, so that neither takes a cut stream for a whole one. */
static void destroy(struct relay *relay, int error)
{
	struct relays *relays = relay->gate->relays;

	record_once(relay, -error);
	table_remove(&relays->by_inode, &relay->by_inode);
	table_remove(&relays->by_origin, &relay->by_origin);
	close_side(relay, &relay->client, error < 0);
	close_side(relay, &relay->server, error < 0);
	flow_free(&relay->up, &relays->pipes);
	flow_free(&relay->down, &relays->pipes);
	identity_drop(&relay->connection.who);
	free(relay);
}

/* The client's own options reach only as far as the relay. */
static void set_stream_options(int fd)
{
	(void)socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	(void)socket_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
	(void)socket_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static int dial(struct relay *relay, const struct endpoint *peer)
{
	struct socket_address address = endpoint_for_family(peer, endpoint_family(peer));

	gate_drop_watch(relay->gate, &relay->server);
	relay->dialled[relay->dial_count++] = peer->address;
	relay->deadline_us = time_monotonic_us() + DIAL_WAIT_US;

	int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int r = gate_keep_descriptor(relay->gate, &fd);
	if (r < 0)
		return r;
	relay->server.fd = fd;
	set_stream_options(relay->server.fd);
	if (connect(relay->server.fd, &address.any, address.length) < 0 && errno != EINPROGRESS)
		return negative_errno();
	gate_start_ticking(relay->gate);
	return loop_add(relay->gate->config.loop, &relay->server, SOCKET_EVENTS);
}

static bool was_dialled(const struct relay *relay, const struct address *address)
{
	for (size_t i = 0; i < relay->dial_count; i++)
		if (address_equals(&relay->dialled[i], address))
			return true;
	return false;
}

/* The connection whose peer is dialled. */
static struct connection *dialled_connection(struct relay *relay)
{
	return relay->connection.disposition == DISPOSITION_PROXY ? &relay->connection : &relay->claimed;
}

/* The client believes that it is connected, so it will not try the name's other addresses itself.
 * The other family comes first, since a broken IPv6 route is the usual cause. */
static bool choose_other_address(struct relay *relay)
{
	struct connection *connection = dialled_connection(relay);
	struct address addresses[NAMES_MAX];
	size_t count = relay->dial_count < DIALS_MAX
	                       ? names_addresses_of(relay->gate, connection->name, addresses)
	                       : 0;

	for (size_t i = 0; i < 2 * count; i++) {
		struct connection other = *connection;
		const struct address *address = &addresses[i < count ? i : i - count];
		bool changes_family = address_is_ipv4(address) != address_is_ipv4(&other.peer.address);

		other.peer.address = *address;
		if (changes_family != (i < count) || was_dialled(relay, &other.peer.address))
			continue;
		other.is_own_address = netlink_route(relay->gate, &other.peer).is_local;
		if (connection_judge_name(relay->gate, &other, connection->name)) {
			*connection = other;
			return true;
		}
	}
	return false;
}

static int dial_others(struct relay *relay, int error)
{
	while (error < 0 && choose_other_address(relay))
		error = dial(relay, &dialled_connection(relay)->peer);
	return error;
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
	return is_first ? dial_others(relay, dial(relay, &dialled_connection(relay)->peer)) : 0;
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

static int hand_over(struct relay *relay)
{
	uint8_t first = 0;

	if (recv(relay->client.fd, &first, 1, MSG_PEEK) < 0 && errno == EAGAIN)
		return 0;

	int r = handover_send(relay->gate, &relay->claimed, first == TLS_HANDSHAKE_RECORD, relay->client.fd,
	                      relay->server.fd);
	if (r == -EAGAIN || r == -ETOOMANYREFS) {
		relay->deadline_us = time_monotonic_us();
		gate_start_ticking(relay->gate);
		return 0;
	}
	relay->up.is_done = relay->down.is_done = true;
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
		relay->awaits_broker = is_for_broker(relay);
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
		destroy(relay, r < 0 ? r : 0);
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

static void on_client(struct watch *watch, uint32_t epoll_events)
{
	struct relay *relay = watch->context;

	note_events(epoll_events, &relay->up, &relay->down, &relay->client_has_ended);
	if (epoll_events & EPOLLERR && relay->up.is_done)
		destroy(relay, -ECONNRESET);
	else
		advance(relay);
}

static void on_server(struct watch *watch, uint32_t epoll_events)
{
	struct relay *relay = watch->context;

	if (!relay->is_established && epoll_events & (EPOLLERR | EPOLLHUP)) {
		int error = socket_option(watch->fd, SOL_SOCKET, SO_ERROR);
		int r = dial_others(relay, error > 0 ? -error : -ECONNRESET);

		if (r < 0)
			destroy(relay, r);
		return;
	}
	relay->is_established = true;
	relay->deadline_us = 0;
	record_once(relay, 0);
	note_events(epoll_events, &relay->down, &relay->up, &relay->server_has_ended);
	advance(relay);
}

static uint64_t origin_key(const struct endpoint *origin)
{
	return text_hash(&origin->address, sizeof(origin->address)) << 16 | origin->port;
}

/* Any program on the machine can reach the listener. Only a socket that the gate connected gets further. */
static bool admit(struct gate *gate, int listener)
{
	struct socket_address address = { .length = sizeof(address.storage) };
	AUTO_CLOSE int fd = accept4(listener, &address.any, &address.length, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct endpoint origin;

	if (fd < 0 || endpoint_parse(&address, &origin) < 0)
		return false;

	struct entry *entry = table_find(&gate->relays->by_origin, origin_key(&origin));
	if (!entry)
		return true;

	struct relay *relay = OWNER_OF(entry, struct relay, by_origin);
	table_remove(&gate->relays->by_origin, entry);
	relay->deadline_us = 0;
	bool is_dns = relay->connection.disposition == DISPOSITION_DNS;
	int r = gate_keep_descriptor(gate, &fd);
	if (r == 0 && is_dns) {
		dns_stream_open(gate, relay->connection.who, take_fd(&fd));
	} else if (r == 0) {
		relay->client.fd = take_fd(&fd);
		r = loop_add(gate->config.loop, &relay->client, SOCKET_EVENTS);
	}
	if (r < 0 || is_dns)
		destroy(relay, r);
	return true;
}

/* Edge-triggered, so that running out of descriptors does not make the loop spin. */
static void on_arrival(struct watch *watch, uint32_t epoll_events)
{
	struct gate *gate = watch->context;

	(void)epoll_events;
	for (int i = 0; i < STEPS_MAX; i++)
		if (!admit(gate, watch->fd))
			return;
	(void)loop_change(gate->config.loop, watch, EPOLLIN | EPOLLET);
}

static int open_listener(struct gate *gate, struct relay_listener *listener, int family)
{
	struct endpoint any_port = endpoint_loopback(family, 0);
	struct socket_address address = endpoint_for_family(&any_port, family);
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int r = fd < 0 || bind(fd, &address.any, address.length) < 0 || listen(fd, SOMAXCONN) < 0
	                ? negative_errno()
	                : socket_local_endpoint(fd, &listener->at);

	listener->watch = (struct watch){ fd, on_arrival, gate };
	if (r == 0)
		r = loop_add(gate->config.loop, &listener->watch, EPOLLIN | EPOLLET);
	if (r < 0) {
		close_fd(&listener->watch.fd);
		return r;
	}
	set_stream_options(fd);
	/* Loopback has no congestion, and where BBR is the default its pacing costs a timer a packet. */
	(void)setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
	return 0;
}

/* A client that has closed its socket looks like one that has only finished sending, so its connection is
 * kept until the server ends it, or descriptors run short. */
static bool shed_oldest_abandoned(struct gate *gate)
{
	struct relay *oldest = NULL;

	FOR_EACH_ENTRY(entry, &gate->relays->by_inode) {
		struct relay *relay = OWNER_OF(entry, struct relay, by_inode);
		bool is_abandoned = relay->client_has_ended && relay->server.fd >= 0 &&
		                    (relay->up.is_done || !relay->is_established);

		if (is_abandoned && (!oldest || relay->connection.time_us < oldest->connection.time_us))
			oldest = relay;
	}
	if (!oldest)
		return false;
	close_side(oldest, &oldest->client, true);
	close_side(oldest, &oldest->server, true);
	/* The next tick frees it, since the caller may be going through the table. */
	oldest->deadline_us = 1;
	gate_start_ticking(gate);
	return true;
}

int relay_start(struct gate *gate, const struct connection *connection, int fd, int family)
{
	if (!gate->relays) {
		gate->relays = must_calloc(1, sizeof(*gate->relays));
		gate->shed = shed_oldest_abandoned;
		gate->relays->listeners[0].watch.fd = gate->relays->listeners[1].watch.fd = -1;
	}
	struct relays *relays = gate->relays;
	int peer_family = endpoint_family(&connection->peer);
	struct relay_listener *listener = &relays->listeners[peer_family == AF_INET6];
	int r = listener->watch.fd < 0 ? open_listener(gate, listener, peer_family) : 0;

	if (relays->by_inode.count >= RELAYS_MAX && shed_oldest_abandoned(gate))
		(void)relays_tick(gate);
	if (r < 0 || relays->by_inode.count >= RELAYS_MAX)
		return r < 0 ? r : -ENOBUFS;
	struct socket_address address = endpoint_for_family(&listener->at, family);
	r = socket_connect(fd, &address, NULL);
	if (r < 0 && r != -EINPROGRESS)
		return r;

	struct relay *relay = must_calloc(1, sizeof(*relay));
	relay->gate = gate;
	relay->connection = *connection;
	identity_keep(connection->who);
	(void)socket_local_endpoint(fd, &relay->connection.local);
	relay->asked_for = endpoint_for_family(&connection->peer, family);
	relay->client = (struct watch){ -1, on_client, relay };
	relay->server = (struct watch){ -1, on_server, relay };
	relay->down.allowance = PASS_ALL;
	relay->inspector.to_proxy = connection->disposition == DISPOSITION_PROXY;
	relay->deadline_us = time_monotonic_us() + ARRIVAL_WAIT_US;
	relay->by_inode.key = socket_inode(fd);
	relay->by_origin.key = origin_key(&relay->connection.local);
	table_add(&relays->by_inode, &relay->by_inode);
	table_add(&relays->by_origin, &relay->by_origin);
	gate_start_ticking(gate);
	/* On loopback the handshake is over by now, which saves a turn of the loop. */
	admit(gate, listener->watch.fd);
	return r;
}

bool relay_peer_of(const struct gate *gate, uint64_t inode, struct socket_address *peer)
{
	struct entry *entry = gate->relays ? table_find(&gate->relays->by_inode, inode) : NULL;

	if (entry)
		*peer = OWNER_OF(entry, struct relay, by_inode)->asked_for;
	return entry != NULL;
}

/* The last address that is left gets as long as the kernel gives it. */
static void on_deadline(struct relay *relay)
{
	int r = relay->client.fd < 0 ? -ETIMEDOUT : 0;

	relay->deadline_us = 0;
	if (relay->awaits_broker && relay->is_established) {
		advance(relay);
		return;
	}
	if (r == 0 && choose_other_address(relay))
		r = dial_others(relay, dial(relay, &dialled_connection(relay)->peer));
	if (r < 0)
		destroy(relay, r);
}

bool relays_tick(struct gate *gate)
{
	int64_t now = time_monotonic_us();
	bool is_waiting = false;

	if (!gate->relays)
		return false;
	FOR_EACH_ENTRY(entry, &gate->relays->by_inode) {
		struct relay *relay = OWNER_OF(entry, struct relay, by_inode);

		is_waiting |= relay->deadline_us > 0;
		if (relay->deadline_us > 0 && now >= relay->deadline_us)
			on_deadline(relay);
	}
	return is_waiting;
}

bool relays_are_sending(const struct gate *gate)
{
	if (!gate->relays)
		return false;
	FOR_EACH_ENTRY(entry, &gate->relays->by_inode)
		if (!OWNER_OF(entry, struct relay, by_inode)->up.is_done)
			return true;
	return false;
}

void relays_close(struct gate *gate)
{
	struct relays *relays = gate->relays;

	if (!relays)
		return;
	FOR_EACH_ENTRY(entry, &relays->by_inode) {
		struct relay *relay = OWNER_OF(entry, struct relay, by_inode);

		destroy(relay, relay->up.is_done ? 0 : -ECONNABORTED);
	}
	for (size_t i = 0; i < COUNT_OF(relays->listeners); i++)
		gate_drop_watch(gate, &relays->listeners[i].watch);
	table_free(&relays->by_inode);
	table_free(&relays->by_origin);
	pipe_pool_free(&relays->pipes);
	gate->shed = NULL;
	free(take_pointer(&gate->relays));
}
