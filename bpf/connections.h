/* The sockets that a run has connected.
 *
 * A connection is noticed as connect() returns. That happens in the jail's process even when the gate
 * did the dialling, so nothing is credited to the gate, and the gate's own sockets are never seen.
 * It ends when TCP destroys the socket. Other protocols have no such hook, so the core sweeps. */
#pragma once

#include "bpf/attached.h"
#include "bpf/call.h"
#include "bpf/connection_map.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define SOCK_DONE 1

/* Tracepoints cannot have the kernel make a cookie for any socket but a TCP one. The others, unless the
 * gate asked for theirs, get a number from a range that cookies never reach. */
__u64 next_stand_in_cookie = 1ULL << 62;

struct open_socket {
	struct sock *sock;
	__u64 inode;
};

static __always_inline bool socket_of_fd(struct open_socket *socket, __u32 fd)
{
	struct file *file = file_of_fd(fd);

	if (file_type(file) != S_IFSOCK)
		return false;
	const struct socket *inner = BPF_CORE_READ(file, private_data);
	socket->sock = BPF_CORE_READ(inner, sk);
	socket->inode = BPF_CORE_READ(file, f_inode, i_ino);
	return socket->sock != NULL;
}

static __always_inline __u64 cookie_of(const struct sock *sock)
{
	return BPF_CORE_READ(sock, __sk_common.skc_cookie.counter);
}

/* An enum socket_protocol, or -1. */
static __always_inline int protocol_of(const struct sock *sock)
{
	__u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
	__u16 protocol = BPF_CORE_READ(sock, sk_protocol);

	if (family == AF_UNIX)
		return PROTOCOL_UNIX;
	if (family != AF_INET && family != AF_INET6)
		return -1;
	if (protocol == IPPROTO_TCP && BPF_CORE_READ(sock, sk_type) == SOCK_STREAM)
		return PROTOCOL_TCP;
	return protocol == IPPROTO_UDP ? PROTOCOL_UDP : -1;
}

static __always_inline void keep_larger(__u64 *count, __s64 other)
{
	if (other > (__s64)*count)
		*count = other;
}

/* TCP's own counters also cover what no read or write shows: io_uring, or a socket passed outside. */
static __always_inline void read_tcp_counters(struct connection_event *event, const struct sock *sock)
{
	const struct tcp_sock *tcp = (void *)sock;

	if (event->protocol != PROTOCOL_TCP || cookie_of(sock) != event->conn)
		return;
	__u64 counted_fin = BPF_CORE_READ(sock, __sk_common.skc_flags) >> SOCK_DONE & 1;
	keep_larger(&event->bytes[CHUNK_SENT],
	            BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans));
	keep_larger(&event->bytes[CHUNK_RECEIVED], BPF_CORE_READ(tcp, bytes_received) - counted_fin);
}

static __always_inline struct run_state *run_of_connection(const struct connection *connection)
{
	struct run_state *run = bpf_map_lookup_elem(&runs, &connection->cgroup);

	return run && run->serial == connection->serial ? run : NULL;
}

/* Of two that close it at once, the one whose delete succeeds reports it. */
static __always_inline void close_connection(__u32 owner, __u64 key, const struct connection *connection)
{
	struct run_state *run = run_of_connection(connection);
	struct draft *draft = bpf_map_lookup_elem(&drafts, &owner);

	if (!draft)
		return;
	struct connection_event *event = (void *)draft->bytes;
	bpf_probe_read_kernel(event, sizeof(*event), &connection->event);
	if (bpf_map_delete_elem(&connections, &key) || !run)
		return;
	__sync_fetch_and_add(&run->open_connections, -1);
	event->header.kind = EVENT_CLOSE;
	/* A sweep comes late, so the others keep the time of their last use. */
	if (event->protocol == PROTOCOL_TCP)
		event->header.time_ns = bpf_ktime_get_ns();
	keep_larger(&event->bytes[CHUNK_SENT], event->offsets[CHUNK_SENT]);
	keep_larger(&event->bytes[CHUNK_RECEIVED], event->offsets[CHUNK_RECEIVED]);
	read_tcp_counters(event, (void *)key);
	emit_event(run, event, sizeof(*event), false);
}

