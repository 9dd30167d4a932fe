#include "launcher/gate/calls/udp.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/core/parked.h"
#include "launcher/gate/dns/lookup.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/parser/parser.h"

#define STAND_INS_MAX 4096
#define SOCKET_TYPE_MASK 0xf
#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28000
#define RECEIVE_PARTS_MAX 8

struct stand_in {
	/* By the inode of the jail's end. */
	struct entry entry;
	struct gate *gate;
	struct watch watch;
	int family;
	/* The latest process to use it. */
	struct identity *who;
	struct endpoint local;
	/* The latest destination that the gate has seen. Replies seem to come from there. */
	struct endpoint peer;
	bool has_peer;
	bool is_connected;
};

static struct stand_in *find(const struct gate *gate, uint64_t inode)
{
	return (struct stand_in *)table_find(&gate->stand_ins, inode);
}

struct stand_in *stand_in_of(const struct call *call)
{
	if (call->gate->stand_ins.count == 0)
		return NULL;
	return find(call->gate, socket_inode_of(call->thread, call_int(call, 0)));
}

static void destroy(struct stand_in *stand_in)
{
	table_remove(&stand_in->gate->stand_ins, &stand_in->entry);
	loop_remove(stand_in->gate->config.loop, &stand_in->watch);
	socket_close(&stand_in->watch.fd);
	identity_drop(&stand_in->who);
	free(stand_in);
}

static void record_refusal(struct stand_in *stand_in, const struct endpoint *peer)
{
	struct endpoint_text target =
	        peer ? endpoint_describe(peer, NULL) : (struct endpoint_text){ "(unknown)" };
	struct json_writer fields = events_fields(stand_in->gate);
	struct decision decision = {
		.type = "connect",
		.who = stand_in->who,
		.verdict.reason = "UDP carries only DNS, unless a profile sets udp = yes",
		.action = "udp",
		.target = target.text,
	};

	json_put_string(&fields, "proto", "udp");
	if (peer)
		endpoint_put_json(&fields, peer, "addr", "port");
	events_write(stand_in->gate, &decision, &fields);
}

static void deliver(struct gate *gate, const struct lookup_client *client, const struct buffer *datagram)
{
	const struct stand_in *stand_in = find(gate, client->key);

	/* As with UDP, a reader that has fallen behind loses it. */
	if (stand_in)
		(void)send(stand_in->watch.fd, datagram->data, datagram->length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void on_datagram(struct watch *watch, uint32_t epoll_events)
{
	struct stand_in *stand_in = watch->context;
	uint8_t datagram[DNS_CLASSIC_SIZE];
	struct parsed parsed;

	/* Descriptors sent along are closed here, and a close can linger. */
	watchdog_arm();
	ssize_t length = recv(watch->fd, datagram, sizeof(datagram), MSG_DONTWAIT);
	watchdog_disarm();

	if (length <= 0 && epoll_events & (EPOLLRDHUP | EPOLLHUP))
		destroy(stand_in);
	else if (length < 0)
		return;
	else if ((!stand_in->has_peer || stand_in->peer.port == DNS_PORT) &&
	         parser_ask(stand_in->gate, PARSE_DNS_QUERY, datagram, (size_t)length, &parsed) > 0)
		lookup_start(stand_in->gate, stand_in->who,
		             &(struct lookup_client){ deliver, stand_in->entry.key, stand_in->peer },
		             &parsed.query);
	else
		record_refusal(stand_in, stand_in->has_peer ? &stand_in->peer : NULL);
}

/* Makes a pair and hands one end in: as the call's result, or if `number` is not -1, in its place. */
static int hand_in(struct call *call, int family, int flags, int number, struct stand_in **made)
{
	struct gate *gate = call->gate;
	int ends[2];

	if (gate->stand_ins.count == STAND_INS_MAX)
		return -ENOBUFS;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (flags & SOCK_NONBLOCK), 0, ends) < 0)
		return negative_errno();

	AUTO_CLOSE_SOCKET int theirs = ends[1];
	struct stand_in *stand_in = must_calloc(1, sizeof(*stand_in));
	*stand_in = (struct stand_in){
		.entry.key = socket_inode(theirs),
		.gate = gate,
		.watch = { ends[0], on_datagram, stand_in },
		.family = family,
		.who = identity_keep(call_identity(call)),
	};
	int r = loop_add(gate->config.loop, &stand_in->watch, EPOLLIN | EPOLLRDHUP);
	if (r == 0)
		r = number < 0 ? call_answer_with_fd(call, theirs, flags & SOCK_CLOEXEC)
		               : call_replace_fd(call, theirs, number, flags & SOCK_CLOEXEC);
	if (r < 0) {
		destroy(stand_in);
		return r;
	}
	table_add(&gate->stand_ins, &stand_in->entry);
	if (gate_holds(gate, WHEN_CUSTODY))
		retained_keep(call, take_fd(&theirs), r);
	*made = stand_in;
	return 0;
}

