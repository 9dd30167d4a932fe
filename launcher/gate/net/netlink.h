/* Questions to the kernel about routes and sockets. It answers them within the send, so none waits. */
#pragma once

#include "launcher/gate/core/state.h"
#include "launcher/gate/net/endpoint.h"

struct route {
	/* What a connect would fail with at once, or 0. */
	int error;
	/* The address is this machine's. Also set if the kernel could not be asked. */
	bool is_local;
	struct address source;
};

struct route netlink_route(struct gate *gate, const struct endpoint *to);

/* The cookie of the TCP or UDP socket that would take what this machine sends there; -ENOENT if none would.
 */
int netlink_receiver(struct gate *gate, int protocol, const struct endpoint *at, uint64_t *cookie);

struct listed_socket {
	uint64_t cookie;
	/* The rest is for unix sockets. A file has the low half of its inode, and its superblock's device. */
	uint32_t socket_inode;
	int type;
	bool receives;
	uint32_t inode;
	dev_t device;
	const char *name;
	size_t name_length;
};

typedef void (*socket_visitor)(const struct listed_socket *socket, void *context);

/* Visits the listening sockets of a family; with `any_state`, the others too. */
int netlink_list_sockets(struct gate *gate, int family, bool any_state, socket_visitor visit, void *context);
/* Visits one unix socket, if it still exists. That costs far less than a listing. */
int netlink_unix_socket(struct gate *gate, uint32_t socket_inode, uint64_t cookie, socket_visitor visit,
                        void *context);
void netlink_close(struct gate *gate);

/* The same in every network namespace. */
#define LOOPBACK_INTERFACE 1
