/* One side of a connection: a socket that never blocks, with or without TLS. */
#pragma once

#include <openssl/ssl.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/loop.h"

/* The most that may wait for a socket. Only a compressed body that expands a thousandfold comes near it. */
#define STREAM_BACKLOG_MAX ((size_t)96 << 20)

struct stream {
	struct watch watch;
	/* NULL for plain HTTP. */
	SSL *tls;
	/* For the socket, and how much of it is gone. */
	struct buffer backlog;
	size_t sent;
	/* The loop is edge-triggered, so these remember what it said. */
	bool is_readable, is_writable, peer_has_closed;
	bool is_ready;
	/* Nothing more will be read. */
	bool has_ended;
	/* Why it ended, unless that was in good order. */
	const char *problem;
	bool cannot_send;
};

SSL_CTX *tls_context_new(const SSL_METHOD *method);
const char *tls_last_problem(void);

/* Takes over `tls`, and the descriptor in stream->watch. */
int stream_open(struct stream *stream, struct loop *loop, SSL *tls);
void stream_note_events(struct stream *stream, uint32_t epoll_events);
/* Has the loop call the handler again, after the others have had a turn. */
void stream_wake(struct stream *stream, struct loop *loop);
/* Goes on with the handshake, if that is not over. */
void stream_shake_hands(struct stream *stream);
/* Returns how many bytes it read: 0 if none have come, or the stream has ended. */
size_t stream_read(struct stream *stream, char *bytes, size_t size);
/* Takes all of the bytes, and sends what it can. */
void stream_write(struct stream *stream, const char *bytes, size_t length);
/* True if nothing waits to be sent. */
bool stream_flush(struct stream *stream);
/* Tells a TLS peer that the stream was not cut. */
void stream_put_end(struct stream *stream);
/* With `is_cut`, the peer gets a reset, and cannot take a part for the whole. */
void stream_close(struct stream *stream, struct loop *loop, bool is_cut);