static __always_inline struct connection *find_connection(const struct run_state *run,
                                                          const struct open_socket *socket)
{
	struct connection *connection = bpf_map_lookup_elem(&connections, &socket->sock);

	return connection && connection->inode == socket->inode && connection->serial == run->serial
	               ? connection
	               : NULL;
}

static __always_inline void read_local_end(struct connection_event *event, const struct sock *sock)
{
	event->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
	if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET) {
		event->local_address[10] = event->local_address[11] = 0xff;
		bpf_core_read(&event->local_address[12], 4, &sock->__sk_common.skc_rcv_saddr);
	} else if (bpf_core_field_exists(sock->__sk_common.skc_v6_rcv_saddr)) {
		bpf_core_read(event->local_address, 16, &sock->__sk_common.skc_v6_rcv_saddr);
	}
}

/* What the caller asked for. Another thread may have rewritten it since, so where the kernel knows the
 * peer, its answer replaces this one. */
struct user_address {
	const void *bytes;
	__u64 length;
};

static __always_inline void read_user_address(struct socket_address *address, struct user_address user)
{
	__u64 length = (__u32)user.length;

	if (length > sizeof(address->bytes))
		length = sizeof(address->bytes);
	barrier_var(length);
	address->length = length;
	if (length <= sizeof(address->bytes))
		bpf_probe_read_user(address->bytes, length, user.bytes);
}

static __always_inline void read_inet_peer(struct socket_address *peer, const struct sock *sock)
{
	__u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
	__be16 port = BPF_CORE_READ(sock, __sk_common.skc_dport);

	if (!port)
		return;
	((__u16 *)peer->bytes)[0] = family;
	((__u16 *)peer->bytes)[1] = port;
	peer->length = family == AF_INET ? 16 : 28;
	if (family == AF_INET)
		bpf_core_read(&peer->bytes[4], 4, &sock->__sk_common.skc_daddr);
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(&peer->bytes[8], 16, &sock->__sk_common.skc_v6_daddr);
}

struct opening {
	struct open_socket socket;
	struct user_address address;
	/* The errno of a connect() that failed outright. */
	__u32 error;
	/* The address belongs to a datagram, not to the socket. */
	bool unconnected;
};

static __always_inline bool describe_connection(struct connection *connection, const struct opening *opening)
{
	struct connection_event *event = &connection->event;
	const struct sock *sock = opening->socket.sock;
	int protocol = protocol_of(sock);

	read_user_address(&event->peer, opening->address);
	__u16 family = *(__u16 *)event->peer.bytes;
	/* This leaves out AF_UNSPEC, and the unix socket that the gate hands out in place of a UDP one. */
	if (protocol < 0 ||
	    (protocol == PROTOCOL_UNIX ? family != AF_UNIX : family != AF_INET && family != AF_INET6))
		if (protocol != PROTOCOL_TCP || opening->error || !BPF_CORE_READ(sock, __sk_common.skc_dport))
			return false;
	event->protocol = protocol;
	event->conn = opening->unconnected ? 0 : cookie_of(sock);
	if (!event->conn)
		event->conn = __sync_fetch_and_add(&next_stand_in_cookie, 1);
	event->started_ns = event->header.time_ns;
	event->error = opening->error ?: BPF_CORE_READ(sock, sk_err);
	if (protocol != PROTOCOL_UNIX)
		read_local_end(event, sock);
	/* A gate acts only for a process under a seccomp filter. */
	const struct task_struct *task = bpf_get_current_task_btf();
	if (protocol == PROTOCOL_TCP && task->seccomp.mode)
		__builtin_memcpy(event->requested, event->peer.bytes, sizeof(event->requested));
	if (protocol != PROTOCOL_UNIX && !opening->unconnected)
		read_inet_peer(&event->peer, sock);
	return true;
}

