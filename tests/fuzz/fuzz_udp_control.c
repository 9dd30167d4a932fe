/* The control messages of a sendmsg(), after one byte that gives the room for those of a recvmsg(). */
#include <assert.h>

#include "common/cleanup.h"
#include "launcher/gate/udp/control.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct udp_socket receiver = { 0 };

	if (size == 0)
		return 0;
	udp_set_option(&receiver, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
	udp_set_option(&receiver, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
	udp_set_option(&receiver, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);

	AUTO(buffer_free) struct buffer control = BUFFER_UP_TO(data[0]);
	struct endpoint to = endpoint_loopback(AF_INET6, 9);
	struct udp_header sent = udp_header_for(&receiver, &to), received = { 0 };

	(void)udp_control_read(CURSOR_OVER(data + 1, size - 1), &sent);
	assert(endpoint_equals(&sent.to, &to));
	if (udp_control_write(&receiver, &sent, &control)) {
		assert(udp_control_read(CURSOR_OVER(control.data, control.length), &received) == 0);
		assert(received.hop_limit == sent.hop_limit && received.traffic_class == sent.traffic_class);
	}
	assert(!control.overflowed);
	return 0;
}
