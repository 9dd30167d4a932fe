/* bind and listen. A bound port takes no connection until it listens, so only listen is guarded. */
#include <netinet/tcp.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/calls/udp.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/net/listeners.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/net/unix_name.h"
#include "policy/hint.h"

/* The kernel binds, so that Landlock judges the making of a socket file. */
int64_t answer_bind(struct call *call)
{
	struct udp_socket *udp = udp_socket_of(call);
	struct socket_address address;

	retained_before_bind(call);
	if (udp)
		return udp_answer_bind(udp, call);
	if (call_read_address(call, 1, &address) == 0 && address.any.sa_family == AF_UNIX) {
		/* A datagram socket receives without ever calling listen. */
		AUTO_CLOSE_SOCKET int fd = call_socket(call);

		if (socket_option(fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX &&
		    socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM)
			listeners_add(call->gate, fd);
	}
	return CALL_CONTINUE;
}

static int start_listening(struct call *call, int fd, struct decision *decision)
{
	if (listen(fd, call_int(call, 1)) < 0) {
		decision->error = -negative_errno();
		return -decision->error;
	}
	listeners_add(call->gate, fd);
	retained_release(call->gate, fd);
	return 0;
}

static int listen_unix(struct call *call, int fd)
{
	struct json_writer fields = events_fields(call->gate);
	struct decision decision = {
		.type = "listen",
		.who = call_identity(call),
		.verdict = { .allowed = true, .reason = "a unix socket of the jail's own" },
	};
	struct socket_address address;
	int r = start_listening(call, fd, &decision);

	json_put_string(&fields, "proto", "unix");
	if (socket_local_address(fd, &address) == 0)
		json_put_string(&fields, "path", unix_name_of(&address).text);
	events_write(call->gate, &decision, &fields);
	return r;
}

/* While a socket has no port, a bind from another thread can still change its address and its interface.
 * Once it has one and is closed, only the gate can change its state. getsockname() may show a port that
 * has been given up, so a bind is always tried. */
static int pin_address(int fd, struct endpoint *local)
{
	struct socket_address address;
	int r = socket_local_address(fd, &address);

	if (r < 0 || (r = endpoint_parse(&address, local)) < 0)
		return r;
	local->port = 0;
	address = endpoint_for_family(local, address.any.sa_family);
	(void)socket_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 0);
	if (bind(fd, &address.any, address.length) < 0 && errno != EINVAL)
		return negative_errno();
	r = socket_local_endpoint(fd, local);
	return r == 0 && local->port == 0 ? -EINVAL : r;
}

/* Without privilege, the interface of a socket can be set once and never changed. */
static bool confine_to_loopback(int fd)
{
	(void)socket_set_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, LOOPBACK_INTERFACE);
	return socket_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX) == LOOPBACK_INTERFACE;
}

static bool stranger_listens(struct gate *gate, struct endpoint at)
{
	return listeners_tcp_owner(gate, &at) == OWNER_STRANGER;
}

/* With SO_REUSEPORT the jail could join another program's port: it would take that program's clients,
 * and a connect judged as the jail's own could land on the other socket. */
static bool would_share_port(struct gate *gate, int fd, const struct endpoint *local)
{
	int family = endpoint_family(local);

	if (!address_is_wildcard(&local->address))
		return stranger_listens(gate, *local);
	return stranger_listens(gate, endpoint_loopback(family, local->port)) ||
	       (family == AF_INET6 && socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 0 &&
	        stranger_listens(gate, endpoint_loopback(AF_INET, local->port)));
}

static struct verdict judge_listener(struct gate *gate, int fd, const struct endpoint *local, bool *exposed)
{
	struct verdict verdict = policy_judge_listen(gate->config.policy, local->port);
	bool takes_loopback = address_kind(&local->address) == ADDRESS_LOOPBACK;

	*exposed = verdict.allowed && (!takes_loopback || address_is_wildcard(&local->address));
	if (!*exposed && takes_loopback && confine_to_loopback(fd))
		return (struct verdict){ .allowed = true, .reason = "reachable from this machine only" };
	return verdict;
}

static int listen_tcp(struct call *call, int fd)
{
	struct endpoint local;
	bool exposed = false;
	int state = socket_tcp_state(fd);
	int r = state == TCP_CLOSE ? pin_address(fd, &local) : -EINVAL;

	/* Listening again would only change the backlog, and the socket might have shut down meanwhile. */
	if (state == TCP_LISTEN || r < 0)
		return state == TCP_LISTEN ? 0 : r;

	bool is_taken = would_share_port(call->gate, fd, &local);
	AUTO_FREE char *hint = is_taken ? NULL : hint_for_listen(local.port);
	struct endpoint_text target = endpoint_describe(&local, NULL);
	struct json_writer fields = events_fields(call->gate);
	struct decision decision = {
		.type = "listen",
		.who = call_identity(call),
		.verdict = is_taken ? (struct verdict){ .reason = "another program listens on this port" }
		                    : judge_listener(call->gate, fd, &local, &exposed),
		.action = "listen",
		.target = target.text,
		.hint = hint,
	};
	r = decision.verdict.allowed ? start_listening(call, fd, &decision)
	    : is_taken               ? -EADDRINUSE
	                             : -EACCES;
	json_put_string(&fields, "proto", "tcp");
	endpoint_put_json(&fields, &local, "addr", "port");
	json_put_bool(&fields, "exposed", exposed);
	events_write(call->gate, &decision, &fields);
	return r;
}

int64_t answer_listen(struct call *call)
{
	AUTO_CLOSE_SOCKET int fd = call_socket(call);

	if (udp_socket_of(call))
		return -EOPNOTSUPP;
	if (fd == -ENOKEY)
		return listeners_have_inode(call->gate, socket_inode_of(call->thread, call_int(call, 0)))
		               ? 0
		               : -EINVAL;
	if (fd < 0)
		return events_refuse_unread(call, "listen", fd);

	int family = socket_option(fd, SOL_SOCKET, SO_DOMAIN);
	if (family == AF_UNIX)
		return listen_unix(call, fd);
	if ((family == AF_INET || family == AF_INET6) &&
	    socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP)
		return listen_tcp(call, fd);
	return family < 0 ? family : -EOPNOTSUPP;
}
