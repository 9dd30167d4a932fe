/* IP addresses, and what kind of place each one is. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* IPv4 is held in its mapped form, ::ffff:a.b.c.d, so that both spellings are one address. */
struct address {
	uint8_t bytes[16];
};

enum address_kind {
	ADDRESS_PUBLIC,
	/* Also 0.0.0.0 and ::, which the kernel connects to loopback. */
	ADDRESS_LOOPBACK,
	/* Private, shared, link-local, multicast and reserved ranges. */
	ADDRESS_INTERNAL,
};

struct address address_from_ipv4(const void *four_bytes);
bool address_parse(const char *text, struct address *address);
void address_format(const struct address *address, char text[INET6_ADDRSTRLEN]);
bool address_is_ipv4(const struct address *address);
bool address_equals(const struct address *a, const struct address *b);
/* `prefix` counts bits of the 16-byte form. */
bool address_in_network(const struct address *address, const struct address *network, unsigned prefix);
/* Where a connection really goes: loopback for 0.0.0.0 and ::, the embedded address under NAT64. */
struct address address_destination(const struct address *address);
enum address_kind address_kind(const struct address *address);
/* For a table of verdicts by prefix: the networks at whose edges address_kind() or address_destination() can
 * change, but for the IPv4 ones again under NAT64. False past the last. */
bool address_boundary(size_t index, struct address *network, unsigned *prefix);
/* An IPv4 address as NAT64 embeds it. */
struct address address_under_nat64(const struct address *address);
