#include "decode/connection.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/record.h"

struct id decoder_next_id(struct decoder *decoder)
{
	const char *prefix = decoder->config.id_prefix;
	struct id id;

	snprintf(id.text, sizeof(id.text), "%.32s%" PRIu64, prefix ? prefix : "", ++decoder->last_id);
	return id;
}

bool connection_may_store(struct connection *connection, size_t length)
{
	struct decoder *decoder = connection->decoder;

	if (!decoder->storage_exhausted && length > decoder->config.run_bytes_max - decoder->stored_bytes) {
		decoder->storage_exhausted = true;
		connection_report(connection, "bodies", CUT_BY_RUN_LIMIT, 0);
	}
	if (!decoder->storage_exhausted)
		decoder->stored_bytes += length;
	return !decoder->storage_exhausted;
}

struct json_writer connection_event(const struct connection *connection, int64_t time_us, const char *type)
{
	const struct decode_origin *origin = &connection->origin;
	struct json_writer event = event_begin(connection->decoder->config.redactor, time_us, type,
	                                       origin->source ? origin->source : "uprobe");

	if (origin->process.pid > 0) {
		json_put_int(&event, "pid", origin->process.pid);
		json_put_int(&event, "pid_start", (int64_t)origin->process.start);
	}
	if (origin->comm)
		json_put_string(&event, "comm", origin->comm);
	if (origin->conn)
		event_put_conn(&event, origin->conn);
	return event;
}

void connection_emit(const struct connection *connection, struct json_writer *event)
{
	const struct decode_sink *sink = &connection->decoder->config.sink;

	if (connection->origin.is_muted)
		json_writer_free(event);
	else
		sink->event(sink->context, event);
}

void connection_report(const struct connection *connection, const char *what, enum cut reason, uint64_t bytes)
{
	struct json_writer event = connection_event(connection, connection->now_us, "gap");

	json_put_string(&event, "what", what);
	json_put_string(&event, "reason", cut_texts[reason]);
	if (bytes > 0)
		json_put_int(&event, "bytes", (int64_t)bytes);
	connection_emit(connection, &event);
}

void connection_switch(struct connection *connection, const struct protocol *protocol, void *state)
{
	connection->switching = true;
	connection->next_protocol = protocol;
	connection->next_state = state;
}

bool connection_sends(const struct connection *connection, enum side side)
{
	return (side == SIDE_CLIENT) == (connection->client == DIRECTION_SENT);
}
