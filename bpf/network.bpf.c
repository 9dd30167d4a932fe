/* The network rules of an attached cgroup. The kernel runs these programs for its sockets alone.
 *
 * A TCP connect is judged twice: at the call, which gives the caller an error, and at the first packet,
 * when the peer is final. Datagrams are judged as they leave, since connecting a UDP socket sends nothing,
 * and resolvers do it just to sort their answers. */
#include <linux/errno.h>

#include "bpf/network_rules.h"

#define AF_INET 2
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define UDP_HEADER_SIZE 8
#define TCP_FLAGS_AT 13
#define TCP_SYN 0x02
#define TCP_ACK 0x10

enum {
	DROP,
	PASS
};

struct flow {
	struct address_key source, destination;
	__u16 source_port, destination_port;
	__u16 protocol;
	/* Of the IP header. */
	__u16 size;
};

struct socket_note {
	__u8 is_judged;
	__u8 is_refused;
	/* So that a stream of packets is one event: the mode, and a digest of the peer, that were reported.
	 */
	__u8 reported_mode;
	__u32 reported_peer;
};

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct socket_note);
} socket_notes SEC(".maps");

struct network_refusal {
	struct refusal_event event;
	char name[sizeof(((struct name_key *)0)->bytes)];
};

/* Returns an event for the caller to complete and submit, or NULL. */
static __always_inline struct network_refusal *begin_refusal(const struct decision *decision,
                                                             enum refusal_kind kind, const struct flow *flow,
                                                             bool has_process)
{
	struct run_state *run = count_refusal(decision);

	if (!run)
		return NULL;
	if (has_process)
		emit_ancestry(run, bpf_get_current_task_btf());
	struct network_refusal *refusal = reserve_event(run, EVENT_REFUSAL, sizeof(*refusal));
	if (!refusal)
		return NULL;
	struct refusal_event *event = &refusal->event;
	__builtin_memset(refusal, 0, sizeof(*refusal));
	event->header.kind = EVENT_REFUSAL;
	event->header.time_ns = bpf_ktime_get_ns();
	if (has_process)
		fill_header(&event->header, EVENT_REFUSAL);
	event->kind = kind;
	event->is_enforced = decision->mode == MODE_ENFORCE;
	if (flow) {
		__builtin_memcpy(event->address,
		                 kind == REFUSED_INBOUND ? flow->source.words : flow->destination.words, 16);
		event->port = flow->destination_port;
	}
	return refusal;
}

static __always_inline int outcome_of_refusal(const struct decision *decision)
{
	return decision->mode == MODE_ENFORCE ? DROP : PASS;
}

static __noinline int refuse(const struct decision *decision, enum refusal_kind kind, const struct flow *flow,
                             __u64 conn)
{
	/* A packet may be sent in the time of whichever task was interrupted. */
	bool has_process = kind != REFUSED_OPEN_CONNECTION && kind != REFUSED_INBOUND &&
	                   is_inside(decision, bpf_get_current_task_btf()->cgroups->dfl_cgrp);
	struct network_refusal *refusal = begin_refusal(decision, kind, flow, has_process);

	if (refusal) {
		refusal->event.conn = conn;
		bpf_ringbuf_submit(refusal, BPF_RB_NO_WAKEUP);
	}
	return outcome_of_refusal(decision);
}

static __always_inline bool is_news(struct socket_note *note, const struct decision *decision, __u32 peer)
{
	if (!note)
		return true;
	bool was_reported = note->reported_mode == decision->mode && note->reported_peer == peer;
	note->reported_mode = decision->mode;
	note->reported_peer = peer;
	return !was_reported;
}

static __always_inline struct socket_note *note_of(struct bpf_sock *socket)
{
	return bpf_sk_storage_get(&socket_notes, socket, NULL, BPF_SK_STORAGE_GET_F_CREATE);
}

static __always_inline bool is_ipv4(const struct address_key *address)
{
	return !address->words[0] && !address->words[1] && address->words[2] == IPV4_MARK;
}

static __always_inline bool is_loopback(const struct address_key *address)
{
	const struct address_entry *place = bpf_map_lookup_elem(&rule_addresses, address);

	return place && place->reach == REACH_LOOPBACK;
}

