/* Making, binding and connecting the jail's UDP sockets, and their options. */
#include "launcher/gate/calls/udp.h"

#include "common/cleanup.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"

#define SOCKET_TYPE_MASK 0xf

int64_t answer_socket(struct call *call)
{
	int family = call_int(call, 0), type = call_int(call, 1), protocol = call_int(call, 2);
	struct udp_socket *udp = NULL;

	if (family == AF_NETLINK)
		return CALL_CONTINUE;
	if ((family != AF_INET && family != AF_INET6) || (type & SOCKET_TYPE_MASK) != SOCK_DGRAM ||
	    gate_holds(call->gate, WHEN_REAL_UDP))
		return gate_holds(call->gate, WHEN_NO_GETFD) ? retained_make_socket(call) : CALL_CONTINUE;
	if (protocol != 0 && protocol != IPPROTO_UDP)
		return -EPROTONOSUPPORT;

	int r = udp_socket_open(call, family, type, -1, udp_on_input, &udp);
	return r < 0 ? r : CALL_TAKEN;
}

/* One of a datagram pair could send to any socket file, where Landlock does not guard those. A SEQPACKET
 * pair keeps the bounds of messages too, and reaches only itself. */
int64_t answer_datagram_pair(struct call *call)
{
	int flags = call_int(call, 1) & ~SOCKET_TYPE_MASK, ends[2], numbers[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, call_int(call, 2), ends) < 0)
		return negative_errno();
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		numbers[i] = call_add_fd(call, ends[i], flags & SOCK_CLOEXEC);
		socket_close(&ends[i]);
	}
	if (numbers[0] < 0 || numbers[1] < 0)
		return -EMFILE;
	return call_write(call, call->data.args[3], numbers, sizeof(numbers));
}

struct udp_socket *udp_replace_real(struct call *call)
{
	AUTO_CLOSE_SOCKET int fd = call_socket(call);
	int number = call_int(call, 0);
	int64_t flags = proc_read_number(proc_path_of(call->thread, "fdinfo", number).text, "flags", 8);
	struct udp_socket *udp = NULL;

	if (flags >= 0 && socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_UDP)
		(void)udp_socket_open(call, socket_option(fd, SOL_SOCKET, SO_DOMAIN), (int)flags, number,
		                      udp_on_input, &udp);
	return udp;
}

int udp_read_peer(struct udp_socket *udp, struct call *call, const struct socket_address *address,
                  struct endpoint *peer)
{
	int r = udp->family == AF_INET && address->any.sa_family != AF_INET ? -EAFNOSUPPORT
	                                                                    : endpoint_parse(address, peer);

	if (r == 0 && endpoint_family(peer) == AF_INET && udp_option(udp, IPPROTO_IPV6, IPV6_V6ONLY))
		return -ENETUNREACH;
	identity_drop(&udp->who);
	udp->who = identity_keep(call_identity(call));
	return r;
}

int udp_answer_connect(struct udp_socket *udp, struct call *call, const struct socket_address *address)
{
	struct endpoint peer;

	if (address->any.sa_family == AF_UNSPEC)
		return udp_connect(udp, NULL);

	int r = udp_read_peer(udp, call, address, &peer);
	return r < 0 ? r : udp_connect(udp, &peer);
}

static bool is_multicast(const struct endpoint *endpoint)
{
	size_t length = 0;
	uint8_t first = address_native_bytes(&endpoint->address, &length)[0];

	return endpoint_family(endpoint) == AF_INET ? first >= 224 : first == 0xff;
}

int udp_answer_bind(struct udp_socket *udp, struct call *call)
{
	struct socket_address address;
	struct endpoint local;
	int r = call_read_address(call, 1, &address);

	if (r == 0)
		r = address.any.sa_family == udp->family ? endpoint_parse(&address, &local) : -EAFNOSUPPORT;
	if (r < 0)
		return r;
	if (!address_is_wildcard(&local.address) && !is_multicast(&local) &&
	    !netlink_route(call->gate, &local).is_local)
		return -EADDRNOTAVAIL;

	AUTO_CLOSE_SOCKET int fd = call_socket(call);
	udp->shares_port =
	        socket_option(fd, SOL_SOCKET, SO_REUSEADDR) > 0 || udp_option(udp, SOL_SOCKET, SO_REUSEPORT);
	return udp_bind(udp, &local);
}

int64_t answer_getsockname(struct call *call)
{
	const struct udp_socket *udp = udp_socket_of(call);

	if (!udp)
		return CALL_CONTINUE;

	struct socket_address address = endpoint_for_family(&udp->local, udp->family);
	return call_write_address(call, call->data.args[1], call->data.args[2], &address);
}

int64_t answer_setsockopt(struct call *call)
{
	struct udp_socket *udp = udp_socket_of(call);
	int level = call_int(call, 1), value = 0;

	if (!udp)
		return CALL_CONTINUE;
	if (level == IPPROTO_IPV6 && udp->family == AF_INET)
		return -ENOPROTOOPT;

	/* Some options are one byte long, and the tables of calls are for little-endian machines. */
	size_t length = (socklen_t)call_int(call, 4);
	int r = call_read(call, call->data.args[3], &value, length < sizeof(value) ? length : sizeof(value));
	if (r == 0)
		udp_set_option(udp, level, call_int(call, 2), value);
	return r;
}

int64_t answer_getsockopt(struct call *call)
{
	const struct udp_socket *udp = udp_socket_of(call);
	int level = call_int(call, 1), name = call_int(call, 2);
	socklen_t length = 0;

	if (!udp)
		return CALL_CONTINUE;

	int value = level != SOL_SOCKET   ? udp_option(udp, level, name)
	            : name == SO_TYPE     ? SOCK_DGRAM
	            : name == SO_DOMAIN   ? udp->family
	            : name == SO_PROTOCOL ? IPPROTO_UDP
	                                  : udp_option(udp, level, name);
	int r = call_read(call, call->data.args[4], &length, sizeof(length));
	length = length < sizeof(value) ? length : sizeof(value);
	if (r == 0)
		r = call_write(call, call->data.args[3], &value, length);
	return r < 0 ? r : call_write(call, call->data.args[4], &length, sizeof(length));
}
