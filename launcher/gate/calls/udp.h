/* What the handlers of calls on the jail's UDP sockets share. udp/udp_socket.h says how these work. */
#pragma once

#include "launcher/gate/udp/forward.h"

/* Even with real UDP the gate must see lookups, or it could not tell which address a name stands for. So a
 * real socket that turns to port 53, the call's first argument, is replaced. NULL on failure. */
struct udp_socket *udp_replace_real(struct call *call);
/* Reads a peer's address as a UDP socket does, and notes the caller as the socket's user. */
int udp_read_peer(struct udp_socket *udp, struct call *call, const struct socket_address *address,
                  struct endpoint *peer);
int udp_answer_connect(struct udp_socket *udp, struct call *call, const struct socket_address *address);
int udp_answer_bind(struct udp_socket *udp, struct call *call);
