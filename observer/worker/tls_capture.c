/* A session's first bytes can come before the send that shows its socket. They are held until then. */
#include "observer/worker/tls_capture.h"

#include <string.h>

#include "common/buffer.h"
#include "common/cleanup.h"
#include "common/memory.h"
#include "observer/locate/locate.h"
#include "observer/worker/tls_prober.h"

#define STREAMS_MAX 4096
/* For all streams together. One write can be as large as the ring. */
#define HELD_BYTES_MAX ((size_t)64 << 20)

struct stream {
	struct stream *next;
	uint64_t id;
	uint64_t conn;
	uint16_t flags;
	struct event_header last;
	/* By direction: how far the handler has been told, and how far the probes have got. */
	uint64_t told[2];
	uint64_t reached[2];
	/* Chunks, each followed by its bytes. */
	struct buffer held;
};

struct tls_capture {
	struct tls_prober *prober;
	tls_piece_handler *handler;
	void *context;
	/* Most recently used first. */
	struct stream *streams;
	size_t stream_count;
	size_t held_bytes;
};

struct tls_capture *tls_capture_new(int core, int cache, tls_piece_handler *handler, void *context)
{
	struct tls_capture *capture = must_calloc(1, sizeof(*capture));

	*capture = (struct tls_capture){ .prober = tls_prober_new(core, cache),
		                         .handler = handler,
		                         .context = context };
	return capture;
}

static void tell(const struct tls_capture *capture, struct stream *stream, const struct event_header *header,
                 enum chunk_direction direction, const void *bytes, uint64_t length)
{
	bool is_whole = stream->flags & TLS_SEEN_WHOLE;
	const struct tls_piece piece = {
		.conn = stream->conn,
		.direction = direction,
		.bytes = bytes,
		.length = length,
		.header = header,
		.stack = tls_stack_name(stream->flags & TLS_STACK_MASK),
		.binding = stream->flags & TLS_BOUND_EXACTLY ? "exact" : "inferred",
		.whole_since_ns = is_whole ? 0 : tls_prober_time(capture->prober, (pid_t)header->process.pid),
	};

	stream->told[direction] += length;
	if (length > 0)
		capture->handler(capture->context, &piece);
}

static void tell_loss_up_to(const struct tls_capture *capture, struct stream *stream,
                            const struct event_header *header, enum chunk_direction direction,
                            uint64_t offset)
{
	if (offset > stream->told[direction])
		tell(capture, stream, header, direction, NULL, offset - stream->told[direction]);
}

static void deliver(const struct tls_capture *capture, struct stream *stream, const struct chunk_event *chunk,
                    const void *bytes)
{
	tell_loss_up_to(capture, stream, &chunk->header, chunk->direction, chunk->offset);
	if (chunk->offset == stream->told[chunk->direction])
		tell(capture, stream, &chunk->header, chunk->direction, bytes, chunk->length);
}

/* What does not fit shows later as a jump in the offsets. */
static void hold(struct tls_capture *capture, struct stream *stream, const struct chunk_event *chunk,
                 const void *bytes)
{
	size_t size = sizeof(*chunk) + chunk->length;

	if (!chunk->length || size > HELD_BYTES_MAX - capture->held_bytes)
		return;
	buffer_append(&stream->held, chunk, sizeof(*chunk));
	buffer_append(&stream->held, bytes, chunk->length);
	capture->held_bytes += size;
}

static void release_held(struct tls_capture *capture, struct stream *stream)
{
	struct chunk_event chunk;

	for (size_t at = 0; stream->conn && at < stream->held.length; at += sizeof(chunk) + chunk.length) {
		memcpy(&chunk, stream->held.data + at, sizeof(chunk));
		deliver(capture, stream, &chunk, stream->held.data + at + sizeof(chunk));
	}
	capture->held_bytes -= stream->held.length;
	buffer_free(&stream->held);
}

/* The other direction of a connection may be another stream, which must not overtake these bytes. */
static void release_connection(struct tls_capture *capture, uint64_t conn)
{
	for (struct stream *stream = capture->streams; stream && capture->held_bytes; stream = stream->next)
		if (stream->conn == conn)
			release_held(capture, stream);
}

