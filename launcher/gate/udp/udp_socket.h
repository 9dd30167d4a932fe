/* The jail's UDP sockets, which the gate emulates.
 *
 * A real UDP socket can name a peer in each sendmsg(), where no filter can read it, so the jail gets none.
 * It gets one end of a SEQPACKET pair, which leads to the gate whatever address is given. Addresses and
 * ports exist only in the gate's table, so no datagram can reach another program, or come from one.
 *
 * read(), write() and poll() work on the pair as they are. The calls that carry an address are answered by
 * the gate. As that guards nothing, the same calls on other sockets simply continue. */
#pragma once

#include "launcher/gate/core/caller.h"
#include "launcher/gate/net/endpoint.h"

/* Over IPv6; IPv4's header leaves 20 bytes less. */
#define UDP_PAYLOAD_MAX 65527
#define UDP_OPTIONS_MAX 16

/* What the IP and UDP headers of a datagram would say. */
struct udp_header {
	struct endpoint from, to;
	uint8_t hop_limit, traffic_class;
};

struct udp_socket {
	/* By the inode of the jail's end. */
	struct entry entry;
	struct gate *gate;
	/* The gate's end. */
	struct watch watch;
	int family;
	/* The latest process to use it. */
	struct identity *who;

	/* Port 0 until it is bound. A connect narrows a wildcard `bound` address to `local`. */
	struct endpoint local;
	struct address bound;
	bool shares_port;
	LIST_ENTRY(udp_socket) port_link;
	struct endpoint peer;
	bool is_connected;

	/* All are kept to be read back, but only some have an effect. */
	struct udp_option {
		int level, name, value;
	} options[UDP_OPTIONS_MAX];
	size_t option_count;

	/* The headers of what the jail may not have read yet, oldest first, and how many bytes it was ever
	 * given.
	 */
	TAILQ_HEAD(udp_batches, udp_batch) batches;
	size_t batch_count;
	uint64_t delivered;
};

/* Makes a socket, and gives the jail's end to the caller: as the call's result, or if `number` is not -1,
 * in place of that descriptor. `on_input` gets the socket as its watch's context. */
int udp_socket_open(struct call *call, int family, int flags, int number, watch_handler on_input,
                    struct udp_socket **opened);
void udp_socket_close(struct udp_socket *udp);
struct udp_socket *udp_socket_find(const struct gate *gate, uint64_t inode);
/* The one that is the call's first argument, or NULL. */
struct udp_socket *udp_socket_of(const struct call *call);
bool udp_sockets_are_open(const struct gate *gate);
void udp_sockets_close(struct gate *gate);

/* These give the errors that the kernel would. Port 0 asks for a free one. */
int udp_bind(struct udp_socket *udp, const struct endpoint *local);
void udp_bind_if_unbound(struct udp_socket *udp);
/* The socket that would get a datagram for an address of this machine, or NULL. */
struct udp_socket *udp_receiver(struct gate *gate, const struct udp_header *header);

int udp_option(const struct udp_socket *udp, int level, int name);
void udp_set_option(struct udp_socket *udp, int level, int name, int value);

/* Queues a datagram for the jail. As with real UDP, a reader that has fallen behind loses it. */
void udp_deliver(struct udp_socket *udp, const struct udp_header *header, const void *bytes, size_t length);
/* Receives from `fd`, the jail's end, without waiting. Returns the datagram's length, or -errno. */
int udp_receive(struct udp_socket *udp, int fd, bool peek, uint8_t bytes[UDP_PAYLOAD_MAX],
                struct udp_header *header);
