/* The relay, for connections on which the address does not tell the host: one address of a CDN serves
 * thousands of names, and a proxy serves them all.
 *
 * The gate connects the caller's socket to a listener of its own on loopback. It peeks at what the client
 * sends, and dials the real peer only once a name has been read and allowed. TLS is never terminated. */
#pragma once

#include "launcher/gate/net/connection.h"

/* Connects `fd`, the caller's socket, and returns what connect() did. From 0 or -EINPROGRESS on, the relay
 * writes the connection's events. */
int relay_start(struct gate *gate, const struct connection *connection, int fd, int family);
/* The real peer of the jail's socket with this inode. False if it is not relayed. */
bool relay_peer_of(const struct gate *gate, uint64_t inode, struct socket_address *peer);
bool relays_tick(struct gate *gate);
/* Whether a client's last bytes have yet to be passed on. */
bool relays_are_sending(const struct gate *gate);
void relays_close(struct gate *gate);
