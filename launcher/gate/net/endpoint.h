/* Socket addresses, between the kernel's forms and the policy's. No system calls. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "common/json.h"
#include "policy/host.h"

struct socket_address {
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
		struct sockaddr_storage storage;
	};
	socklen_t length;
};

struct endpoint {
	struct address address;
	uint16_t port;
	/* The interface of a link-local address. */
	uint32_t scope;
};

/* -EAFNOSUPPORT or -EINVAL unless it is a whole IPv4 or IPv6 address. */
int endpoint_parse(const struct socket_address *from, struct endpoint *endpoint);
/* For a socket of this family. Only AF_INET6 can hold an IPv6 address. */
struct socket_address endpoint_for_family(const struct endpoint *endpoint, int family);
bool endpoint_equals(const struct endpoint *one, const struct endpoint *other);
/* AF_INET for a mapped address too. */
int endpoint_family(const struct endpoint *endpoint);
/* The last four bytes of an IPv4 address, or all sixteen. */
const uint8_t *address_native_bytes(const struct address *address, size_t *length);
struct endpoint endpoint_loopback(int family, uint16_t port);
/* 0.0.0.0 or ::. */
bool address_is_wildcard(const struct address *address);

/* "name:443", or with no name "192.0.2.1:443" or "[2001:db8::1]:443". */
struct endpoint_text {
	char text[HOST_NAME_SIZE + 8];
};
struct endpoint_text endpoint_describe(const struct endpoint *endpoint, const char *name);
void endpoint_put_json(struct json_writer *json, const struct endpoint *endpoint, const char *address_key,
                       const char *port_key);
