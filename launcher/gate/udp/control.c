#include "launcher/gate/udp/control.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "launcher/gate/net/netlink.h"

#define DEFAULT_HOP_LIMIT 64

struct udp_header udp_header_for(const struct udp_socket *udp, const struct endpoint *to)
{
	bool is_ipv4 = endpoint_family(to) == AF_INET;
	int level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
	int hop_limit = udp_option(udp, level, is_ipv4 ? IP_TTL : IPV6_UNICAST_HOPS);

	return (struct udp_header){
		.from = udp->local,
		.to = *to,
		.hop_limit = hop_limit < 0 ? DEFAULT_HOP_LIMIT : (uint8_t)hop_limit,
		.traffic_class = (uint8_t)MAX(0, udp_option(udp, level, is_ipv4 ? IP_TOS : IPV6_TCLASS)),
	};
}

static bool is(const struct cmsghdr *message, int level, int type)
{
	return message->cmsg_level == level && message->cmsg_type == type;
}

static int apply(const struct cmsghdr *message, struct cursor data, struct udp_header *header)
{
	struct address source = header->from.address;

	if (is(message, IPPROTO_IP, IP_TTL) || is(message, IPPROTO_IPV6, IPV6_HOPLIMIT)) {
		header->hop_limit = (uint8_t)cursor_little_endian(&data, 1);
	} else if (is(message, IPPROTO_IP, IP_TOS) || is(message, IPPROTO_IPV6, IPV6_TCLASS)) {
		header->traffic_class = (uint8_t)cursor_little_endian(&data, 1);
	} else if (is(message, IPPROTO_IP, IP_PKTINFO) && data.left == sizeof(struct in_pktinfo)) {
		source = address_from_ipv4(data.next + offsetof(struct in_pktinfo, ipi_spec_dst));
	} else if (is(message, IPPROTO_IPV6, IPV6_PKTINFO) && data.left >= sizeof(struct in6_pktinfo)) {
		memcpy(source.bytes, data.next, sizeof(source.bytes));
	}
	if (!address_is_wildcard(&source))
		header->from.address = source;
	return data.overrun ? -EINVAL : 0;
}

int udp_control_read(struct cursor control, struct udp_header *header)
{
	for (struct cmsghdr message; control.left >= sizeof(message);) {
		memcpy(&message, cursor_bytes(&control, sizeof(message)), sizeof(message));
		if (message.cmsg_len < sizeof(message) || message.cmsg_len - sizeof(message) > control.left)
			return -EINVAL;

		int r = apply(&message, cursor_slice(&control, message.cmsg_len - sizeof(message)), header);
		if (r < 0)
			return r;
		cursor_bytes(&control, MIN(control.left, CMSG_ALIGN(message.cmsg_len) - message.cmsg_len));
	}
	return 0;
}

/* As in the kernel, a message that does not fit is cut, unless even its header would be. */
static bool put(struct buffer *control, int level, int type, const void *data, size_t size)
{
	size_t room = control->limit - control->length;
	struct cmsghdr message = { .cmsg_len = MIN(CMSG_LEN(size), room),
		                   .cmsg_level = level,
		                   .cmsg_type = type };
	uint8_t whole[CMSG_SPACE(sizeof(struct in6_pktinfo))] = { 0 };

	memcpy(mempcpy(whole, &message, sizeof(message)), data, size);
	if (room >= sizeof(message))
		buffer_append(control, whole, MIN(CMSG_SPACE(size), room));
	return room >= CMSG_LEN(size);
}

bool udp_control_write(const struct udp_socket *udp, const struct udp_header *header, struct buffer *control)
{
	struct in6_pktinfo ipv6 = { .ipi6_ifindex = LOOPBACK_INTERFACE };
	struct sockaddr_in to = endpoint_for_family(&header->to, AF_INET).ipv4;
	struct in_pktinfo ipv4 = { LOOPBACK_INTERFACE, to.sin_addr, to.sin_addr };
	int hop_limit = header->hop_limit, traffic_class = header->traffic_class;
	bool is_ipv4 = endpoint_family(&header->to) == AF_INET, fits = true;

	memcpy(&ipv6.ipi6_addr, header->to.address.bytes, sizeof(ipv6.ipi6_addr));
	if (udp_option(udp, IPPROTO_IPV6, IPV6_RECVPKTINFO))
		fits &= put(control, IPPROTO_IPV6, IPV6_PKTINFO, &ipv6, sizeof(ipv6));
	if (!is_ipv4 && udp_option(udp, IPPROTO_IPV6, IPV6_RECVHOPLIMIT))
		fits &= put(control, IPPROTO_IPV6, IPV6_HOPLIMIT, &hop_limit, sizeof(hop_limit));
	if (!is_ipv4 && udp_option(udp, IPPROTO_IPV6, IPV6_RECVTCLASS))
		fits &= put(control, IPPROTO_IPV6, IPV6_TCLASS, &traffic_class, sizeof(traffic_class));
	if (is_ipv4 && udp_option(udp, IPPROTO_IP, IP_PKTINFO))
		fits &= put(control, IPPROTO_IP, IP_PKTINFO, &ipv4, sizeof(ipv4));
	if (is_ipv4 && udp_option(udp, IPPROTO_IP, IP_RECVTTL))
		fits &= put(control, IPPROTO_IP, IP_TTL, &hop_limit, sizeof(hop_limit));
	if (is_ipv4 && udp_option(udp, IPPROTO_IP, IP_RECVTOS))
		fits &= put(control, IPPROTO_IP, IP_TOS, &header->traffic_class,
		            sizeof(header->traffic_class));
	return fits;
}