int64_t answer_socket(struct call *call)
{
	int family = call_int(call, 0), type = call_int(call, 1), protocol = call_int(call, 2);
	struct stand_in *stand_in = NULL;

	if (family == AF_NETLINK)
		return CALL_CONTINUE;
	if ((family != AF_INET && family != AF_INET6) || (type & SOCKET_TYPE_MASK) != SOCK_DGRAM ||
	    gate_holds(call->gate, WHEN_REAL_UDP))
		return gate_holds(call->gate, WHEN_CUSTODY) ? retained_make_socket(call) : CALL_CONTINUE;
	if (protocol != 0 && protocol != IPPROTO_UDP)
		return -EPROTONOSUPPORT;

	int r = hand_in(call, family, type, -1, &stand_in);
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

/* Even with real UDP the gate must see lookups, or it could not tell which address a name stands for. */
struct stand_in *stand_in_replace(struct call *call, int fd)
{
	int number = call_int(call, 0);
	int64_t flags = proc_read_number(proc_path_of(call->thread, "fdinfo", number).text, "flags", 8);
	struct stand_in *stand_in = NULL;

	if (flags >= 0)
		(void)hand_in(call, socket_option(fd, SOL_SOCKET, SO_DOMAIN), (int)flags, number, &stand_in);
	return stand_in;
}

static void note_user(struct stand_in *stand_in, struct call *call)
{
	identity_drop(&stand_in->who);
	stand_in->who = identity_keep(call_identity(call));
}

/* Resolvers connect to each address that they were given, only to sort them by route and source.
 * So a connect is answered truthfully, and only a datagram is refused. */
int stand_in_connect(struct stand_in *stand_in, struct call *call, const struct socket_address *address)
{
	struct endpoint peer;
	int r = endpoint_parse(address, &peer);

	stand_in->is_connected = stand_in->has_peer = false;
	if (r < 0)
		return address->any.sa_family == AF_UNSPEC ? 0 : r;
	if (stand_in->family == AF_INET && address->any.sa_family != AF_INET)
		return -EAFNOSUPPORT;

	struct route route = netlink_route(call->gate, &peer);
	if (route.error && peer.port != DNS_PORT)
		return route.error;
	note_user(stand_in, call);
	stand_in->local.address = route.source;
	stand_in->peer = peer;
	stand_in->is_connected = stand_in->has_peer = true;
	return 0;
}

int stand_in_bind(struct stand_in *stand_in, struct call *call)
{
	struct socket_address address;
	int r = call_read_address(call, 1, &address);

	return r < 0 ? r : endpoint_parse(&address, &stand_in->local);
}

bool stand_in_peer_of(const struct gate *gate, uint64_t inode, struct socket_address *peer)
{
	const struct stand_in *stand_in = find(gate, inode);

	if (stand_in) {
		*peer = endpoint_for_family(&stand_in->peer, stand_in->family);
		peer->length = stand_in->is_connected ? peer->length : 0;
	}
	return stand_in != NULL;
}

int64_t answer_getsockname(struct call *call)
{
	const struct stand_in *stand_in = stand_in_of(call);

	if (!stand_in)
		return CALL_CONTINUE;

	struct endpoint local = stand_in->local;
	if (local.port == 0)
		local.port = (uint16_t)(FIRST_EPHEMERAL_PORT + stand_in->entry.key % EPHEMERAL_PORTS);
	struct socket_address address = endpoint_for_family(&local, stand_in->family);
	return call_write_address(call, call->data.args[1], call->data.args[2], &address);
}

int64_t answer_setsockopt(struct call *call)
{
	return stand_in_of(call) ? 0 : CALL_CONTINUE;
}

static struct stand_in *replace_if_udp(struct call *call)
{
	AUTO_CLOSE_SOCKET int fd = call_socket(call);

	return socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_UDP ? stand_in_replace(call, fd) : NULL;
}

/* A SEQPACKET socket ignores the address, so the kernel can do the sending. */
int64_t answer_sendto(struct call *call)
{
	struct stand_in *stand_in = stand_in_of(call);
	struct socket_address address;
	struct endpoint peer;

	if ((!stand_in && !gate_holds(call->gate, WHEN_REAL_UDP)) ||
	    call_read_address(call, 4, &address) < 0 || endpoint_parse(&address, &peer) < 0)
		return CALL_CONTINUE;
	if (!stand_in && (peer.port != DNS_PORT || !(stand_in = replace_if_udp(call))))
		return CALL_CONTINUE;
	note_user(stand_in, call);
	if (peer.port != DNS_PORT) {
		record_refusal(stand_in, &peer);
		return -EACCES;
	}
	stand_in->peer = peer;
	stand_in->has_peer = true;
	return CALL_CONTINUE;
}

/* A recvfrom() or recvmsg(). The kernel would give a unix address as the sender, so the gate receives. */
struct receipt {
	struct parked parked;
	int fd;
	int flags;
	int64_t deadline_us;
	struct iovec parts[RECEIVE_PARTS_MAX];
	size_t part_count;
	uint64_t sender_at;
	uint64_t sender_length_at;
	/* The caller's struct msghdr, or 0. */
	uint64_t header_at;
};

/* Returns how many bytes fitted. */
static int64_t scatter(const struct call *call, const struct receipt *receipt, const uint8_t *bytes,
                       size_t length)
{
	size_t done = 0;

	for (size_t i = 0; i < receipt->part_count && done < length; i++) {
		size_t part =
		        receipt->parts[i].iov_len < length - done ? receipt->parts[i].iov_len : length - done;
		int r = call_write(call, (uint64_t)receipt->parts[i].iov_base, bytes + done, part);

		if (r < 0)
			return r;
		done += part;
	}
	return (int64_t)done;
}

static int write_sender(const struct call *call, const struct receipt *receipt)
{
	const struct stand_in *stand_in = find(call->gate, socket_inode(receipt->fd));

	if (!stand_in || !receipt->sender_at)
		return 0;

	struct endpoint sender =
	        stand_in->has_peer ? stand_in->peer : endpoint_loopback(stand_in->family, DNS_PORT);
	struct socket_address address = endpoint_for_family(&sender, stand_in->family);
	return call_write_address(call, receipt->sender_at, receipt->sender_length_at, &address);
}

/* msg_controllen and msg_flags, which end the struct. */
static int write_header_end(const struct call *call, uint64_t header_at, bool is_truncated)
{
	struct msghdr header = { .msg_flags = is_truncated ? MSG_TRUNC : 0 };
	size_t offset = offsetof(struct msghdr, msg_controllen);

	return call_write(call, header_at + offset, (char *)&header + offset, sizeof(header) - offset);
}

static int64_t receive(const struct call *call, const struct receipt *receipt)
{
	uint8_t datagram[DNS_REPLY_MAX];
	ssize_t length =
	        recv(receipt->fd, datagram, sizeof(datagram), MSG_DONTWAIT | (receipt->flags & MSG_PEEK));

	if (length < 0)
		return negative_errno();

	int64_t fitted = scatter(call, receipt, datagram, (size_t)length);
	int r = fitted < 0 ? (int)fitted : write_sender(call, receipt);
	if (r == 0 && receipt->header_at)
		r = write_header_end(call, receipt->header_at, fitted < length);
	return r < 0 ? r : receipt->flags & MSG_TRUNC ? length : fitted;
}

static int64_t retry_receipt(struct parked *parked)
{
	const struct receipt *receipt = OWNER_OF(parked, struct receipt, parked);
	int64_t r = receive(&parked->call, receipt);

	return r == -EAGAIN && time_monotonic_us() < receipt->deadline_us ? CALL_TAKEN : r;
}

static void release_receipt(struct parked *parked)
{
	struct receipt *receipt = OWNER_OF(parked, struct receipt, parked);

	socket_close(&receipt->fd);
	free(receipt);
}

static int64_t receive_or_park(struct call *call, struct receipt *receipt)
{
	AUTO_CLOSE_SOCKET int fd = call_socket(call);

	/* Another thread may have put something else there by now. */
	if (fd < 0 || !find(call->gate, socket_inode(fd)))
		return CALL_CONTINUE;
	if (receipt->flags & MSG_ERRQUEUE)
		return -EAGAIN;
	receipt->fd = fd;

	int64_t r = receive(call, receipt);
	if (r != -EAGAIN || receipt->flags & MSG_DONTWAIT || !socket_is_blocking(fd))
		return r;

	struct receipt *kept = must_calloc(1, sizeof(*kept));
	*kept = *receipt;
	kept->parked = (struct parked){ .retry = retry_receipt, .release = release_receipt };
	kept->deadline_us = socket_deadline_us(fd, SO_RCVTIMEO);
	call_park(call, &kept->parked);
	parked_watch(&kept->parked, take_fd(&fd), EPOLLIN);
	return CALL_TAKEN;
}

int64_t answer_recvfrom(struct call *call)
{
	const __u64 *arguments = call->data.args;
	struct receipt receipt = {
		.flags = call_int(call, 3),
		.parts = { { (void *)arguments[1], arguments[2] } },
		.part_count = 1,
		.sender_at = arguments[4],
		.sender_length_at = arguments[5],
	};

	return stand_in_of(call) ? receive_or_park(call, &receipt) : CALL_CONTINUE;
}

int64_t answer_recvmsg(struct call *call)
{
	struct receipt receipt = { .header_at = call->data.args[1], .flags = call_int(call, 2) };
	struct msghdr header;

	if (!stand_in_of(call) || call_read(call, receipt.header_at, &header, sizeof(header)) < 0)
		return CALL_CONTINUE;
	receipt.part_count = header.msg_iovlen < RECEIVE_PARTS_MAX ? header.msg_iovlen : RECEIVE_PARTS_MAX;
	receipt.sender_at = (uint64_t)header.msg_name;
	receipt.sender_length_at = receipt.header_at + offsetof(struct msghdr, msg_namelen);

	int r = call_read(call, (uint64_t)header.msg_iov, receipt.parts,
	                  receipt.part_count * sizeof(struct iovec));
	return r < 0 ? r : receive_or_park(call, &receipt);
}

void stand_ins_close(struct gate *gate)
{
	FOR_EACH_ENTRY(entry, &gate->stand_ins)
		destroy((struct stand_in *)entry);
	table_free(&gate->stand_ins);
}
