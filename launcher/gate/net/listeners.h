/* Whose socket would take a connection: the jail's own, or another program's.
 *
 * A remembered port or path proves nothing, since anyone may hold it by now. So the gate remembers the
 * cookies of the jail's listeners, which are never reused, and asks the kernel at each connect. */
#pragma once

#include "launcher/gate/core/call.h"
#include "launcher/gate/net/endpoint.h"

enum owner {
	OWNER_NOBODY,
	OWNER_JAIL,
	OWNER_STRANGER,
	/* The kernel would not say. */
	OWNER_UNKNOWN,
};

#define OWNER_UNKNOWN_REASON "this kernel does not tell who listens there (it lacks sock_diag)"

void listeners_add(struct gate *gate, int fd);
bool listeners_have_inode(const struct gate *gate, uint64_t inode);
enum owner listeners_tcp_owner(struct gate *gate, const struct endpoint *at);
/* Whether it is certain that no other program has this UDP port. */
bool listeners_udp_port_is_closed(struct gate *gate, const struct endpoint *at);
/* `file` is an O_PATH descriptor of a socket file, or -1 for the abstract name in `address`. */
enum owner listeners_unix_owner(const struct call *call, int file, const struct socket_address *address,
                                int type);
void listeners_close(struct gate *gate);
