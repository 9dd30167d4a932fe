/* Reaching the jail's sockets where pidfd_getfd() is refused, as under Docker's default filter.
 *
 * There socket() is trapped too. The gate makes the socket, hands it in, and keeps a copy on which it
 * can later connect or listen, with the caller's options and epoll registrations intact. A copy would
 * keep a closed socket open, so it is given up as soon as the socket has connected or listens. The rest
 * are found by looking through /proc for sockets that the jail no longer holds. */
#pragma once

#include "launcher/gate/call.h"

/* Answers socket(). */
int64_t custody_make_socket(struct call *call);
/* Takes over `fd`, a socket that the caller has just been given as `number`. */
void custody_keep(const struct call *call, int fd, int number);
/* A new descriptor for the caller's socket. -ENOKEY if it is one that is not kept. */
int custody_find(const struct call *call, int number);

/* The rest do nothing for a socket that is not kept. */

/* The gate needs it no more, or will not once its TCP handshake has succeeded. */
void custody_release(struct gate *gate, int fd);
void custody_release_when_connected(struct gate *gate, int fd);
/* Before a bind: frees the addresses of sockets that only the gate still holds. */
void custody_before_bind(const struct call *call);
bool custody_tick(struct gate *gate);
void custody_close(struct gate *gate);
