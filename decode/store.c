#include "decode/store.h"

#include <stdio.h>
#include <sys/param.h>

/* The sink opens the file for each write, so bytes are gathered first. */
#define BATCH_BYTES KIB(128)

void store_open(struct store *store, struct connection *connection, const char *id, const char *suffix,
                struct findings *findings)
{
	const struct decode_config *config = &connection->decoder->config;

	*store = (struct store){
		.connection = connection,
		.pass = { .redactor = config->redactor,
		          .found = findings ? findings_note : NULL,
		          .context = findings },
		.window = BUFFER_UP_TO(CONNECTION_MEMORY_MAX),
		.room = config->body_bytes_max,
		.keeping = !config->metadata_only && !connection->origin.is_muted &&
		           !connection->origin.omits_bodies,
	};
	snprintf(store->name, sizeof(store->name), DECODE_BODIES_FOLDER "/%s.%s", id, suffix);
}

static void stop_keeping(struct store *store, enum cut why)
{
	if (store->keeping)
		store->cut = why;
	store->keeping = false;
}

static struct buffer *outgoing(const struct store *store)
{
	return store->keeping ? &store->connection->decoder->outgoing : NULL;
}

static void send_outgoing(struct store *store)
{
	const struct decode_sink *sink = &store->connection->decoder->config.sink;
	struct buffer *out = outgoing(store);

	if (!out || out->length == 0)
		return;
	if (!connection_may_store(store->connection, out->length))
		stop_keeping(store, CUT_BY_RUN_LIMIT);
	else if (sink->body(sink->context, store->name, out->data, out->length) < 0)
		stop_keeping(store, CUT_BY_WRITE_ERROR);
	else
		store->has_file = true;
	buffer_truncate(out, 0);
}

static void finish_pass(struct store *store, bool whole)
{
	struct redaction *pass = &store->pass;

	pass->cut = !whole;
	redaction_finish(pass, store->window.data, store->window.length, outgoing(store));
	send_outgoing(store);
	*pass = (struct redaction){ .redactor = pass->redactor,
		                    .found = pass->found,
		                    .context = pass->context };
	budget_release(&store->connection->memory, &store->window);
}

static void pass_through(struct store *store, const char *bytes, size_t length)
{
	for (size_t at = 0, size; at < length && (store->keeping || store->pass.found); at += size) {
		size = MIN(length - at, BATCH_BYTES / 2);
		if (!budget_append(&store->connection->memory, &store->window, bytes + at, size)) {
			finish_pass(store, false);
			store->keeping = false;
			store->pass.found = NULL;
			store->cut = CUT_BY_MEMORY_LIMIT;
		} else if (store->window.length >= BATCH_BYTES) {
			redaction_advance(&store->pass, &store->window, outgoing(store));
			send_outgoing(store);
		}
	}
}

void store_write(struct store *store, const char *bytes, size_t length)
{
	size_t fitting = store->keeping ? MIN(length, store->room) : length;

	pass_through(store, bytes, fitting);
	store->room -= MIN(fitting, store->room);
	if (fitting < length) {
		finish_pass(store, false);
		stop_keeping(store, CUT_BY_BODY_LIMIT);
		pass_through(store, bytes + fitting, length - fitting);
	}
}

void store_close(struct store *store, bool whole)
{
	finish_pass(store, whole);
	store->keeping = false;
	store->pass.found = NULL;
}
