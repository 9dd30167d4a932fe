/* The worker's part in TLS capture: it has processes probed, and turns what the probes emit into streams
 * of plaintext by connection. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/events.h"

struct tls_piece {
	/* 0 only for a loss: of bytes whose session was never seen to use a socket. */
	uint64_t conn;
	enum chunk_direction direction;
	/* NULL if these `length` bytes were lost. */
	const void *bytes;
	uint64_t length;
	/* The time and the process. */
	const struct event_header *header;
	const char *stack;
	/* "exact" or "inferred". */
	const char *binding;
	/* Capture is late for a connection that began before this time (CLOCK_MONOTONIC). */
	uint64_t whole_since_ns;
};

typedef void tls_piece_handler(void *context, const struct tls_piece *piece);

struct tls_capture;

/* `cache` is as for locate_tls_cached(). Both descriptors stay the caller's. */
struct tls_capture *tls_capture_new(int core, int cache, tls_piece_handler *handler, void *context);
/* Reports the bytes that are still waiting for a connection as lost. */
void tls_capture_free(struct tls_capture *capture);

/* Probes the TLS stacks that the process has mapped now. Cheap when there is nothing new. */
void tls_capture_probe(struct tls_capture *capture, pid_t pid);
/* When the process last got new probes (CLOCK_MONOTONIC), or 0. */
uint64_t tls_capture_probed_ns(const struct tls_capture *capture, pid_t pid);
/* An EVENT_TLS_BYTES or EVENT_TLS_SESSION. */
void tls_capture_feed(struct tls_capture *capture, const void *event, size_t size);
void tls_capture_exited(struct tls_capture *capture, pid_t pid);
void tls_capture_closed(struct tls_capture *capture, uint64_t conn);

struct tls_explanation {
	/* NULL if no known stack was seen to use the connection. */
	const char *stack;
	/* Valid until the next call for this capture. */
	const char *reason;
};

/* Why a TLS connection of that process gave no plaintext. Ask before tls_capture_closed(). */
struct tls_explanation tls_capture_explain(struct tls_capture *capture, pid_t pid, uint64_t conn);
