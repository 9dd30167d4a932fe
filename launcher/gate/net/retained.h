/* Reaching the jail's sockets where pidfd_getfd() is refused, as under Docker's default filter.
 *
 * There socket() is trapped too. The gate makes the socket, hands it in, and keeps a copy on which it
 * can later connect or listen, with the caller's options and epoll registrations intact. A copy would
 * keep a closed socket open, so it is given up as soon as the socket has connected or listens. The rest
 * are found by looking through /proc for sockets that the jail no longer holds. */
#pragma once

#include "launcher/gate/core/call.h"

/* Answers socket(). */
int64_t retained_make_socket(struct call *call);
/* Takes over `fd`, a socket that the caller has just been given as `number`. */
void retained_keep(const struct call *call, int fd, int number);
/* The gate's own descriptor for the socket in the call's first argument, or -errno.
 * -ENOKEY means that the socket is not retained: it has connected or listened already. */
int call_socket(struct call *call);

/* The rest do nothing for a socket that is not kept. */

/* The gate needs it no more, or will not once its TCP handshake has succeeded. */
void retained_release(struct gate *gate, int fd);
void retained_release_when_connected(struct gate *gate, int fd);
/* Before a bind: frees the addresses of sockets that only the gate still holds. */
void retained_before_bind(const struct call *call);
bool retained_tick(struct gate *gate);
void retained_close(struct gate *gate);
