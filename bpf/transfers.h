/* Reads and writes on a run's connections. All are counted. Plain HTTP is captured whole, and of a TLS
 * connection the ClientHello; other protocols are not captured. */
#pragma once

#include "bpf/connections.h"

#define MSG_PEEK 0x2
#define VECTORS_MAX 1024
/* A proxy's CONNECT or a STARTTLS exchange may come before a ClientHello, but no more than this. */
#define PREAMBLE_MAX 8192

enum transfer_shape {
	SHAPE_NONE,
	SHAPE_BUFFER,
	SHAPE_VECTOR,
	SHAPE_MESSAGE,
	SHAPE_MESSAGES,
	/* The bytes never pass through the caller's memory. */
	SHAPE_SPLICED,
};

struct transfer_call {
	__u8 shape;
	__u8 direction;
	/* The position of the MSG_* flags, if they matter. */
	__u8 flags;
};

static const struct transfer_call transfer_calls[] = {
	[__NR_read] = { SHAPE_BUFFER, CHUNK_RECEIVED },
	[__NR_readv] = { SHAPE_VECTOR, CHUNK_RECEIVED },
	[__NR_preadv2] = { SHAPE_VECTOR, CHUNK_RECEIVED },
	[__NR_recvfrom] = { SHAPE_BUFFER, CHUNK_RECEIVED, 4 },
	[__NR_recvmsg] = { SHAPE_MESSAGE, CHUNK_RECEIVED, 3 },
	[__NR_recvmmsg] = { SHAPE_MESSAGES, CHUNK_RECEIVED, 4 },
	[__NR_write] = { SHAPE_BUFFER, CHUNK_SENT },
	[__NR_writev] = { SHAPE_VECTOR, CHUNK_SENT },
	[__NR_pwritev2] = { SHAPE_VECTOR, CHUNK_SENT },
	[__NR_sendto] = { SHAPE_BUFFER, CHUNK_SENT },
	[__NR_sendmsg] = { SHAPE_MESSAGE, CHUNK_SENT },
	[__NR_sendmmsg] = { SHAPE_MESSAGES, CHUNK_SENT },
	[__NR_sendfile] = { SHAPE_SPLICED, CHUNK_SENT },
	[__NR_splice] = { SHAPE_SPLICED, CHUNK_RECEIVED },
};

/* struct iovec and struct mmsghdr, as user space has them. */
struct user_vector {
	const void *bytes;
	__u64 length;
};

struct user_message {
	struct user_address address;
	const struct user_vector *vectors;
	__u64 vector_count;
	__u64 control[3];
	__u32 transferred;
};

/* What a loop changes lies in a map. On the stack, the verifier would follow it turn by turn. */
struct progress {
	__u64 left;
	__u64 offset;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct progress);
} progress SEC(".maps");

struct transfer {
	struct run_state *run;
	struct connection *connection;
	struct progress *progress;
	/* The bytes, the vectors or the messages. */
	const void *source;
	__u32 direction;
};

static __always_inline const struct transfer_call *transfer_call_of(__u64 number)
{
	barrier_var(number);
	if (number >= sizeof(transfer_calls) / sizeof(transfer_calls[0]) || !transfer_calls[number].shape)
		return NULL;
	return &transfer_calls[number];
}

/* A request line starts with a method in capitals. The decoder drops what then proves not to be HTTP. */
static __always_inline enum socket_content recognize(const void *bytes, __u64 length, __u64 offset)
{
	__u8 start[6] = {};

	if (length >= sizeof(start))
		bpf_probe_read_user(start, sizeof(start), bytes);
	else
		bpf_probe_read_user(start, 1, bytes);
	if (start[0] == 0x16 && (offset == 0 || (start[1] == 3 && start[5] == 1)))
		return CONTENT_TLS;
	/* Application data: the connection is older than the run. */
	if (start[0] == 0x17 && start[1] == 3 && offset == 0)
		return CONTENT_TLS;
	if (offset > 0 || start[0] < 'A' || start[0] > 'Z')
		return CONTENT_UNKNOWN;
	bool is_tunnel = start[0] == 'C' && start[1] == 'O' && start[2] == 'N';
	bool is_ssh = start[0] == 'S' && start[1] == 'S' && start[2] == 'H';
	return is_tunnel || is_ssh ? CONTENT_UNKNOWN : CONTENT_HTTP;
}

static __noinline void capture(struct transfer *transfer, const void *bytes, __u64 length)
{
	struct connection *connection = transfer->connection;
	struct connection_event *event = &connection->event;
	struct chunk_event chunk = { .conn = event->conn,
		                     .offset = transfer->progress->offset,
		                     .direction = transfer->direction };

	transfer->progress->offset += length;
	if (event->content == CONTENT_UNKNOWN && chunk.direction == CHUNK_SENT && length > 0) {
		event->content = recognize(bytes, length, chunk.offset);
		connection->hello_offset = chunk.offset;
	}
	chunk.flags = event->content;
	if (chunk.flags == CONTENT_TLS) {
		chunk.offset -= connection->hello_offset;
		if (chunk.direction != CHUNK_SENT || chunk.offset >= HELLO_CAPTURE_MAX)
			return;
		if (length > HELLO_CAPTURE_MAX)
			length = HELLO_CAPTURE_MAX;
	} else if (chunk.flags != CONTENT_DNS &&
	           (chunk.flags != CONTENT_HTTP || transfer->run->flags & RUN_METADATA_ONLY)) {
		return;
	}
	fill_header(&chunk.header, EVENT_SOCKET_BYTES);
	emit_user_bytes(transfer->run, &chunk, bytes, length);
}

