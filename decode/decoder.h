/* Turns the plaintext of connections into `http`, `ws`, `llm` and `gap` events, and body files.
 *
 * It makes no system call and reads no clock: bytes and times go in, and all that comes out goes
 * through the sink, already redacted. No input is an error. What cannot be decoded is reported in an
 * event and dropped. One decoder serves one run, from one thread. */
#pragma once

#include "common/json.h"
#include "decode/linker.h"

#define DECODE_BODIES_FOLDER "bodies"

struct decode_sink {
	void *context;
	/* Takes an unfinished event and frees it, as record_write() does. */
	void (*event)(void *context, struct json_writer *event);
	/* Appends to a file of the run folder, such as "bodies/7.request", and makes it if it is new.
	 * Returns 0 or -errno; after a failure the body is marked as cut and gets no more. */
	int (*body)(void *context, const char *name, const char *bytes, size_t length);
};

/* What the pointers lead to must outlive the decoder. All but the sink and the redactor may be 0. */
struct decode_config {
	struct decode_sink sink;
	const struct redactor *redactor;
	/* Told of each shell tool call as soon as its arguments are whole. */
	struct linker *linker;
	/* What each model call reads and writes is added to this. */
	uint64_t *token_count;
	/* Where the agent's model key may go with no alert: "name" or "*.suffix", ending with NULL. */
	char *const *provider_hosts;
	/* The agent's NAME=VALUE list, ending with NULL. ACME_BASE_URL tells where ACME_KEY belongs. */
	char *const *environment;
	/* Stores no body, message, prompt, reply or tool argument. Alerts and links still work. */
	bool metadata_only;
	/* Starts every id and file name, for when a run has had another decoder before this one. */
	const char *id_prefix;
	/* Of one decompressed body, and of all that a run stores. 0 means the default in bounds.h. */
	uint64_t body_bytes_max;
	uint64_t run_bytes_max;
	/* Of what is stored of one response. 0 means as much as of any body. */
	uint64_t response_bytes_max;
};

/* As the traced process sees it. That process may be the client or the server. */
enum direction {
	DIRECTION_SENT,
	DIRECTION_RECEIVED,
};

/* What a connection's events say of it. The strings are copied, and may be NULL. */
struct decode_origin {
	/* The socket cookie, or 0 while it is unknown. */
	uint64_t conn;
	struct process_key process;
	const char *comm;
	/* "uprobe" if NULL. */
	const char *source;
	bool tls;
	/* The ClientHello's name. A Host that differs from it is flagged. */
	const char *sni;
	/* The name or address that was dialled, for a request that names no host. */
	const char *host;
	/* The peer is a process of the same jail, so what is sent to it has not left. */
	bool stays_in_jail;
	/* The broker records it. It is decoded all the same, so that tool calls are linked to commands. */
	bool is_muted;
	/* Its bodies are packages or git's packs: searched for secrets, and not worth storing. */
	bool omits_bodies;
};

struct decoder;
struct connection;

struct decoder *decoder_new(const struct decode_config *config);
/* Closes the connections that are still open, as of their last bytes. */
void decoder_free(struct decoder *decoder);

/* Never NULL. Plain sockets may be offered blindly: one that is not HTTP is dropped in silence, and
 * so is the TLS inside a CONNECT tunnel. Open a connection of its own for that plaintext. */
struct connection *connection_open(struct decoder *decoder, const struct decode_origin *origin);
/* For what is learnt after the first bytes: later events carry the new origin. */
void connection_update(struct connection *connection, const struct decode_origin *origin);
/* The next bytes of one direction, split anywhere. `time_us` is since 1970. Returns false once nothing
 * more can be decoded in either direction, so that the caller may stop capturing. */
bool connection_feed(struct connection *connection, enum direction direction, const void *bytes,
                     size_t length, int64_t time_us);
/* The next `length` bytes were lost; 0 if nobody knows how many. Writes the `gap` event. */
void connection_gap(struct connection *connection, enum direction direction, uint64_t length,
                    int64_t time_us);
/* Writes the events of whatever is unfinished, and frees the connection. */
void connection_close(struct connection *connection, int64_t time_us);
