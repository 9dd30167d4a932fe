/* What travels with a datagram, and the control messages that set and show it. No system calls. */
#pragma once

#include "common/buffer.h"
#include "launcher/gate/udp/udp_socket.h"

/* More than the messages below can take. */
#define UDP_CONTROL_MAX 256

/* The header of what this socket sends to `to`, before any control message. */
struct udp_header udp_header_for(const struct udp_socket *udp, const struct endpoint *to);
/* Applies the control messages of a sendmsg(). Unknown ones are passed over. */
int udp_control_read(struct cursor control, struct udp_header *header);
/* Writes those that the socket has asked for, up to the buffer's limit. False if they were cut short. */
bool udp_control_write(const struct udp_socket *udp, const struct udp_header *header, struct buffer *control);
