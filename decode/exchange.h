/* A request and its response, whatever the HTTP version. */
#pragma once

#include "decode/llm_body.h"

/* What one side says. */
struct half {
	struct exchange *exchange;
	struct buffer fields;
	struct decompressor *decompressor;
	size_t charged;
	struct store store;
	/* Of the body, decompressed. */
	uint64_t bytes;
	bool has_head;
	/* Nothing more of the body is read. */
	bool closed;
	/* Its last byte has passed, or never will. */
	bool ended;
	enum cut cut;
};

struct exchange {
	struct connection *connection;
	/* For the protocol's own list. */
	struct exchange *next;
	uint32_t stream;

	struct id id;
	const char *version;
	int64_t started_us, answered_us, active_us;
	int status;
	/* The bodies are a tunnel, and cannot be read. */
	bool opaque;
	struct half halves[2];
	struct findings findings;
	struct llm_body *llm;
	size_t charged;
};

/* The exchanges that are open on a connection, oldest first. */
struct exchanges {
	struct exchange *first;
	size_t count;
};

/* NULL, with the connection failed, past a limit. */
struct exchange *exchange_open(struct exchanges *open, struct connection *connection, const char *version,
                               int64_t started_us);
/* Takes a side's header fields or its trailers, and leaves `fields` empty. */
void exchange_add_fields(struct exchange *exchange, enum side side, struct buffer *fields, int64_t time_us);
void exchange_add_body(struct exchange *exchange, enum side side, const char *bytes, size_t length);
/* Gives up the rest of a body, though its end is still to come. */
void exchange_cut(struct exchange *exchange, enum side side, enum cut why);
/* Once both sides have ended, writes the event and frees the exchange. */
void exchange_end(struct exchanges *open, struct exchange *exchange, enum side side);
/* The same, now. `why` is for a side that has not ended. */
void exchange_abandon(struct exchanges *open, struct exchange *exchange, enum cut why);

/* The value of ":status", or 0. */
int status_of(const struct buffer *fields);
