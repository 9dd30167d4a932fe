/* Reaching the server of a relayed connection, at any of its name's addresses. */
#include <netinet/tcp.h>

#include "common/cleanup.h"
#include "launcher/gate/net/names.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/relay/relay_state.h"

/* How long one address gets while the name has others. */
#define DIAL_WAIT_US 2000000
#define KEEPALIVE_SECONDS 60

/* The client's own options reach only as far as the relay. */
void relay_set_options(int fd)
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
	relay_set_options(relay->server.fd);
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

int relay_dial_others(struct relay *relay, int error)
{
	while (error < 0 && choose_other_address(relay))
		error = dial(relay, &dialled_connection(relay)->peer);
	return error;
}

int relay_dial(struct relay *relay)
{
	return relay_dial_others(relay, dial(relay, &dialled_connection(relay)->peer));
}

int relay_dial_next(struct relay *relay)
{
	return choose_other_address(relay) ? relay_dial(relay) : 0;
}
