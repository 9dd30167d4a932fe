#include "launcher/gate/net/endpoint.h"

#include <stdio.h>
#include <string.h>

#define IPV4_OFFSET 12

int endpoint_parse(const struct socket_address *from, struct endpoint *endpoint)
{
	*endpoint = (struct endpoint){ 0 };
	if (from->any.sa_family == AF_INET) {
		endpoint->address = address_from_ipv4(&from->ipv4.sin_addr);
		endpoint->port = ntohs(from->ipv4.sin_port);
		return from->length < sizeof(from->ipv4) ? -EINVAL : 0;
	}
	if (from->any.sa_family != AF_INET6)
		return -EAFNOSUPPORT;
	memcpy(endpoint->address.bytes, &from->ipv6.sin6_addr, sizeof(endpoint->address.bytes));
	endpoint->port = ntohs(from->ipv6.sin6_port);
	if (from->length >= sizeof(from->ipv6))
		endpoint->scope = from->ipv6.sin6_scope_id;
	return from->length < offsetof(struct sockaddr_in6, sin6_scope_id) ? -EINVAL : 0;
}

struct socket_address endpoint_for_family(const struct endpoint *endpoint, int family)
{
	struct socket_address to = { .storage.ss_family = (sa_family_t)family };

	if (family == AF_INET) {
		memcpy(&to.ipv4.sin_addr, endpoint->address.bytes + IPV4_OFFSET, sizeof(to.ipv4.sin_addr));
		to.ipv4.sin_port = htons(endpoint->port);
		to.length = sizeof(to.ipv4);
	} else {
		memcpy(&to.ipv6.sin6_addr, endpoint->address.bytes, sizeof(to.ipv6.sin6_addr));
		to.ipv6.sin6_port = htons(endpoint->port);
		to.ipv6.sin6_scope_id = endpoint->scope;
		to.length = sizeof(to.ipv6);
	}
	return to;
}

bool endpoint_equals(const struct endpoint *one, const struct endpoint *other)
{
	return one->port == other->port && address_equals(&one->address, &other->address);
}

int endpoint_family(const struct endpoint *endpoint)
{
	return address_is_ipv4(&endpoint->address) ? AF_INET : AF_INET6;
}

const uint8_t *address_native_bytes(const struct address *address, size_t *length)
{
	size_t offset = address_is_ipv4(address) ? IPV4_OFFSET : 0;

	*length = sizeof(address->bytes) - offset;
	return address->bytes + offset;
}

struct endpoint endpoint_loopback(int family, uint16_t port)
{
	struct endpoint endpoint = { .address.bytes[15] = 1, .port = port };

	if (family == AF_INET)
		endpoint.address = address_from_ipv4((uint8_t[]){ 127, 0, 0, 1 });
	return endpoint;
}

bool address_is_wildcard(const struct address *address)
{
	size_t length = 0;
	const uint8_t *bytes = address_native_bytes(address, &length);

	return memcmp(bytes, &in6addr_any, length) == 0;
}

struct endpoint_text endpoint_describe(const struct endpoint *endpoint, const char *name)
{
	bool bracketed = !name && endpoint_family(endpoint) == AF_INET6;
	char address[INET6_ADDRSTRLEN];
	struct endpoint_text described;

	address_format(&endpoint->address, address);
	snprintf(described.text, sizeof(described.text), bracketed ? "[%s]:%u" : "%s:%u",
	         name ? name : address, endpoint->port);
	return described;
}

void endpoint_put_json(struct json_writer *json, const struct endpoint *endpoint, const char *address_key,
                       const char *port_key)
{
	char address[INET6_ADDRSTRLEN];

	address_format(&endpoint->address, address);
	json_put_string(json, address_key, address);
	json_put_int(json, port_key, endpoint->port);
}
