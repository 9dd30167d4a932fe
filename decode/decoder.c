#include "decode/decoder.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "decode/connection.h"
#include "decode/http1.h"
#include "decode/http2.h"

/* Input is taken this much at a time, so that little of it ever has to wait. */
#define SLICE_BYTES KIB(64)

struct decoder *decoder_new(const struct decode_config *config)
{
	struct decoder *decoder = must_calloc(1, sizeof(*decoder));

	decoder->config = *config;
	if (config->body_bytes_max == 0)
		decoder->config.body_bytes_max = BODY_BYTES_DEFAULT;
	if (config->run_bytes_max == 0)
		decoder->config.run_bytes_max = RUN_BYTES_DEFAULT;
	decoder->memory.limit = RUN_MEMORY_MAX;
	decoder->outgoing = BUFFER_UP_TO(RUN_MEMORY_MAX);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	while (decoder->connections)
		connection_close(decoder->connections, decoder->connections->now_us);
	buffer_free(&decoder->outgoing);
	tool_history_free(&decoder->tools);
	free(decoder);
}

static void free_origin(const struct decode_origin *origin)
{
	free((char *)origin->comm);
	free((char *)origin->source);
	free((char *)origin->sni);
	free((char *)origin->host);
}

static const char *copy_unless_empty(const char *text)
{
	return text && *text ? must_strdup(text) : NULL;
}

void connection_update(struct connection *connection, const struct decode_origin *origin)
{
	struct decode_origin copy = *origin;

	copy.comm = copy_unless_empty(origin->comm);
	copy.source = copy_unless_empty(origin->source);
	copy.sni = copy_unless_empty(origin->sni);
	copy.host = copy_unless_empty(origin->host);
	free_origin(&connection->origin);
	connection->origin = copy;
}

struct connection *connection_open(struct decoder *decoder, const struct decode_origin *origin)
{
	struct connection *connection = must_calloc(1, sizeof(*connection));

	connection->decoder = decoder;
	connection->memory = (struct budget){ .limit = CONNECTION_MEMORY_MAX, .parent = &decoder->memory };
	connection->waiting[0] = connection->waiting[1] = BUFFER_UP_TO(WAITING_BYTES_MAX);
	connection_update(connection, origin);

	connection->next = decoder->connections;
	connection->link = &decoder->connections;
	if (connection->next)
		connection->next->link = &connection->next;
	decoder->connections = connection;
	return connection;
}

static enum direction opposite(enum direction direction)
{
	return direction == DIRECTION_SENT ? DIRECTION_RECEIVED : DIRECTION_SENT;
}

static enum side side_of(const struct connection *connection, enum direction direction)
{
	return direction == connection->client ? SIDE_CLIENT : SIDE_SERVER;
}

static void end_protocol(struct connection *connection, enum cut why)
{
	if (connection->protocol)
		connection->protocol->close(connection->state, why);
	connection->protocol = NULL;
}

/* Carries out what the protocol asked for. */
static void settle(struct connection *connection)
{
	if (connection->switching) {
		end_protocol(connection, CUT_BY_PROTOCOL_CHANGE);
		connection->protocol = connection->next_protocol;
		connection->state = connection->next_state;
		connection->switching = false;
	}
	if (connection->failure && !connection->stopped) {
		end_protocol(connection, connection->failure);
		connection->stopped = true;
		/* Plain sockets and tunnels carry all sorts of things, and nothing was promised of them. */
		if (connection->spoke_http || (connection->origin.tls && !connection->tunnel))
			connection_report(connection, "decoding", connection->failure, 0);
	}
}

static void start_protocol(struct connection *connection, enum direction client,
                           const struct protocol *protocol, void *state)
{
	connection->client = client;
	connection_switch(connection, protocol, state);
	/* A protocol's own state is small and of fixed size. */
	if (!budget_charge(&connection->memory, &connection->charged, KIB(4)))
		connection->failure = CUT_BY_MEMORY_LIMIT;
}

