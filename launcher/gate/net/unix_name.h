/* The address of a unix socket as text. */
#pragma once

#include "launcher/gate/net/endpoint.h"

struct unix_name {
	char text[4 * sizeof(struct sockaddr_un)];
};

/* A path as it was given, or "@name" for an abstract one, in which NUL and backslash are written \xNN. */
struct unix_name unix_name_of(const struct socket_address *address);
