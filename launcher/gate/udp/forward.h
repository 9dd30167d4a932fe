/* Where a datagram of the jail's goes: to the gate's DNS, to another of the jail's sockets, or nowhere. */
#pragma once

#include "launcher/gate/udp/udp_socket.h"

/* Returns 0, or the error for the sender, which must be bound. */
int udp_forward(struct udp_socket *udp, struct udp_header header, const void *bytes, size_t length);
/* Forwards what the jail has sent without a trapped call. Call it first, to keep datagrams in order. */
void udp_flush(struct udp_socket *udp);
/* The handler for the gate's end of a socket. */
void udp_on_input(struct watch *watch, uint32_t epoll_events);
/* NULL disconnects. */
int udp_connect(struct udp_socket *udp, const struct endpoint *peer);
