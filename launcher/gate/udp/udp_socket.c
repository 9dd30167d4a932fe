#include "launcher/gate/udp/udp_socket.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "common/cleanup.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"

#define SOCKETS_MAX 4096
#define PORT_BUCKETS 256
#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232
/* More than the datagrams that a socket's buffer holds. */
#define BATCHES_MAX 512

struct udp_sockets {
	struct table by_inode;
	LIST_HEAD(, udp_socket) by_port[PORT_BUCKETS];
	uint64_t ports_drawn;
};

/* The gate does not see a plain read(), so it finds a datagram's header by the datagram's place among all the
 * bytes delivered. A batch is consecutive datagrams with the same header, or one empty datagram. */
struct udp_batch {
	struct udp_header header;
	uint64_t start, end;
	TAILQ_ENTRY(udp_batch) link;
};

struct udp_socket *udp_socket_find(const struct gate *gate, uint64_t inode)
{
	return gate->udp ? table_find(&gate->udp->by_inode, inode) : NULL;
}

struct udp_socket *udp_socket_of(const struct call *call)
{
	if (!udp_sockets_are_open(call->gate))
		return NULL;
	return udp_socket_find(call->gate, socket_inode_of(call->thread, call_int(call, 0)));
}

bool udp_sockets_are_open(const struct gate *gate)
{
	return gate->udp && gate->udp->by_inode.count > 0;
}

static void forget_batch(struct udp_socket *udp)
{
	struct udp_batch *oldest = TAILQ_FIRST(&udp->batches);

	TAILQ_REMOVE(&udp->batches, oldest, link);
	udp->batch_count--;
	free(oldest);
}

void udp_socket_close(struct udp_socket *udp)
{
	table_remove(&udp->gate->udp->by_inode, &udp->entry);
	if (udp->local.port)
		LIST_REMOVE(udp, port_link);
	loop_remove(udp->gate->config.loop, &udp->watch);
	socket_close(&udp->watch.fd);
	identity_drop(&udp->who);
	while (udp->batch_count > 0)
		forget_batch(udp);
	free(udp);
}

int udp_socket_open(struct call *call, int family, int flags, int number, watch_handler on_input,
                    struct udp_socket **opened)
{
	struct gate *gate = call->gate;
	int ends[2];

	if (!gate->udp)
		gate->udp = must_calloc(1, sizeof(*gate->udp));
	if (gate->udp->by_inode.count == SOCKETS_MAX)
		return -ENOBUFS;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (flags & SOCK_NONBLOCK), 0, ends) < 0)
		return negative_errno();

	AUTO_CLOSE_SOCKET int theirs = ends[1];
	int r = gate_keep_descriptor(gate, &ends[0]);
	if (r < 0)
		return r;

	struct udp_socket *udp = table_add_new(&gate->udp->by_inode, socket_inode(theirs), sizeof(*udp));
	udp->gate = gate;
	udp->watch = (struct watch){ ends[0], on_input, udp };
	udp->family = family;
	udp->who = identity_keep(call_identity(call));
	if (family == AF_INET)
		udp->bound = udp->local.address = address_from_ipv4(&(struct in_addr){ INADDR_ANY });
	TAILQ_INIT(&udp->batches);

	r = loop_add(gate->config.loop, &udp->watch, EPOLLIN);
	if (r == 0)
		r = number < 0 ? call_answer_with_fd(call, theirs, flags & SOCK_CLOEXEC)
		               : call_replace_fd(call, theirs, number, flags & SOCK_CLOEXEC);
	if (r < 0) {
		udp_socket_close(udp);
		return r;
	}
	if (gate_holds(gate, WHEN_NO_GETFD))
		retained_keep(call, take_fd(&theirs), r);
	*opened = udp;
	return 0;
}

void udp_sockets_close(struct gate *gate)
{
	if (!gate->udp)
		return;
	FOR_EACH_ENTRY(entry, &gate->udp->by_inode)
		udp_socket_close((struct udp_socket *)entry);
	table_free(&gate->udp->by_inode);
	free(take_pointer(&gate->udp));
}

int udp_option(const struct udp_socket *udp, int level, int name)
{
	static const struct udp_option defaults[] = {
		{ IPPROTO_IP, IP_TTL, 64 },           { IPPROTO_IPV6, IPV6_UNICAST_HOPS, 64 },
		{ IPPROTO_IP, IP_MTU, UINT16_MAX },   { IPPROTO_IPV6, IPV6_MTU, UINT16_MAX },
		{ IPPROTO_IP, IP_MULTICAST_TTL, 1 },  { IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 1 },
		{ IPPROTO_IP, IP_MULTICAST_LOOP, 1 }, { IPPROTO_IPV6, IPV6_MULTICAST_LOOP, 1 },
	};

	for (size_t i = 0; i < udp->option_count + COUNT_OF(defaults); i++) {
		const struct udp_option *option =
		        i < udp->option_count ? &udp->options[i] : &defaults[i - udp->option_count];

		if (option->level == level && option->name == name)
			return option->value;
	}
	return 0;
}

void udp_set_option(struct udp_socket *udp, int level, int name, int value)
{
	size_t i = 0;

	while (i < udp->option_count && (udp->options[i].level != level || udp->options[i].name != name))
		i++;
	if (i == UDP_OPTIONS_MAX)
		return;
	udp->options[i] = (struct udp_option){ level, name, value };
	udp->option_count += i == udp->option_count;
}

