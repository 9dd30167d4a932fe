#include "launcher/gate/net/netlink.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "common/cleanup.h"

#define KERNEL_MINOR_BITS 20
#define ALIGNED(length) (((length) + 3) & ~(size_t)3)

struct netlink {
	int routes;
	int sockets;
	/* Whether the kernel has shown that it lists UDP sockets, and TCP sockets. */
	bool lists[2];
	/* The most that the kernel puts in one part of a listing. */
	uint32_t message[32768 / sizeof(uint32_t)];
};

struct question {
	int protocol;
	uint16_t type;
	uint16_t flags;
	const void *body;
	size_t length;
	void (*read_answer)(struct cursor answer, void *context);
	void *context;
};

/* Returns 1 while more is to come. */
static int read_messages(const struct question *question, struct cursor reply)
{
	for (const struct nlmsghdr *header; (header = (const void *)cursor_bytes(&reply, sizeof(*header)));) {
		struct cursor body = cursor_slice(&reply, ALIGNED(header->nlmsg_len) - sizeof(*header));

		if (header->nlmsg_type == NLMSG_ERROR || header->nlmsg_type == NLMSG_DONE) {
			const int *error = (const void *)cursor_bytes(&body, sizeof(*error));
			return error && *error <= 0 ? *error : -EPROTO;
		}
		question->read_answer(body, question->context);
	}
	return question->flags & NLM_F_DUMP ? 1 : 0;
}

/* -ENOLINK if the question was not put or not answered; any other error is the kernel's answer. */
static int ask(struct gate *gate, const struct question *question)
{
	if (!gate->netlink) {
		gate->netlink = must_calloc(1, sizeof(*gate->netlink));
		gate->netlink->routes = gate->netlink->sockets = -1;
	}
	struct netlink *netlink = gate->netlink;
	int *fd = question->protocol == NETLINK_ROUTE ? &netlink->routes : &netlink->sockets;
	struct nlmsghdr header = { .nlmsg_len = (uint32_t)(sizeof(header) + question->length),
		                   .nlmsg_type = question->type,
		                   .nlmsg_flags = NLM_F_REQUEST | question->flags };

	/* In one piece, which the kernel takes sooner than two. */
	memcpy(mempcpy(netlink->message, &header, sizeof(header)), question->body, question->length);
	if (*fd < 0) {
		*fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, question->protocol);
		/* Connected to the kernel, it takes messages from nobody else. */
		if (*fd >= 0 &&
		    connect(*fd, (struct sockaddr *)&(struct sockaddr_nl){ .nl_family = AF_NETLINK },
		            sizeof(struct sockaddr_nl)) < 0)
			close_fd(fd);
	}
	int r = send(*fd, netlink->message, header.nlmsg_len, 0) < 0 ? -ENOLINK : 1;
	while (r > 0) {
		ssize_t got = recv(*fd, netlink->message, sizeof(netlink->message), 0);
		r = got <= 0 ? -ENOLINK : read_messages(question, CURSOR_OVER(netlink->message, (size_t)got));
	}
	if (r == -ENOLINK)
		close_fd(fd);
	return r;
}

/* The payload of the attribute of this type; empty if there is none. */
static struct cursor find_attribute(struct cursor attributes, uint16_t type)
{
	for (const struct rtattr *header;
	     (header = (const void *)cursor_bytes(&attributes, sizeof(*header)));) {
		struct cursor payload = cursor_slice(&attributes, header->rta_len - sizeof(*header));

		if (header->rta_type == type)
			return payload;
		cursor_bytes(&attributes, ALIGNED(payload.left) - payload.left);
	}
	return CURSOR_OVER(NULL, 0);
}

static void read_route(struct cursor answer, void *context)
{
	const struct rtmsg *message = (const void *)cursor_bytes(&answer, sizeof(*message));
	struct cursor source = find_attribute(answer, RTA_PREFSRC);
	struct route *route = context;

	route->is_local = !message || message->rtm_type == RTN_LOCAL || message->rtm_type == RTN_ANYCAST;
	if (source.left == sizeof(struct in_addr))
		route->source = address_from_ipv4(source.next);
	else if (source.left == sizeof(route->source.bytes))
		memcpy(route->source.bytes, source.next, source.left);
}

struct route netlink_route(struct gate *gate, const struct endpoint *to)
{
	struct {
		struct rtmsg message;
		struct rtattr attribute;
		uint8_t destination[16];
	} request = { .message.rtm_family = (uint8_t)endpoint_family(to), .attribute.rta_type = RTA_DST };
	struct route route = { .is_local = true,
		               .source = endpoint_loopback(endpoint_family(to), 0).address };
	size_t length = 0;
	const uint8_t *bytes = address_native_bytes(&to->address, &length);

	memcpy(request.destination, bytes, length);
	request.message.rtm_dst_len = (uint8_t)(8 * length);
	request.attribute.rta_len = (uint16_t)RTA_LENGTH(length);
	int r = ask(gate,
	            &(struct question){ NETLINK_ROUTE, RTM_GETROUTE, 0, &request,
	                                sizeof(request.message) + RTA_LENGTH(length), read_route, &route });
	if (r == -ENETUNREACH || r == -EHOSTUNREACH || r == -EINVAL || r == -EACCES)
		return (struct route){ .error = r };
	/* A kernel without IPv6. */
	if (r == -EOPNOTSUPP && endpoint_family(to) == AF_INET6)
		route.error = -ENETUNREACH;
	return route;
}

