/* A run's connections: their `connect` and `tls` events, and the way of their plaintext to the decoder. */
#pragma once

#include "common/observer_protocol.h"
#include "common/table.h"
#include "observer/worker/output.h"
#include "observer/worker/tls_capture.h"
#include "policy/policy.h"

struct announcement {
	uint64_t conn;
	struct address address;
	uint16_t port;
	bool relayed;
	bool stays_in_jail;
	struct strings names;
};

/* How many connects may be under way between the gate's word and the kernel's. */
#define ANNOUNCEMENTS_MAX 1024

struct connections {
	struct output *output;
	struct decoder *decoder;
	const struct policy *policy;
	struct tls_capture *tls;
	bool has_gate;
	bool is_metadata_only;
	struct table open;
	struct announcement announcements[ANNOUNCEMENTS_MAX];
	size_t announced;
};

/* The gate's word on where a socket is about to go. */
void connections_announce(struct connections *connections, const struct worker_message *message);
void connections_open(struct connections *connections, const struct connection_event *event);
/* Writes a `connect` event now, besides the one at its end. */
void connections_record_opening(const struct connections *connections, uint64_t conn);
void connections_feed(struct connections *connections, const struct chunk_event *chunk);
/* The handler for tls_capture_new(), with a struct connections for its context. */
void connections_feed_tls(void *context, const struct tls_piece *piece);
/* The name in its ClientHello, once that has been read; or NULL. */
const char *connections_sni(const struct connections *connections, uint64_t conn);
void connections_close(struct connections *connections, const struct connection_event *event);
/* Ends those whose end the kernel did not get to report. */
void connections_free(struct connections *connections);