/* The verifier lets nothing read a socket's own fields through these pointers, so it is made a number. */
static __always_inline const struct sock *kernel_socket(const struct bpf_sock *socket)
{
	const struct sock *sock = NULL;

	bpf_probe_read_kernel(&sock, sizeof(sock), &socket);
	return sock;
}

enum receiver {
	RECEIVER_NONE,
	RECEIVER_INSIDE,
	RECEIVER_OUTSIDE,
};

/* Whose socket would get this flow, which is to a loopback address. */
static __noinline enum receiver find_receiver(void *context, const struct decision *decision,
                                              const struct flow *flow)
{
	struct bpf_sock_tuple tuple = {};
	__u32 size = sizeof(tuple.ipv6);

	if (is_ipv4(&flow->destination)) {
		size = sizeof(tuple.ipv4);
		tuple.ipv4.saddr = flow->source.words[3];
		tuple.ipv4.daddr = flow->destination.words[3] ?: bpf_htonl(0x7f000001);
		tuple.ipv4.sport = bpf_htons(flow->source_port);
		tuple.ipv4.dport = bpf_htons(flow->destination_port);
	} else {
		__builtin_memcpy(tuple.ipv6.saddr, flow->source.words, 16);
		tuple.ipv6.daddr[3] = bpf_htonl(1);
		tuple.ipv6.sport = bpf_htons(flow->source_port);
		tuple.ipv6.dport = bpf_htons(flow->destination_port);
	}
	struct bpf_sock *found = flow->protocol == IPPROTO_TCP
	                                 ? bpf_sk_lookup_tcp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0)
	                                 : bpf_sk_lookup_udp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0);
	if (!found)
		return RECEIVER_NONE;
	const struct sock *sock = kernel_socket(found);
	const struct cgroup *owner = BPF_CORE_READ(sock, sk_cgrp_data.cgroup);
	bpf_sk_release(found);
	return is_inside(decision, owner) ? RECEIVER_INSIDE : RECEIVER_OUTSIDE;
}

static __always_inline int judge_connect(struct bpf_sock_addr *call, struct flow *flow)
{
	struct decision decision;

	flow->protocol = IPPROTO_TCP;
	flow->destination_port = bpf_ntohs(call->user_port);
	if (call->type != SOCK_STREAM || !decision_begin(&decision) ||
	    rules_allow_peer(&flow->destination, flow->destination_port, false))
		return PASS;
	enum receiver receiver =
	        is_loopback(&flow->destination) ? find_receiver(call, &decision, flow) : RECEIVER_OUTSIDE;
	if (receiver == RECEIVER_OUTSIDE)
		return refuse(&decision, REFUSED_CONNECT, flow, bpf_get_socket_cookie(call));
	if (receiver == RECEIVER_INSIDE || decision.mode != MODE_ENFORCE)
		return PASS;
	/* As if it had been tried, which it is not: a firewall rule could lead it somewhere. */
	bpf_set_retval(-ECONNREFUSED);
	return DROP;
}

SEC("cgroup/connect4")
int on_connect4(struct bpf_sock_addr *call)
{
	struct flow flow = { .destination = IPV4_KEY(call->user_ip4) };

	return judge_connect(call, &flow);
}

SEC("cgroup/connect6")
int on_connect6(struct bpf_sock_addr *call)
{
	struct flow flow = { .destination = { WHOLE_ADDRESS,
		                              { call->user_ip6[0], call->user_ip6[1], call->user_ip6[2],
		                                call->user_ip6[3] } } };

	return judge_connect(call, &flow);
}

static __always_inline bool is_plain(__u32 type, __u32 protocol)
{
	return (type == SOCK_STREAM && protocol == IPPROTO_TCP) ||
	       (type == SOCK_DGRAM && protocol == IPPROTO_UDP);
}

SEC("cgroup/sock_create")
int on_new_socket(struct bpf_sock *socket)
{
	struct decision decision;

	if (!decision_begin(&decision) || is_plain(socket->type, socket->protocol))
		return PASS;
	/* Go asks for MPTCP first, and does without. */
	if (socket->type == SOCK_STREAM)
		return outcome_of_refusal(&decision);
	return refuse(&decision, REFUSED_SOCKET, NULL, 0);
}

