/* connect: copies the address, gets the socket, and passes both on by what kind of socket it really is. */
#include <linux/netlink.h>

#include "common/cleanup.h"
#include "common/dns.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/calls/udp.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/relay/relay.h"

/* Real UDP has no host rules, since a datagram can name its own peer in a call that no filter can read. */
static int64_t connect_udp(struct call *call, int fd, const struct socket_address *address)
{
	struct endpoint peer;
	int r = endpoint_parse(address, &peer);

	if (r < 0 || !gate_holds(call->gate, WHEN_REAL_UDP))
		return r < 0 ? r : -EACCES;
	if (peer.port == DNS_PORT) {
		struct udp_socket *udp = udp_replace_real(call);
		return udp ? udp_answer_connect(udp, call, address) : -ENOBUFS;
	}

	struct json_writer fields = events_fields(call->gate);
	struct decision decision = {
		.type = "connect",
		.who = call_identity(call),
		.conn = socket_cookie(fd),
		.verdict = { .allowed = true, .rule = policy_find(call->gate->config.policy, KEY_UDP) },
	};
	decision.error = -socket_connect(fd, address, NULL);
	json_put_string(&fields, "proto", "udp");
	endpoint_put_json(&fields, &peer, "addr", "port");
	events_write(call->gate, &decision, &fields);
	return -decision.error;
}

/* A netlink socket already sends to the kernel, and may send nowhere else. */
static int connect_netlink(const struct socket_address *address)
{
	const struct sockaddr_nl *peer = (const void *)&address->storage;

	return peer->nl_pid == 0 && peer->nl_groups == 0 ? 0 : -EACCES;
}

int64_t answer_connect(struct call *call)
{
	struct socket_address address;
	int r = call_read_address(call, 1, &address);

	if (r < 0)
		return events_refuse_unread(call, "connect", r);
	if (address.any.sa_family == AF_NETLINK)
		return connect_netlink(&address);

	struct udp_socket *udp = udp_socket_of(call);
	if (udp)
		return udp_answer_connect(udp, call, &address);

	AUTO_CLOSE_SOCKET int fd = call_socket(call);
	if (fd < 0)
		return fd == -ENOKEY ? -EISCONN : events_refuse_unread(call, "connect", fd);
	if (address.any.sa_family == AF_UNSPEC)
		return socket_connect(fd, &address, NULL);
	/* The call may have to wait, and then keeps it. */
	if ((r = gate_keep_descriptor(call->gate, &fd)) < 0)
		return r;

	int family = socket_option(fd, SOL_SOCKET, SO_DOMAIN);
	if (family < 0 || family != address.any.sa_family)
		return family < 0 ? family : -EAFNOSUPPORT;
	if (family == AF_UNIX)
		return connect_unix(call, take_fd(&fd), &address);
	if (family != AF_INET && family != AF_INET6)
		return -EACCES;

	int protocol = socket_option(fd, SOL_SOCKET, SO_PROTOCOL);
	if (protocol == IPPROTO_TCP)
		return connect_tcp(call, take_fd(&fd), &address);
	return protocol == IPPROTO_UDP ? connect_udp(call, fd, &address) : -EACCES;
}

/* A caller is shown the peer that it asked for, never the gate. */
int64_t answer_getpeername(struct call *call)
{
	struct gate *gate = call->gate;
	struct socket_address peer;

	if (!gate->relays && !udp_sockets_are_open(gate))
		return CALL_CONTINUE;

	uint64_t inode = socket_inode_of(call->thread, call_int(call, 0));
	const struct udp_socket *udp = udp_socket_find(gate, inode);
	if (udp && !udp->is_connected)
		return -ENOTCONN;
	if (udp)
		peer = endpoint_for_family(&udp->peer, udp->family);
	else if (!relay_peer_of(gate, inode, &peer))
		return CALL_CONTINUE;
	return call_write_address(call, call->data.args[1], call->data.args[2], &peer);
}