/* Whether a socket that is bound to `local` takes datagrams for `address`. */
static bool covers(const struct udp_socket *udp, const struct address *local, const struct address *address)
{
	if (!address_is_wildcard(local))
		return address_equals(local, address);
	if (address_is_ipv4(local))
		return address_is_ipv4(address);
	return !address_is_ipv4(address) || !udp_option(udp, IPPROTO_IPV6, IPV6_V6ONLY);
}

/* The loop may not have heard yet. */
static bool jail_has_closed(const struct udp_socket *udp)
{
	struct pollfd end = { .fd = udp->watch.fd };

	return poll(&end, 1, 0) > 0;
}

static bool is_taken(const struct udp_socket *udp, const struct endpoint *wanted, bool may_share)
{
	const struct udp_socket *other = NULL;

	LIST_FOREACH(other, &udp->gate->udp->by_port[wanted->port % PORT_BUCKETS], port_link)
	if (other->local.port == wanted->port && !(may_share && other->shares_port) &&
	    (covers(other, &other->local.address, &wanted->address) ||
	     covers(udp, &wanted->address, &other->local.address)) &&
	    !jail_has_closed(other))
		return true;
	return false;
}

int udp_bind(struct udp_socket *udp, const struct endpoint *local)
{
	struct udp_sockets *sockets = udp->gate->udp;
	struct endpoint chosen = *local;

	if (udp->local.port)
		return -EINVAL;
	if (local->port && is_taken(udp, local, udp->shares_port))
		return -EADDRINUSE;
	/* There are far more ports than sockets. */
	while (local->port == 0 && (chosen.port == 0 || is_taken(udp, &chosen, false)))
		chosen.port = (uint16_t)(FIRST_EPHEMERAL_PORT +
		                         hash_number(0, sockets->ports_drawn++) % EPHEMERAL_PORTS);
	udp->local = chosen;
	udp->bound = chosen.address;
	LIST_INSERT_HEAD(&sockets->by_port[chosen.port % PORT_BUCKETS], udp, port_link);
	return 0;
}

void udp_bind_if_unbound(struct udp_socket *udp)
{
	(void)udp_bind(udp, &(struct endpoint){ .address = udp->bound });
}

/* As in the kernel, the most specific socket wins, and among equals the latest. */
struct udp_socket *udp_receiver(struct gate *gate, const struct udp_header *header)
{
	const struct endpoint *to = &header->to;
	struct udp_socket *udp = NULL, *best = NULL;
	int best_score = -1;

	LIST_FOREACH(udp, &gate->udp->by_port[to->port % PORT_BUCKETS], port_link)
	{
		int score = 2 * udp->is_connected + !address_is_wildcard(&udp->local.address);

		if (udp->local.port != to->port || !covers(udp, &udp->local.address, &to->address) ||
		    (udp->is_connected && !endpoint_equals(&udp->peer, &header->from)))
			continue;
		if (score > best_score && !jail_has_closed(udp)) {
			best = udp;
			best_score = score;
		}
	}
	return best;
}

static bool is_same_header(const struct udp_header *one, const struct udp_header *other)
{
	return endpoint_equals(&one->from, &other->from) && endpoint_equals(&one->to, &other->to) &&
	       one->hop_limit == other->hop_limit && one->traffic_class == other->traffic_class;
}

void udp_deliver(struct udp_socket *udp, const struct udp_header *header, const void *bytes, size_t length)
{
	struct udp_batch *batch = TAILQ_LAST(&udp->batches, udp_batches);

	if (send(udp->watch.fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return;
	if (!batch || length == 0 || batch->start == batch->end || !is_same_header(&batch->header, header)) {
		batch = must_calloc(1, sizeof(*batch));
		*batch = (struct udp_batch){ .header = *header, .start = udp->delivered };
		TAILQ_INSERT_TAIL(&udp->batches, batch, link);
		if (++udp->batch_count > BATCHES_MAX)
			forget_batch(udp);
	}
	batch->end = udp->delivered += length;
}

static bool is_before(const struct udp_batch *batch, uint64_t place, bool is_empty)
{
	return batch->end < place || (batch->end == place && !(is_empty && batch->start == place));
}

int udp_receive(struct udp_socket *udp, int fd, bool peek, uint8_t bytes[UDP_PAYLOAD_MAX],
                struct udp_header *header)
{
	int unread = 0;

	(void)ioctl(fd, FIONREAD, &unread);
	ssize_t length = recv(fd, bytes, UDP_PAYLOAD_MAX, MSG_DONTWAIT | (peek ? MSG_PEEK : 0));
	if (length < 0)
		return negative_errno();

	while (udp->batch_count > 1 &&
	       is_before(TAILQ_FIRST(&udp->batches), udp->delivered - (uint64_t)unread, length == 0))
		forget_batch(udp);
	*header = udp->batch_count > 0 ? TAILQ_FIRST(&udp->batches)->header
	                               : (struct udp_header){ .from = udp->peer };
	if (length == 0 && !peek && udp->batch_count > 0)
		forget_batch(udp);
	return (int)length;
}