/* Looks at the first bytes of a direction. Returns how many of them to drop. */
static size_t recognise(struct connection *connection, enum direction direction, const char *bytes,
                        size_t length)
{
	enum likeness preface = http2_is_preface(bytes, length);
	enum likeness request = http1_is_start(SIDE_CLIENT, bytes, length, connection->lost_start);
	enum likeness response = http1_is_start(SIDE_SERVER, bytes, length, connection->lost_start);

	if (preface == LIKENESS_YES)
		start_protocol(connection, direction, &http2_protocol, http2_new(connection));
	else if (preface == LIKENESS_MAYBE || request == LIKENESS_MAYBE || response == LIKENESS_MAYBE)
		return 0;
	else if (request == LIKENESS_YES)
		start_protocol(connection, direction, &http1_protocol, http1_new(connection, false));
	else if (response == LIKENESS_YES)
		start_protocol(connection, opposite(direction), &http1_protocol, http1_new(connection, true));
	else if (connection->lost_start)
		return length;
	else if (!http2_may_be_settings(bytes, length))
		connection->failure = CUT_BY_OTHER_PROTOCOL;
	return 0;
}

/* Returns how many bytes were taken. */
static size_t deliver(struct connection *connection, enum direction direction, const char *bytes,
                      size_t length)
{
	size_t taken = 0;

	while (taken < length && !connection->stopped) {
		size_t step = connection->protocol
		                      ? connection->protocol->feed(connection->state,
		                                                   side_of(connection, direction),
		                                                   bytes + taken, length - taken)
		                      : recognise(connection, direction, bytes + taken, length - taken);
		bool stuck = step == 0 && !connection->switching;

		taken += step;
		settle(connection);
		if (stuck)
			break;
	}
	return taken;
}

static bool retry_waiting(struct connection *connection, enum direction direction)
{
	struct buffer *waiting = &connection->waiting[direction];
	size_t taken = deliver(connection, direction, waiting->data, waiting->length);

	buffer_consume(waiting, taken);
	return taken > 0;
}

static void feed_slice(struct connection *connection, enum direction direction, const char *bytes,
                       size_t length)
{
	struct buffer *waiting = &connection->waiting[direction];
	size_t taken = waiting->length == 0 ? deliver(connection, direction, bytes, length) : 0;

	if (taken < length && !connection->stopped &&
	    !budget_append(&connection->memory, waiting, bytes + taken, length - taken)) {
		connection->failure = waiting->overflowed ? CUT_BY_MISSING_DIRECTION : CUT_BY_MEMORY_LIMIT;
		settle(connection);
	}
	while (retry_waiting(connection, direction) || retry_waiting(connection, opposite(direction)))
		continue;
}

bool connection_feed(struct connection *connection, enum direction direction, const void *bytes,
                     size_t length, int64_t time_us)
{
	connection->now_us = MAX(connection->now_us, time_us);
	for (size_t at = 0; at < length && !connection->stopped; at += SLICE_BYTES)
		feed_slice(connection, direction, (const char *)bytes + at, MIN(length - at, SLICE_BYTES));
	return !connection->stopped;
}

void connection_gap(struct connection *connection, enum direction direction, uint64_t length, int64_t time_us)
{
	struct buffer *waiting = &connection->waiting[direction];

	if (connection->stopped)
		return;
	connection->now_us = MAX(connection->now_us, time_us);
	connection_report(connection, direction == DIRECTION_SENT ? "sent" : "received", CUT_BY_GAP, length);
	if (connection->protocol)
		connection->protocol->gap(connection->state, side_of(connection, direction),
		                          waiting->length > 0 ? 0 : length);
	else
		connection->lost_start = true;
	buffer_truncate(waiting, 0);
	settle(connection);
}

void connection_close(struct connection *connection, int64_t time_us)
{
	connection->now_us = MAX(connection->now_us, time_us);
	end_protocol(connection, CUT_BY_CLOSE);
	for (size_t i = 0; i < COUNT_OF(connection->waiting); i++)
		budget_release(&connection->memory, &connection->waiting[i]);
	budget_charge(&connection->memory, &connection->charged, 0);

	*connection->link = connection->next;
	if (connection->next)
		connection->next->link = connection->link;
	free_origin(&connection->origin);
	free(connection);
}
