/* Messages with descriptors, over a SOCK_SEQPACKET socket. */
#pragma once

#include <stddef.h>

#define MESSAGE_FDS_MAX 5

/* Sends the whole message or nothing. Raises no SIGPIPE. */
int message_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count);
/* Receives a message of exactly `size` bytes, with at most `fd_count` descriptors. The places of those
 * that did not come are set to -1. Gives -EPIPE at the end of the stream, -EBADMSG for any other shape. */
int message_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count);
/* The same, giving -ETIMEDOUT if nothing comes in time. */
int message_await(int socket, int timeout_ms, void *bytes, size_t size, int *fds, size_t fd_count);
