#include "common/message.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/error.h"

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(MESSAGE_FDS_MAX * sizeof(int))];
};

int message_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
	union control control = { 0 };
	struct iovec part = { (void *)bytes, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd_count > MESSAGE_FDS_MAX)
		return -EINVAL;
	if (fd_count > 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? negative_errno() : 0;
}

int message_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count)
{
	union control control = { 0 };
	struct iovec part = { bytes, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd_count > MESSAGE_FDS_MAX)
		return -EINVAL;
	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;
	/* With no room for more descriptors than are wanted, the kernel drops the rest and says so. */
	if (fd_count > 0) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_LEN(fd_count * sizeof(int));
	}
	ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
	if (received < 0)
		return errno == ECONNRESET ? -EPIPE : negative_errno();
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (fd_count > 0 && header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	if ((size_t)received == size && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return 0;
	for (size_t i = 0; i < fd_count; i++)
		close_fd(&fds[i]);
	return received == 0 ? -EPIPE : -EBADMSG;
}

int message_await(int socket, int timeout_ms, void *bytes, size_t size, int *fds, size_t fd_count)
{
	struct pollfd wanted = { .fd = socket, .events = POLLIN };
	int ready = (int)TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ms));

	if (ready <= 0)
		return ready < 0 ? negative_errno() : -ETIMEDOUT;
	return message_receive(socket, bytes, size, fds, fd_count);
}