static uint64_t join_cookie(const uint32_t halves[2])
{
	return (uint64_t)halves[1] << 32 | halves[0];
}

struct listing {
	socket_visitor visit;
	void *context;
};

static void read_ip_socket(struct cursor answer, void *context)
{
	const struct inet_diag_msg *message = (const void *)cursor_bytes(&answer, sizeof(*message));
	const struct listing *listing = context;

	if (message)
		listing->visit(&(struct listed_socket){ .cookie = join_cookie(message->id.idiag_cookie) },
		               listing->context);
}

static void read_unix_socket(struct cursor answer, void *context)
{
	const struct unix_diag_msg *message = (const void *)cursor_bytes(&answer, sizeof(*message));
	struct cursor name = find_attribute(answer, UNIX_DIAG_NAME),
	              vfs = find_attribute(answer, UNIX_DIAG_VFS);
	const struct unix_diag_vfs *file = (const void *)cursor_bytes(&vfs, sizeof(*file));
	const struct listing *listing = context;

	if (!message)
		return;
	struct listed_socket listed = {
		.cookie = join_cookie(message->udiag_cookie),
		.socket_inode = message->udiag_ino,
		.type = message->udiag_type,
		.receives = message->udiag_state == TCP_LISTEN || message->udiag_type == SOCK_DGRAM,
		.name = (const char *)name.next,
		.name_length = name.left,
	};
	if (file) {
		listed.inode = file->udiag_vfs_ino;
		listed.device = makedev(file->udiag_vfs_dev >> KERNEL_MINOR_BITS,
		                        file->udiag_vfs_dev & ((1U << KERNEL_MINOR_BITS) - 1));
	}
	listing->visit(&listed, listing->context);
}

static void note_cookie(const struct listed_socket *socket, void *cookie)
{
	*(uint64_t *)cookie = socket->cookie;
}

static void ignore(struct cursor answer, void *context)
{
	(void)answer;
	(void)context;
}

/* A kernel without tcp_diag or udp_diag also says ENOENT, as if nobody were there. Only a listing tells the
 * two apart. */
static bool kernel_lists(struct gate *gate, int protocol)
{
	struct inet_diag_req_v2 request = { .sdiag_family = AF_INET, .sdiag_protocol = (uint8_t)protocol };
	bool *lists = &gate->netlink->lists[protocol == IPPROTO_TCP];

	if (!*lists)
		*lists = ask(gate, &(struct question){ NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP,
		                                       &request, sizeof(request), ignore, NULL }) == 0;
	return *lists;
}

/* Asked for a connection from nowhere, the kernel falls back on the lookup that it does for a first packet.
 */
int netlink_receiver(struct gate *gate, int protocol, const struct endpoint *at, uint64_t *cookie)
{
	bool is_loopback = address_kind(&at->address) == ADDRESS_LOOPBACK, is_tcp = protocol == IPPROTO_TCP;
	struct inet_diag_req_v2 request = {
		.sdiag_family = (uint8_t)endpoint_family(at),
		.sdiag_protocol = (uint8_t)protocol,
		.id = { .idiag_if = is_loopback ? LOOPBACK_INTERFACE : at->scope,
		        .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	struct listing listing = { note_cookie, cookie };
	size_t length = 0;
	const uint8_t *bytes = address_native_bytes(&at->address, &length);

	/* For UDP the kernel has the two ends the other way round. */
	*(is_tcp ? &request.id.idiag_sport : &request.id.idiag_dport) = htons(at->port);
	memcpy(is_tcp ? request.id.idiag_src : request.id.idiag_dst, bytes, length);
	*cookie = 0;
	int r = ask(gate, &(struct question){ NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, 0, &request,
	                                      sizeof(request), read_ip_socket, &listing });
	return r == -ENOENT && !kernel_lists(gate, protocol) ? -EOPNOTSUPP : r;
}

int netlink_list_sockets(struct gate *gate, int family, bool any_state, socket_visitor visit, void *context)
{
	uint32_t states = any_state ? ~0U : 1U << TCP_LISTEN;
	struct unix_diag_req local = { .sdiag_family = AF_UNIX,
		                       .udiag_states = states,
		                       .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS };
	struct inet_diag_req_v2 tcp = { .sdiag_family = (uint8_t)family,
		                        .sdiag_protocol = IPPROTO_TCP,
		                        .idiag_states = states };
	struct listing listing = { visit, context };
	struct question question = { NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &tcp,
		                     sizeof(tcp),       read_ip_socket,      &listing };

	if (family == AF_UNIX) {
		question.body = &local;
		question.length = sizeof(local);
		question.read_answer = read_unix_socket;
	}
	return ask(gate, &question);
}

int netlink_unix_socket(struct gate *gate, uint32_t socket_inode, uint64_t cookie, socket_visitor visit,
                        void *context)
{
	struct unix_diag_req request = { .sdiag_family = AF_UNIX,
		                         .udiag_ino = socket_inode,
		                         .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS,
		                         .udiag_cookie = { (uint32_t)cookie, (uint32_t)(cookie >> 32) } };

	return ask(gate,
	           &(struct question){ NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, 0, &request, sizeof(request),
	                               read_unix_socket, &(struct listing){ visit, context } });
}

void netlink_close(struct gate *gate)
{
	if (gate->netlink) {
		close_fd(&gate->netlink->routes);
		close_fd(&gate->netlink->sockets);
	}
	free(take_pointer(&gate->netlink));
}
