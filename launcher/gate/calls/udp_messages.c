/* Sending and receiving on the jail's UDP sockets, by the calls that carry an address. */
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "common/cleanup.h"
#include "common/dns.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/calls/udp.h"
#include "launcher/gate/core/parked.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/udp/control.h"

/* sendmmsg() may send fewer than it is given. */
#define BATCH_MAX 64

/* One message, as any of the six calls describes it. All addresses are in the caller. */
struct message {
	struct iovec parts[UIO_MAXIOV];
	size_t part_count;
	uint64_t name_at;
	socklen_t name_length;
	uint64_t name_length_at;
	uint64_t control_at;
	size_t control_length;
	/* The struct msghdr, or 0. */
	uint64_t header_at;
};

static bool is_batch(const struct call *call)
{
	return call->data.nr == SYS_sendmmsg || call->data.nr == SYS_recvmmsg;
}

static int flags_of(const struct call *call)
{
	return call_int(call, call->data.nr == SYS_sendmsg || call->data.nr == SYS_recvmsg ? 2 : 3);
}

static int read_message(const struct call *call, size_t index, struct message *message)
{
	const __u64 *arguments = call->data.args;
	struct msghdr header;

	if (call->data.nr == SYS_sendto || call->data.nr == SYS_recvfrom) {
		message->parts[0] = (struct iovec){ (void *)arguments[1], arguments[2] };
		message->part_count = 1;
		message->name_at = arguments[4];
		message->name_length = (socklen_t)arguments[5];
		message->name_length_at = arguments[5];
		message->header_at = message->control_at = message->control_length = 0;
		return 0;
	}
	message->header_at = arguments[1] + index * sizeof(struct mmsghdr);
	int r = call_read(call, message->header_at, &header, sizeof(header));
	if (r < 0 || header.msg_iovlen > COUNT_OF(message->parts))
		return r < 0 ? r : -EMSGSIZE;
	message->part_count = header.msg_iovlen;
	message->name_at = (uint64_t)header.msg_name;
	message->name_length = header.msg_namelen;
	message->control_at = (uint64_t)header.msg_control;
	message->control_length = header.msg_control ? MIN(header.msg_controllen, UDP_CONTROL_MAX) : 0;
	message->name_length_at = message->header_at + offsetof(struct msghdr, msg_namelen);
	return call_read(call, (uint64_t)header.msg_iov, message->parts,
	                 message->part_count * sizeof(struct iovec));
}

static int write_batch_length(const struct call *call, const struct message *message, unsigned length)
{
	return call_write(call, message->header_at + offsetof(struct mmsghdr, msg_len), &length,
	                  sizeof(length));
}

static int read_destination(struct udp_socket *udp, struct call *call, const struct message *message,
                            struct endpoint *to)
{
	struct socket_address address;

	*to = udp->peer;
	if (!message->name_at || message->name_length == 0)
		return udp->is_connected ? 0 : -EDESTADDRREQ;

	int r = call_read_address_at(call, message->name_at, message->name_length, &address);
	if (r == 0)
		r = udp_read_peer(udp, call, &address, to);
	return r == 0 && to->port == 0 ? -EINVAL : r;
}

/* Returns its length. */
static int send_message(struct udp_socket *udp, struct call *call, const struct message *message)
{
	uint8_t datagram[UDP_PAYLOAD_MAX], control[UDP_CONTROL_MAX];
	size_t length = 0;
	struct endpoint to;
	int r = read_destination(udp, call, message, &to);

	for (size_t i = 0; r == 0 && i < message->part_count; i++) {
		const struct iovec *part = &message->parts[i];

		if (part->iov_len > sizeof(datagram) - length)
			return -EMSGSIZE;
		r = call_read(call, (uint64_t)part->iov_base, datagram + length, part->iov_len);
		length += part->iov_len;
	}
	if (r < 0 || (r = call_read(call, message->control_at, control, message->control_length)) < 0)
		return r;

	udp_bind_if_unbound(udp);
	struct udp_header header = udp_header_for(udp, &to);
	r = udp_control_read(CURSOR_OVER(control, message->control_length), &header);
	if (r == 0)
		r = udp_forward(udp, header, datagram, length);
	return r < 0 ? r : (int)length;
}

static bool is_for_resolver(const struct call *call)
{
	struct socket_address address;
	struct message message;
	struct endpoint to;

	return read_message(call, 0, &message) == 0 &&
	       call_read_address_at(call, message.name_at, message.name_length, &address) == 0 &&
	       endpoint_parse(&address, &to) == 0 && to.port == DNS_PORT;
}

