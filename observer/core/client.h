/* One launcher's connection, from its registration to the end of its run. */
#pragma once

#include <stdint.h>

struct client_limits {
	uint32_t ring_size;
	unsigned runs_per_user;
};

/* Takes the socket, and serves it in a new thread. */
void client_accept(int socket, const struct client_limits *limits);
