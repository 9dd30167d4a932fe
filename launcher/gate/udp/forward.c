#include "launcher/gate/udp/forward.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "common/cleanup.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/dns/lookup.h"
#include "launcher/gate/net/listeners.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/parser/parser.h"
#include "launcher/gate/udp/control.h"

#define IPV4_HEADER_SIZE 20
/* How many datagrams one socket sends before others get a turn, and more than its buffer holds. */
#define TURN_MAX 16
#define FLUSH_MAX 512

static const char not_own[] =
        "UDP carries only DNS and the jail's own traffic, unless a profile sets udp = yes";

/* `to` is NULL if the sender named its peer in a call that is not trapped. */
static int refuse(struct udp_socket *udp, const struct endpoint *to, const char *reason)
{
	struct endpoint_text target =
	        to ? endpoint_describe(to, NULL) : (struct endpoint_text){ "(unknown)" };
	struct json_writer fields = events_fields(udp->gate);
	struct decision decision = { .type = "connect",
		                     .who = udp->who,
		                     .verdict.reason = reason,
		                     .action = "udp",
		                     .target = target.text };

	json_put_string(&fields, "proto", "udp");
	if (to)
		endpoint_put_json(&fields, to, "addr", "port");
	events_write(udp->gate, &decision, &fields);
	return -EACCES;
}

static void deliver_reply(struct gate *gate, const struct lookup_client *client, const struct buffer *reply)
{
	struct udp_socket *udp = udp_socket_find(gate, client->key);

	if (udp)
		udp_deliver(udp, &(struct udp_header){ .from = client->server, .to = udp->local },
		            reply->data, reply->length);
}

static int send_query(struct udp_socket *udp, const struct endpoint *to, const void *bytes, size_t length)
{
	struct lookup_client client = { deliver_reply, udp->entry.key,
		                        to ? *to : endpoint_loopback(udp->family, DNS_PORT) };
	struct parsed parsed;
	int r = parser_ask(udp->gate, PARSE_DNS_QUERY, bytes,
	                   length < DNS_CLASSIC_SIZE ? length : DNS_CLASSIC_SIZE, &parsed);

	if (r < 0)
		return refuse(udp, to, r == -ECHILD ? PARSER_FAILURE_REASON : not_own);
	lookup_start(udp->gate, udp->who, &client, &parsed.query);
	return 0;
}

/* The kernel takes a wildcard to mean loopback. */
static struct endpoint destination_of(const struct endpoint *given)
{
	struct endpoint to = *given;

	if (address_is_wildcard(&to.address))
		to.address = address_destination(&to.address);
	return to;
}

int udp_forward(struct udp_socket *udp, struct udp_header header, const void *bytes, size_t length)
{
	if (length > UDP_PAYLOAD_MAX - (endpoint_family(&header.to) == AF_INET ? IPV4_HEADER_SIZE : 0))
		return -EMSGSIZE;
	if (header.to.port == DNS_PORT)
		return send_query(udp, &header.to, bytes, length);
	header.to = destination_of(&header.to);

	struct route route = netlink_route(udp->gate, &header.to);
	if (address_is_wildcard(&header.from.address))
		header.from.address = route.source;

	struct udp_socket *receiver = route.is_local ? udp_receiver(udp->gate, &header) : NULL;
	if (receiver)
		udp_deliver(receiver, &header, bytes, length);
	/* Outside the jail, too, a datagram for a closed port is lost without a word. */
	else if (!route.is_local || !listeners_udp_port_is_closed(udp->gate, &header.to))
		return refuse(udp, &header.to, not_own);
	return 0;
}

/* recv() gives 0 for an empty datagram too. */
static bool has_ended(int fd)
{
	int unread = 0;

	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0 &&
	       ioctl(fd, FIONREAD, &unread) == 0 && unread == 0;
}

/* False once the jail can send no more. */
static bool forward_queued(struct udp_socket *udp, int most)
{
	uint8_t datagram[UDP_PAYLOAD_MAX + 1];

	for (int i = 0; i < most; i++) {
		/* Descriptors sent along are closed here, and a close can linger. */
		watchdog_arm();
		ssize_t length = recv(udp->watch.fd, datagram, sizeof(datagram), MSG_DONTWAIT);
		watchdog_disarm();

		if (length < 0)
			break;
		if (length == 0 && has_ended(udp->watch.fd))
			return false;
		if (udp->is_connected)
			(void)udp_forward(udp, udp_header_for(udp, &udp->peer), datagram, (size_t)length);
		else
			(void)send_query(udp, NULL, datagram, (size_t)length);
	}
	return true;
}

void udp_flush(struct udp_socket *udp)
{
	(void)forward_queued(udp, FLUSH_MAX);
}

void udp_on_input(struct watch *watch, uint32_t epoll_events)
{
	struct udp_socket *udp = watch->context;

	if (forward_queued(udp, TURN_MAX))
		return;
	if (epoll_events & EPOLLHUP)
		udp_socket_close(udp);
	else
		/* After a shutdown() it still receives. A hang-up is reported unasked. */
		(void)loop_change(udp->gate->config.loop, watch, 0);
}

/* Resolvers connect to each address that they were given, only to sort them by route and source.
 * So a connect is answered truthfully, and only a datagram is refused. */
int udp_connect(struct udp_socket *udp, const struct endpoint *peer)
{
	udp_flush(udp);
	if (!peer) {
		udp->local.address = udp->bound;
		udp->is_connected = false;
		return 0;
	}

	struct endpoint to = destination_of(peer);
	struct route route = netlink_route(udp->gate, &to);
	if (route.error && to.port != DNS_PORT)
		return route.error;
	udp_bind_if_unbound(udp);
	if (address_is_wildcard(&udp->bound))
		udp->local.address = route.source;
	udp->peer = to;
	udp->is_connected = true;
	return 0;
}
