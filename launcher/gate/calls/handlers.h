/* What answers each trapped call on a socket. traps.c maps the calls to these. */
#pragma once

#include "launcher/gate/core/call.h"
#include "launcher/gate/net/endpoint.h"

/* connect.c, and the two files that it passes a socket to. Those take over `fd`. */
int64_t answer_connect(struct call *call);
int64_t answer_getpeername(struct call *call);
int64_t connect_tcp(struct call *call, int fd, const struct socket_address *address);
int64_t connect_unix(struct call *call, int fd, const struct socket_address *address);
void unix_waits_close(struct gate *gate);

/* listen.c */
int64_t answer_bind(struct call *call);
int64_t answer_listen(struct call *call);

/* udp.c */
int64_t answer_socket(struct call *call);
int64_t answer_datagram_pair(struct call *call);
int64_t answer_getsockname(struct call *call);
int64_t answer_setsockopt(struct call *call);
int64_t answer_getsockopt(struct call *call);

/* udp_messages.c */
int64_t answer_send(struct call *call);
int64_t answer_receive(struct call *call);