static void end_stream(struct tls_capture *capture, struct stream **link)
{
	AUTO_FREE struct stream *stream = *link;

	*link = stream->next;
	capture->stream_count--;
	release_held(capture, stream);
	tell_loss_up_to(capture, stream, &stream->last, CHUNK_SENT, stream->reached[CHUNK_SENT]);
	tell_loss_up_to(capture, stream, &stream->last, CHUNK_RECEIVED, stream->reached[CHUNK_RECEIVED]);
}

/* Moves the chunk's stream to the front, and makes it unless the event only tells of its end. */
static struct stream *take_stream(struct tls_capture *capture, const struct chunk_event *chunk)
{
	struct stream **link = &capture->streams, **last = link;

	for (; *link && (*link)->id != chunk->stream; link = &(*link)->next)
		last = link;
	struct stream *stream = *link;
	if (stream) {
		*link = stream->next;
	} else if (chunk->flags & (TLS_ENDING | TLS_ENDED)) {
		return NULL;
	} else {
		if (capture->stream_count == STREAMS_MAX && *last)
			end_stream(capture, last);
		capture->stream_count++;
		stream = must_calloc(1, sizeof(*stream));
		*stream = (struct stream){ .id = chunk->stream, .held = BUFFER_UP_TO(HELD_BYTES_MAX) };
	}
	stream->next = capture->streams;
	return capture->streams = stream;
}

void tls_capture_feed(struct tls_capture *capture, const void *event, size_t size)
{
	const struct chunk_event *chunk = event;

	if (size < sizeof(*chunk) || chunk->length > size - sizeof(*chunk) ||
	    chunk->direction > CHUNK_RECEIVED)
		return;
	struct stream *stream = take_stream(capture, chunk);
	if (!stream)
		return;
	stream->last = chunk->header;
	stream->flags |= chunk->flags;
	if (chunk->offset + chunk->length > stream->reached[chunk->direction])
		stream->reached[chunk->direction] = chunk->offset + chunk->length;
	if (!stream->conn)
		stream->conn = chunk->conn;
	/* A binding at the ClientHello comes before the hello itself, whose name the first events need. */
	if (stream->conn && (chunk->header.kind == EVENT_TLS_BYTES || !(chunk->flags & TLS_SEEN_WHOLE)))
		release_connection(capture, stream->conn);
	/* A session event may overtake another thread's bytes, so its offset counts only at the end. */
	if (chunk->header.kind == EVENT_TLS_BYTES && stream->conn)
		deliver(capture, stream, chunk, chunk + 1);
	else if (chunk->header.kind == EVENT_TLS_BYTES)
		hold(capture, stream, chunk, chunk + 1);
	else if (chunk->flags & TLS_ENDED)
		end_stream(capture, &capture->streams);
}

void tls_capture_probe(struct tls_capture *capture, pid_t pid)
{
	tls_prober_probe(capture->prober, pid);
}

uint64_t tls_capture_probed_ns(const struct tls_capture *capture, pid_t pid)
{
	return tls_prober_time(capture->prober, pid);
}

/* Bound streams stay until their connection closes, which may be reported after the exit. */
void tls_capture_exited(struct tls_capture *capture, pid_t pid)
{
	tls_prober_exited(capture->prober, pid);
	for (struct stream **link = &capture->streams; *link;) {
		if (!(*link)->conn && (*link)->last.process.pid == (uint32_t)pid)
			end_stream(capture, link);
		else
			link = &(*link)->next;
	}
}

void tls_capture_closed(struct tls_capture *capture, uint64_t conn)
{
	for (struct stream **link = &capture->streams; *link;) {
		if ((*link)->conn == conn)
			end_stream(capture, link);
		else
			link = &(*link)->next;
	}
}

struct tls_explanation tls_capture_explain(struct tls_capture *capture, pid_t pid, uint64_t conn)
{
	for (const struct stream *stream = capture->streams; stream; stream = stream->next)
		if (stream->conn == conn)
			return (struct tls_explanation){ tls_stack_name(stream->flags & TLS_STACK_MASK),
				                         "the connection carried no application data" };
	return (struct tls_explanation){ NULL, tls_prober_reason(capture->prober, pid) };
}

void tls_capture_free(struct tls_capture *capture)
{
	if (!capture)
		return;
	while (capture->streams)
		end_stream(capture, &capture->streams);
	tls_prober_free(capture->prober);
	free(capture);
}