static long capture_next_vector(__u64 index, struct transfer *transfer)
{
	struct user_vector vector;

	if (!transfer->progress->left ||
	    bpf_probe_read_user(&vector, sizeof(vector), transfer->source + index * sizeof(vector)))
		return 1;
	__u64 length = vector.length < transfer->progress->left ? vector.length : transfer->progress->left;
	transfer->progress->left -= length;
	capture(transfer, vector.bytes, length);
	return 0;
}

static long count_next_message(__u64 index, struct transfer *transfer)
{
	const struct user_message *message = transfer->source + index * sizeof(*message);
	__u32 length = 0;

	bpf_probe_read_user(&length, sizeof(length), &message->transferred);
	transfer->progress->left += length;
	return 0;
}

static __always_inline bool is_worth_capturing(const struct transfer *transfer)
{
	const struct connection *connection = transfer->connection;

	if (connection->event.content == CONTENT_DNS)
		return transfer->direction == CHUNK_RECEIVED;
	if (connection->event.protocol != PROTOCOL_TCP)
		return false;
	if (connection->event.content == CONTENT_HTTP)
		return true;
	return transfer->direction == CHUNK_SENT &&
	       transfer->progress->offset < (connection->event.content == CONTENT_TLS
	                                             ? connection->hello_offset + HELLO_CAPTURE_MAX
	                                             : PREAMBLE_MAX);
}

static __always_inline struct user_address destination_of(const struct call *call)
{
	struct user_address address = {};

	if (call->number == __NR_sendto)
		address = (struct user_address){ (void *)call->arguments[4], call->arguments[5] };
	else if (call->number == __NR_sendmsg || call->number == __NR_sendmmsg)
		bpf_probe_read_user(&address, sizeof(address), (void *)call->arguments[1]);
	return address;
}

/* Port and address, which end at byte 8 of a sockaddr_in and at byte 24 of a sockaddr_in6. */
static __always_inline bool is_peer(const struct connection *connection, struct user_address address)
{
	const __u64 *known = (void *)connection->event.peer.bytes;
	__u64 words[3] = {};

	bpf_probe_read_user(words, sizeof(words[0]), address.bytes);
	if ((__u16)words[0] != AF_INET6)
		return words[0] == known[0];
	bpf_probe_read_user(words, sizeof(words), address.bytes);
	return (__u32)words[0] == (__u32)known[0] && words[1] == known[1] && words[2] == known[2];
}

/* UDP needs no connect(), so each new destination of a socket counts as a connection. */
static __noinline void note_destination(struct run_state *run, const struct call *call)
{
	struct opening opening = { .address = destination_of(call), .unconnected = true };

	if (!opening.address.bytes || !socket_of_fd(&opening.socket, call->arguments[0]) ||
	    protocol_of(opening.socket.sock) != PROTOCOL_UDP)
		return;
	const struct connection *connection = find_connection(run, &opening.socket);
	if (!connection || !is_peer(connection, opening.address))
		open_connection(run, &opening);
}

static __always_inline struct connection *connection_of_fd(const struct run_state *run, __u32 fd)
{
	struct open_socket socket;

	return run->open_connections && socket_of_fd(&socket, fd) ? find_connection(run, &socket) : NULL;
}

static __noinline void note_transfer(struct run_state *run, const struct call *call,
                                     const struct transfer_call *kind, long result)
{
	struct transfer transfer = {
		.run = run,
		.connection = connection_of_fd(run, call->arguments[0]),
		.source = (void *)call->arguments[1],
		.direction = kind->direction,
	};

	if (!transfer.connection && call->number == __NR_splice) {
		transfer.connection = connection_of_fd(run, call->arguments[2]);
		transfer.direction = CHUNK_SENT;
	}
	if (!transfer.connection || (kind->flags && call_argument(call, kind->flags) & MSG_PEEK))
		return;
	transfer.progress = bpf_map_lookup_elem(&progress, &(__u32){ 0 });
	if (!transfer.progress)
		return;
	transfer.progress->left = kind->shape == SHAPE_MESSAGES ? 0 : result;
	if (kind->shape == SHAPE_MESSAGES)
		bpf_loop(result, count_next_message, &transfer, 0);
	struct connection_event *event = &transfer.connection->event;
	transfer.progress->offset =
	        __sync_fetch_and_add(&event->offsets[transfer.direction & 1], transfer.progress->left);
	if (event->protocol != PROTOCOL_TCP)
		event->header.time_ns = bpf_ktime_get_ns();
	if (!is_worth_capturing(&transfer))
		return;
	if (kind->shape == SHAPE_BUFFER) {
		capture(&transfer, transfer.source, result);
		return;
	}
	if (kind->shape == SHAPE_MESSAGE)
		bpf_probe_read_user(&transfer.source, sizeof(transfer.source),
		                    &((const struct user_message *)transfer.source)->vectors);
	else if (kind->shape != SHAPE_VECTOR)
		return;
	bpf_loop(VECTORS_MAX, capture_next_vector, &transfer, 0);
}
