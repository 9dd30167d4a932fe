#include "policy/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/cleanup.h"

#define IPV4(a, b, c, d)                                                                                     \
	{                                                                                                    \
		{                                                                                            \
			[10] = 0xff, 0xff, a, b, c, d                                                        \
		}                                                                                            \
	}
#define IPV4_PREFIX(bits) (96 + (bits))

static const struct address any4 = IPV4(0, 0, 0, 0), loopback4 = IPV4(127, 0, 0, 1);
static const struct address any6 = { { 0 } }, loopback6 = { { [15] = 1 } };
static const struct address nat64 = { { 0, 0x64, 0xff, 0x9b } };

/* The first row that matches decides. */
static const struct {
	struct address network;
	unsigned prefix;
	enum address_kind kind;
} ranges[] = {
	{ IPV4(127, 0, 0, 0), IPV4_PREFIX(8), ADDRESS_LOOPBACK },
	{ IPV4(0, 0, 0, 0), IPV4_PREFIX(32), ADDRESS_LOOPBACK },
	{ IPV4(0, 0, 0, 0), IPV4_PREFIX(8), ADDRESS_INTERNAL },
	{ IPV4(10, 0, 0, 0), IPV4_PREFIX(8), ADDRESS_INTERNAL },
	{ IPV4(100, 64, 0, 0), IPV4_PREFIX(10), ADDRESS_INTERNAL },    /* shared: carriers and VPNs */
	{ IPV4(168, 63, 129, 16), IPV4_PREFIX(32), ADDRESS_INTERNAL }, /* Azure's host agent */
	{ IPV4(169, 254, 0, 0), IPV4_PREFIX(16), ADDRESS_INTERNAL },   /* link-local, cloud metadata */
	{ IPV4(172, 16, 0, 0), IPV4_PREFIX(12), ADDRESS_INTERNAL },
	{ IPV4(192, 0, 0, 0), IPV4_PREFIX(24), ADDRESS_INTERNAL }, /* protocol assignments */
	{ IPV4(192, 168, 0, 0), IPV4_PREFIX(16), ADDRESS_INTERNAL },
	{ IPV4(198, 18, 0, 0), IPV4_PREFIX(15), ADDRESS_INTERNAL }, /* benchmarking */
	{ IPV4(224, 0, 0, 0), IPV4_PREFIX(3), ADDRESS_INTERNAL },   /* multicast, reserved, broadcast */
	{ IPV4(0, 0, 0, 0), IPV4_PREFIX(0), ADDRESS_PUBLIC },
	{ { { 0 } }, 127, ADDRESS_LOOPBACK },         /* :: and ::1 */
	{ { { 0x20, 0x01 } }, 32, ADDRESS_INTERNAL }, /* Teredo tunnels */
	{ { { 0x20, 0x02 } }, 16, ADDRESS_INTERNAL }, /* 6to4 tunnels */
	{ { { 0x20 } }, 3, ADDRESS_PUBLIC },
};

struct address address_from_ipv4(const void *four_bytes)
{
	struct address address = IPV4(0, 0, 0, 0);

	memcpy(address.bytes + 12, four_bytes, 4);
	return address;
}

bool address_parse(const char *text, struct address *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address->bytes) == 1;
	*address = address_from_ipv4(&ipv4);
	return true;
}

void address_format(const struct address *address, char text[INET6_ADDRSTRLEN])
{
	if (!address_is_ipv4(address)) {
		inet_ntop(AF_INET6, address->bytes, text, INET6_ADDRSTRLEN);
		return;
	}
	/* inet_ntop() would call sprintf(), twice for each connect. */
	for (size_t i = 12; i < sizeof(address->bytes); i++) {
		for (unsigned place = 100; place > 0; place /= 10)
			if (address->bytes[i] >= place || place == 1)
				*text++ = (char)('0' + address->bytes[i] / place % 10);
		*text++ = '.';
	}
	text[-1] = '\0';
}

bool address_is_ipv4(const struct address *address)
{
	static const struct address mapped = IPV4(0, 0, 0, 0);

	return memcmp(address->bytes, mapped.bytes, IPV4_PREFIX(0) / 8) == 0;
}

bool address_equals(const struct address *a, const struct address *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

bool address_in_network(const struct address *address, const struct address *network, unsigned prefix)
{
	unsigned whole = prefix / 8, spare = prefix % 8;

	if (memcmp(address->bytes, network->bytes, whole) != 0)
		return false;
	return spare == 0 || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - spare) == 0;
}

struct address address_destination(const struct address *address)
{
	if (address_equals(address, &any4))
		return loopback4;
	if (address_equals(address, &any6))
		return loopback6;
	return address_in_network(address, &nat64, 96) ? address_from_ipv4(address->bytes + 12) : *address;
}

enum address_kind address_kind(const struct address *address)
{
	struct address destination = address_destination(address);

	for (size_t i = 0; i < COUNT_OF(ranges); i++) {
		if (!address_in_network(&destination, &ranges[i].network, ranges[i].prefix))
			continue;
		/* A NAT64 address that embeds 127.0.0.1 leaves this machine all the same. */
		bool translated = address_is_ipv4(&destination) != address_is_ipv4(address);
		return translated && ranges[i].kind == ADDRESS_LOOPBACK ? ADDRESS_INTERNAL : ranges[i].kind;
	}
	return ADDRESS_INTERNAL;
}

bool address_boundary(size_t index, struct address *network, unsigned *prefix)
{
	static const struct address *const single[] = { &any4, &loopback4, &any6, &loopback6 };

	if (index >= COUNT_OF(single) + COUNT_OF(ranges))
		return false;
	*network = index < COUNT_OF(single) ? *single[index] : ranges[index - COUNT_OF(single)].network;
	*prefix = index < COUNT_OF(single) ? 128 : ranges[index - COUNT_OF(single)].prefix;
	return true;
}

struct address address_under_nat64(const struct address *address)
{
	struct address embedded = nat64;

	memcpy(embedded.bytes + 12, address->bytes + 12, 4);
	return embedded;
}