int64_t answer_send(struct call *call)
{
	struct udp_socket *udp = udp_socket_of(call);
	struct message message;

	if (!udp && gate_holds(call->gate, WHEN_REAL_UDP) && is_for_resolver(call))
		udp = udp_replace_real(call);
	if (!udp)
		return CALL_CONTINUE;
	udp_flush(udp);

	unsigned count = is_batch(call) ? (unsigned)call_int(call, 2) : 1, sent = 0;
	for (; sent < count && sent < BATCH_MAX; sent++) {
		int r = read_message(call, sent, &message);

		if (r == 0)
			r = send_message(udp, call, &message);
		if (!is_batch(call))
			return r;
		if (r < 0 || (r = write_batch_length(call, &message, (unsigned)r)) < 0)
			return sent > 0 ? (int)sent : r;
	}
	return sent;
}

/* Returns how many bytes fitted. */
static int scatter(const struct call *call, const struct message *message, const uint8_t *bytes,
                   size_t length)
{
	size_t done = 0;

	for (size_t i = 0; i < message->part_count && done < length; i++) {
		size_t room = message->parts[i].iov_len, part = room < length - done ? room : length - done;
		int r = call_write(call, (uint64_t)message->parts[i].iov_base, bytes + done, part);

		if (r < 0)
			return r;
		done += part;
	}
	return (int)done;
}

/* The control messages; then msg_controllen and msg_flags, which end the struct. */
static int write_control(const struct call *call, const struct message *message, const struct udp_socket *udp,
                         const struct udp_header *header, bool is_truncated)
{
	AUTO(buffer_free) struct buffer control = BUFFER_UP_TO(message->control_length);
	bool fits = udp_control_write(udp, header, &control);
	struct msghdr end = { .msg_controllen = control.length,
		              .msg_flags = (is_truncated ? MSG_TRUNC : 0) | (fits ? 0 : MSG_CTRUNC) };
	size_t offset = offsetof(struct msghdr, msg_controllen);
	int r = control.length > 0 ? call_write(call, message->control_at, control.data, control.length) : 0;

	return r < 0 ? r
	             : call_write(call, message->header_at + offset, (char *)&end + offset,
	                          sizeof(end) - offset);
}

/* The kernel would give a unix address as the sender, so the gate receives. recvmmsg() gets one at a time. */
static int receive_message(const struct call *call, int fd)
{
	struct udp_socket *udp = udp_socket_find(call->gate, socket_inode(fd));
	uint8_t datagram[UDP_PAYLOAD_MAX];
	struct message message;
	struct udp_header header;

	/* Another thread may have put something else at that number. */
	if (!udp)
		return CALL_CONTINUE;
	int r = read_message(call, 0, &message);
	int length = r < 0 ? r : udp_receive(udp, fd, flags_of(call) & MSG_PEEK, datagram, &header);
	int fitted = length < 0 ? length : scatter(call, &message, datagram, (size_t)length);
	if (fitted < 0)
		return fitted;

	struct socket_address sender = endpoint_for_family(&header.from, udp->family);
	int result = flags_of(call) & MSG_TRUNC ? length : fitted;
	if (message.name_at)
		r = call_write_address(call, message.name_at, message.name_length_at, &sender);
	if (r == 0 && message.header_at)
		r = write_control(call, &message, udp, &header, fitted < length);
	if (r == 0 && is_batch(call))
		r = write_batch_length(call, &message, (unsigned)result);
	return r < 0 ? r : is_batch(call) ? 1 : result;
}

struct waiting_receive {
	struct parked parked;
	int fd;
	int64_t deadline_us;
};

static int64_t retry(struct parked *parked)
{
	const struct waiting_receive *waiting = OWNER_OF(parked, struct waiting_receive, parked);
	int r = receive_message(&parked->call, waiting->fd);

	return r == -EAGAIN && time_monotonic_us() < waiting->deadline_us ? CALL_TAKEN : r;
}

static void release(struct parked *parked)
{
	struct waiting_receive *waiting = OWNER_OF(parked, struct waiting_receive, parked);

	socket_close(&waiting->fd);
	free(waiting);
}

int64_t answer_receive(struct call *call)
{
	if (!udp_socket_of(call) || (is_batch(call) && call_int(call, 2) == 0))
		return CALL_CONTINUE;
	if (flags_of(call) & MSG_ERRQUEUE)
		return -EAGAIN;

	AUTO_CLOSE_SOCKET int fd = call_socket(call);
	int r = receive_message(call, fd);
	if (r != -EAGAIN || flags_of(call) & MSG_DONTWAIT || !socket_is_blocking(fd))
		return r;

	struct waiting_receive *waiting = must_calloc(1, sizeof(*waiting));
	*waiting = (struct waiting_receive){ { .retry = retry, .release = release },
		                             fd,
		                             socket_deadline_us(fd, SO_RCVTIMEO) };
	call_park(call, &waiting->parked);
	parked_watch(&waiting->parked, take_fd(&fd), EPOLLIN);
	return CALL_TAKEN;
}
