/* What the parts of the decoder share. Bytes pass through them in this order:
 *
 *   decoder.c         tells the protocol, and which side is the client
 *   http1.c, http2.c  cut the streams into requests and responses; websocket.c into messages
 *   exchange.c        pairs them, decompresses, and writes the `http` event
 *   llm_body.c        reads what is a model call, through aws_frames.c, sse.c and llm.c
 *   store.c           redacts, and hands the result to the sink */
#pragma once

#include "decode/bounds.h"
#include "decode/budget.h"
#include "decode/cut.h"
#include "decode/decoder.h"
#include "decode/tools.h"

enum side {
	SIDE_CLIENT,
	SIDE_SERVER,
};

/* Whether bytes start a certain thing. */
enum likeness {
	LIKENESS_NO,
	LIKENESS_MAYBE,
	LIKENESS_YES,
};

struct decoder {
	struct decode_config config;
	struct connection *connections;
	struct budget memory;
	uint64_t last_id;
	uint64_t last_turn;
	uint64_t stored_bytes;
	bool storage_exhausted;
	/* Redacted bytes on their way to the sink. */
	struct buffer outgoing;
	struct tool_history tools;
};

struct protocol {
	/* Returns how many bytes it took; 0 makes them wait until the other side has spoken. */
	size_t (*feed)(void *state, enum side side, const char *bytes, size_t length);
	void (*gap)(void *state, enum side side, uint64_t length);
	/* `why` goes in the events of what is unfinished. */
	void (*close)(void *state, enum cut why);
};

struct connection {
	struct decoder *decoder;
	struct connection *next, **link;
	/* Owns its strings. */
	struct decode_origin origin;
	struct budget memory;
	size_t charged;
	/* The time of the bytes in hand. */
	int64_t now_us;

	/* NULL until the first bytes have shown it. */
	const struct protocol *protocol;
	void *state;
	enum direction client;
	struct buffer waiting[2];
	bool spoke_http;
	bool tunnel;
	bool lost_start;
	bool stopped;

	/* A protocol sets one of these to end itself. They take effect once it has returned. */
	enum cut failure;
	bool switching;
	const struct protocol *next_protocol;
	void *next_state;
};

struct id {
	char text[64];
};

/* Unique in the run, and fit for a file name. */
struct id decoder_next_id(struct decoder *decoder);
/* Counts bytes towards the run's limit. False if they do not fit; a `gap` event says so once. */
bool connection_may_store(struct connection *connection, size_t length);

/* Opens an event with the fields that name the connection and its process. */
struct json_writer connection_event(const struct connection *connection, int64_t time_us, const char *type);
void connection_emit(const struct connection *connection, struct json_writer *event);
/* Writes a `gap` event. `bytes` may be 0. */
void connection_report(const struct connection *connection, const char *what, enum cut reason,
                       uint64_t bytes);
/* The bytes after those just taken belong to another protocol; to an unknown one if NULL. */
void connection_switch(struct connection *connection, const struct protocol *protocol, void *state);
bool connection_sends(const struct connection *connection, enum side side);
