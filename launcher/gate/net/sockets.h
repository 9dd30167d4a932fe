/* Working on a socket that the jail also holds, and can change at any moment. */
#pragma once

#include "launcher/gate/core/call.h"
#include "launcher/gate/net/endpoint.h"

#define AUTO_CLOSE_SOCKET AUTO(socket_close)

/* The socket address at argument `index`, whose length is the next argument. */
int call_read_address(const struct call *call, unsigned index, struct socket_address *address);
int call_read_address_at(const struct call *call, uint64_t place, socklen_t length,
                         struct socket_address *address);
/* Hands an address back as getsockname() does. `length_at` holds the room at `place`. */
int call_write_address(const struct call *call, uint64_t place, uint64_t length_at,
                       const struct socket_address *address);

/* None of these waits, whatever flags and options the jail sets meanwhile. A blocking socket gets the
 * outcome of its handshake if that is over at once, as on loopback. `local` may be NULL. */
int socket_connect(int fd, const struct socket_address *address, struct endpoint *local);
void socket_close(int *fd);
/* What another connect() would say: EALREADY during the handshake, then 0 or its error, then EISCONN. */
int socket_finish_connect(int fd);
/* Between these two, a system call that sleeps is soon interrupted. */
void watchdog_arm(void);
void watchdog_disarm(void);
int watchdog_open(void);
void watchdog_close(void);

/* An option of type int, or -errno. */
int socket_option(int fd, int level, int name);
int socket_set_option(int fd, int level, int name, int value);
uint64_t socket_cookie(int fd);
uint64_t socket_inode(int fd);
/* TCP_CLOSE, TCP_LISTEN and so on, or -errno. */
int socket_tcp_state(int fd);
bool socket_is_blocking(int fd);
/* When a blocking call that starts now gives up, under SO_SNDTIMEO or SO_RCVTIMEO. */
int64_t socket_deadline_us(int fd, int timeout_option);
int socket_local_address(int fd, struct socket_address *address);
int socket_local_endpoint(int fd, struct endpoint *endpoint);