/* False for a packet with IP options or extension headers, which could route it past its destination. */
static __always_inline bool read_flow(struct __sk_buff *packet, struct flow *flow)
{
	const __u8 plain_ipv4 = 0x45;
	__u8 first = packet_byte(packet, 0, 0);
	__be16 ports[2] = {};

	flow->source = flow->destination = IPV4_KEY(0);
	if (first == plain_ipv4) {
		flow->size = 20;
		flow->protocol = packet_byte(packet, 9, 0);
		bpf_skb_load_bytes(packet, 12, &flow->source.words[3], 4);
		bpf_skb_load_bytes(packet, 16, &flow->destination.words[3], 4);
	} else if (first >> 4 == 6) {
		flow->size = 40;
		flow->protocol = packet_byte(packet, 6, 0);
		bpf_skb_load_bytes(packet, 8, flow->source.words, 16);
		bpf_skb_load_bytes(packet, 24, flow->destination.words, 16);
	}
	bpf_skb_load_bytes(packet, flow->size, ports, sizeof(ports));
	flow->source_port = bpf_ntohs(ports[0]);
	flow->destination_port = bpf_ntohs(ports[1]);
	return flow->protocol == IPPROTO_TCP || flow->protocol == IPPROTO_UDP;
}

/* The packet's own destination may have been translated by now. */
static __always_inline void read_dialled_peer(const struct sock *sock, struct flow *flow)
{
	flow->destination_port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	flow->destination = IPV4_KEY(BPF_CORE_READ(sock, __sk_common.skc_daddr));
	if (BPF_CORE_READ(sock, __sk_common.skc_family) != AF_INET &&
	    bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(flow->destination.words, 16, &sock->__sk_common.skc_v6_daddr);
}

static __noinline int judge_segment(struct __sk_buff *packet, const struct decision *decision,
                                    struct bpf_sock *socket, struct flow *flow)
{
	const struct sock *sock = kernel_socket(socket);
	bool is_first = socket->state == BPF_TCP_SYN_SENT;

	if (!is_first && (socket->state == BPF_TCP_LISTEN || was_accepted(sock)))
		return PASS;
	struct socket_note *note = note_of(socket);
	if (!note)
		return outcome_of_refusal(decision);
	if (!is_first && note->is_judged && !note->is_refused)
		return PASS;
	read_dialled_peer(sock, flow);
	if (is_first || !note->is_judged) {
		note->is_refused = !rules_allow_peer(&flow->destination, flow->destination_port, !is_first) &&
		                   !(is_loopback(&flow->destination) &&
		                     find_receiver(packet, decision, flow) == RECEIVER_INSIDE);
		note->is_judged = true;
	}
	if (!note->is_refused)
		return PASS;
	/* The call has been reported. */
	if (!is_news(note, decision, 0) || is_first)
		return outcome_of_refusal(decision);
	return refuse(decision, REFUSED_OPEN_CONNECTION, flow, bpf_get_socket_cookie(packet));
}

static __noinline int judge_query(struct __sk_buff *packet, const struct decision *decision,
                                  const struct flow *flow)
{
	struct name_key name = {};
	struct dns_walk walk = { .packet = packet, .name = &name };
	struct dns_header header;
	const struct name_entry *rules = read_question(&walk, flow->size + UDP_HEADER_SIZE, &header);

	/* A packet with a segment size leaves as several, and only the first has been read. */
	if (rules && rules->may_look_up && !packet->gso_size)
		return PASS;
	struct network_refusal *refusal = begin_refusal(decision, REFUSED_LOOKUP, flow, true);
	if (refusal) {
		__be16 type = 0;

		bpf_skb_load_bytes(packet, walk.start + walk.size + 1, &type, sizeof(type));
		refusal->event.detail = bpf_ntohs(type);
		bpf_probe_read_kernel(refusal->name, sizeof(refusal->name), name.bytes);
		bpf_ringbuf_submit(refusal, BPF_RB_NO_WAKEUP);
	}
	return outcome_of_refusal(decision);
}

static __always_inline int judge_datagram(struct __sk_buff *packet, const struct decision *decision,
                                          struct bpf_sock *socket, const struct flow *flow)
{
	const struct address_entry *place = bpf_map_lookup_elem(&rule_addresses, &flow->destination);
	const struct port_entry *port = port_rules(0);
	bool is_local = place && place->reach == REACH_LOOPBACK;
	/* From port 53 it could pass for the resolver's answer. */
	bool could_be_answer = flow->source_port == DNS_PORT;

	if (is_local && !could_be_answer && find_receiver(packet, decision, flow) == RECEIVER_INSIDE)
		return PASS;
	if (port && port->may_send_datagrams && !could_be_answer)
		return PASS;
	/* Docker's resolver is on loopback, where a firewall rule has already changed the port. */
	if (place && place->is_resolver && !could_be_answer &&
	    (flow->destination_port == DNS_PORT || is_local))
		return judge_query(packet, decision, flow);
	if (!is_news(note_of(socket), decision, flow->destination.words[3] ^ flow->destination_port))
		return outcome_of_refusal(decision);
	return refuse(decision, REFUSED_DATAGRAM, flow, 0);
}

static __always_inline struct bpf_sock *socket_of(const struct __sk_buff *packet)
{
	struct bpf_sock *socket = packet->sk;

	return socket ? bpf_sk_fullsock(socket) : NULL;
}

/* A network namespace's sockets for neighbour discovery and the like are in the cgroup that made it. */
static __always_inline bool is_kernels_own(const struct bpf_sock *socket)
{
	const struct sock *sock = kernel_socket(socket);

	return BPF_CORE_READ_BITFIELD_PROBED(sock, sk_kern_sock);
}

SEC("cgroup_skb/egress")
int on_packet_out(struct __sk_buff *packet)
{
	struct bpf_sock *socket = socket_of(packet);
	struct decision decision;
	struct flow flow = {};

	if (!socket || !decision_begin(&decision))
		return PASS;
	if (!is_plain(socket->type, socket->protocol) && is_kernels_own(socket))
		return PASS;
	if (!is_plain(socket->type, socket->protocol) || !read_flow(packet, &flow))
		return is_news(note_of(socket), &decision, 0) ? refuse(&decision, REFUSED_SOCKET, NULL, 0)
		                                              : outcome_of_refusal(&decision);
	return socket->protocol == IPPROTO_TCP ? judge_segment(packet, &decision, socket, &flow)
	                                       : judge_datagram(packet, &decision, socket, &flow);
}

static __always_inline bool is_to_itself(const struct flow *flow)
{
	__u32 difference = 0;

	for (int i = 0; i < 4; i++)
		difference |= flow->source.words[i] ^ flow->destination.words[i];
	return !difference;
}

static __always_inline int judge_inbound(struct __sk_buff *packet, const struct decision *decision,
                                         struct bpf_sock *socket, struct flow *flow, bool is_readable)
{
	__u8 flags = is_readable ? packet_byte(packet, flow->size + TCP_FLAGS_AT, TCP_SYN) : TCP_SYN;

	flow->destination_port = socket->src_port;
	const struct port_entry *port = port_rules(flow->destination_port);
	if ((flags & (TCP_SYN | TCP_ACK)) != TCP_SYN || (port && port->may_listen) ||
	    (is_readable && (is_loopback(&flow->source) || is_to_itself(flow))))
		return PASS;
	return is_news(note_of(socket), decision, 0) ? refuse(decision, REFUSED_INBOUND, flow, 0)
	                                             : outcome_of_refusal(decision);
}

SEC("cgroup_skb/ingress")
int on_packet_in(struct __sk_buff *packet)
{
	struct bpf_sock *socket = socket_of(packet);
	struct decision decision;
	struct flow flow = {};

	if (!socket || !decision_begin(&decision) ||
	    (socket->protocol == IPPROTO_TCP && socket->state != BPF_TCP_LISTEN))
		return PASS;
	bool is_readable = read_flow(packet, &flow);
	if (socket->protocol == IPPROTO_TCP)
		return judge_inbound(packet, &decision, socket, &flow, is_readable);
	const struct address_entry *place = bpf_map_lookup_elem(&rule_addresses, &flow.source);
	if (flow.protocol == IPPROTO_UDP && flow.source_port == DNS_PORT && place && place->is_resolver)
		learn_from_answer(packet, flow.size + UDP_HEADER_SIZE);
	return PASS;
}