static __noinline void open_connection(struct run_state *run, const struct opening *opening)
{
	const __u32 owner = DRAFT_SYSCALL;
	__u64 key = (__u64)opening->socket.sock;
	struct connection *earlier = bpf_map_lookup_elem(&connections, &key);
	struct draft *draft = bpf_map_lookup_elem(&drafts, &owner);

	if (earlier && (!opening->error || earlier->inode != opening->socket.inode))
		close_connection(owner, key, earlier);
	if (!draft)
		return;
	struct connection *connection = (void *)draft->bytes;
	__builtin_memset(connection, 0, sizeof(*connection));
	fill_header(&connection->event.header, opening->error ? EVENT_CLOSE : EVENT_CONNECT);
	if (!describe_connection(connection, opening))
		return;
	if (run->flags & RUN_ATTACHED) {
		emit_ancestry(run, bpf_get_current_task_btf());
		if (connection->event.protocol != PROTOCOL_UNIX &&
		    ((__be16 *)connection->event.peer.bytes)[1] == bpf_htons(DNS_PORT))
			connection->event.content = CONTENT_DNS;
	}
	connection->cgroup = run->cgroup;
	connection->serial = run->serial;
	connection->inode = opening->socket.inode;
	if (!opening->error) {
		if (run->open_connections < CONNECTIONS_PER_RUN_MAX &&
		    !bpf_map_update_elem(&connections, &key, connection, BPF_NOEXIST))
			__sync_fetch_and_add(&run->open_connections, 1);
		else
			count_loss(run, EVENT_CLOSE);
	}
	emit_event(run, &connection->event, sizeof(connection->event), !(run->flags & RUN_HAS_GATE));
}

/* If a jail's gate is in the attached cgroup too, its connect() on the jail's socket was seen first. */
static __attribute__((unused)) __noinline void
hand_to_caller(struct run_state *run, struct connection *connection, const struct user_address *address)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct connection_event *event = &connection->event;

	if (!task->seccomp.mode || event->header.process.pid == (__u32)task->tgid ||
	    event->offsets[CHUNK_SENT])
		return;
	fill_header(&event->header, EVENT_CONNECT);
	bpf_probe_read_user(event->requested, address->length < 28 ? 16 : 28, address->bytes);
	emit_ancestry(run, task);
	emit_event(run, event, sizeof(*event), true);
}

static __always_inline void note_connect(struct run_state *run, const struct call *call, long result)
{
	struct opening opening = { .address = { (void *)call->arguments[1], call->arguments[2] } };

	if (!socket_of_fd(&opening.socket, call->arguments[0]))
		return;
	const struct sock *sock = opening.socket.sock;
	bool is_tcp = protocol_of(sock) == PROTOCOL_TCP;
	struct connection *known = is_tcp ? find_connection(run, &opening.socket) : NULL;
	if (known && run->flags & RUN_ATTACHED && (result == 0 || result == -EINPROGRESS))
		hand_to_caller(run, known, &opening.address);
	/* A program may call connect() again to learn how the first one went. */
	if (known)
		return;
	/* An interrupted TCP connect goes on in the background. */
	bool under_way = result == -EINPROGRESS ||
	                 (is_tcp && BPF_CORE_READ(sock, __sk_common.skc_state) != BPF_TCP_CLOSE);
	if (result < 0 && !under_way) {
		/* The gate records these, as Landlock does its refusals. Resolvers try sockets that are not
		 * there. */
		if (run->flags & RUN_HAS_GATE || result == -EACCES || result == -EPERM || !is_tcp)
			return;
		opening.error = -result;
	}
	open_connection(run, &opening);
}
