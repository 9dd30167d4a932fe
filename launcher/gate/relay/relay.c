#include "launcher/gate/relay/relay.h"

#include <netinet/tcp.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/gate/dns/dns_stream.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/relay/relay_state.h"

#define RELAYS_MAX 16384
#define ARRIVAL_WAIT_US 10000000

static uint64_t origin_key(const struct endpoint *origin)
{
	return hash_bytes(origin->port, &origin->address, sizeof(origin->address));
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
		relay_destroy(relay, r);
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
	relay_set_options(fd);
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
	relay_close_side(oldest, &oldest->client, true);
	relay_close_side(oldest, &oldest->server, true);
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
	relay->client = (struct watch){ -1, relay_on_client, relay };
	relay->server = (struct watch){ -1, relay_on_server, relay };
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

void relay_remember_peer(const struct relay *relay)
{
	struct relays *relays = relay->gate->relays;

	if (!relays->handed_over)
		relays->handed_over = must_calloc(HANDED_OVER_MAX, sizeof(*relays->handed_over));
	relays->handed_over[relays->hand_over_count++ % HANDED_OVER_MAX] =
	        (struct handed_over){ relay->by_inode.key, relay->asked_for };
}

static const struct socket_address *find_peer(const struct relays *relays, uint64_t inode)
{
	struct entry *entry = table_find(&relays->by_inode, inode);

	if (entry)
		return &OWNER_OF(entry, struct relay, by_inode)->asked_for;
	for (size_t i = 0; i < relays->hand_over_count && i < HANDED_OVER_MAX; i++)
		if (relays->handed_over[i].inode == inode)
			return &relays->handed_over[i].asked_for;
	return NULL;
}

bool relay_peer_of(const struct gate *gate, uint64_t inode, struct socket_address *peer)
{
	const struct socket_address *found = gate->relays ? find_peer(gate->relays, inode) : NULL;

	if (found)
		*peer = *found;
	return found != NULL;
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
			relay_on_deadline(relay);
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

		relay_destroy(relay, relay->up.is_done ? 0 : -ECONNABORTED);
	}
	for (size_t i = 0; i < COUNT_OF(relays->listeners); i++)
		gate_drop_watch(gate, &relays->listeners[i].watch);
	table_free(&relays->by_inode);
	table_free(&relays->by_origin);
	free(relays->handed_over);
	pipe_pool_free(&relays->pipes);
	gate->shed = NULL;
	free(take_pointer(&gate->relays));
}
