#include "decode/websocket.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/decompress.h"
#include "decode/fields.h"
#include "decode/llm.h"

#define FRAME_HEADER_MAX 14
#define CONTROL_PAYLOAD_MAX 125

enum {
	FLAG_FINAL = 0x80,
	FLAG_COMPRESSED = 0x40,
	FLAGS_RESERVED = 0x30,
	OPCODE_MASK = 0x0f,
	OPCODE_CONTINUATION = 0,
	OPCODE_TEXT = 1,
	OPCODE_CLOSE = 8,
	OPCODE_IS_CONTROL = 8,
	/* In the second byte. */
	FLAG_MASKED = 0x80,
	LENGTH_MASK = 0x7f,
	LENGTH_IN_2_BYTES = 126,
	LENGTH_IN_8_BYTES = 127,
};

static const char *const opcode_names[OPCODE_MASK + 1] = {
	[1] = "text", [2] = "binary", [8] = "close", [9] = "ping", [10] = "pong",
};

struct message {
	enum side side;
	/* 0 while there is no message. */
	uint8_t opcode;
	int64_t time_us;
	/* Its whole size, and how much of it is kept. */
	uint64_t bytes;
	size_t length;
	enum cut cut;
};

struct reader {
	struct websocket *websocket;
	uint8_t header[FRAME_HEADER_MAX];
	size_t header_length;
	bool in_payload;
	uint64_t left;
	uint8_t mask[4];
	size_t mask_at;

	/* A control frame may come between the fragments of a message. */
	struct message message, control;
	struct buffer payload;
	char control_payload[CONTROL_PAYLOAD_MAX];
	bool compressed;
	struct decompressor *decompressor;
	size_t charged;
};

struct websocket {
	struct connection *connection;
	struct id http;
	struct target_host host;
	bool deflate;
	struct reader readers[2];
	/* While a model answers, its messages wait here: see deltas.h. */
	struct llm_call *call;
	struct buffer held_messages, held_text;
};

void *websocket_new(const struct exchange *upgrade)
{
	struct websocket *websocket = must_calloc(1, sizeof(*websocket));
	const char *extensions = fields_get(&upgrade->halves[SIDE_SERVER].fields, "sec-websocket-extensions");

	websocket->connection = upgrade->connection;
	websocket->http = upgrade->id;
	websocket->host = target_of(upgrade->connection, &upgrade->halves[SIDE_CLIENT].fields).host;
	websocket->deflate = extensions && strcasestr(extensions, "permessage-deflate");
	websocket->held_messages = websocket->held_text = BUFFER_UP_TO(HELD_STREAM_MAX + MESSAGE_BYTES_MAX);
	for (size_t i = 0; i < COUNT_OF(websocket->readers); i++)
		websocket->readers[i] =
		        (struct reader){ .websocket = websocket, .payload = BUFFER_UP_TO(MESSAGE_BYTES_MAX) };
	return websocket;
}

/* Each of these two returns why the content is not all there, or NULL. */
static enum cut put_inline(struct json_writer *event, struct connection *connection,
                           const struct message *message, const char *bytes, struct findings *findings)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(MESSAGE_BYTES_MAX);
	struct redaction pass = {
		.redactor = event->redactor,
		.found = findings ? findings_note : NULL,
		.context = findings,
		.cut = message->cut != CUT_NONE,
	};

	redaction_finish(&pass, bytes, message->length, &text);
	if (connection->decoder->config.metadata_only)
		return CUT_NONE;
	if (!connection_may_store(connection, text.length))
		return CUT_BY_RUN_LIMIT;
	event->redactor = NULL;
	json_put_bytes(event, "text", buffer_text(&text), text.length);
	event->redactor = pass.redactor;
	return CUT_NONE;
}

static enum cut put_file(struct json_writer *event, struct connection *connection,
                         const struct message *message, const char *bytes, struct findings *findings)
{
	struct store store;

	store_open(&store, connection, decoder_next_id(connection->decoder).text, "message", findings);
	store_write(&store, bytes, message->length);
	store_close(&store, !message->cut);
	if (store.has_file)
		json_put_string(event, "body", store.name);
	return store.cut;
}

static void write_event(const struct websocket *websocket, struct message message, const char *bytes)
{
	struct connection *connection = websocket->connection;
	struct json_writer event = connection_event(connection, message.time_us, "ws");
	AUTO(findings_free) struct findings findings = { .place = PLACE_MESSAGE };
	bool sent = connection_sends(connection, message.side);
	struct findings *wanted = sent ? &findings : NULL;
	enum cut cut = CUT_NONE;

	json_put_string(&event, "http", websocket->http.text);
	json_put_string(&event, "host", websocket->host.name);
	json_put_string(&event, "direction", sent ? "sent" : "received");
	json_put_string(&event, "opcode", opcode_names[message.opcode]);
	json_put_int(&event, "bytes", (int64_t)message.bytes);
	if (message.opcode == OPCODE_CLOSE && message.length >= 2) {
		json_put_int(&event, "code", (uint8_t)bytes[0] << 8 | (uint8_t)bytes[1]);
		bytes += 2;
		message.length -= 2;
	}
	if (message.opcode == OPCODE_TEXT ? message.length <= INLINE_TEXT_MAX
	                                  : message.opcode & OPCODE_IS_CONTROL)
		cut = put_inline(&event, connection, &message, bytes, wanted);
	else
		cut = put_file(&event, connection, &message, bytes, wanted);
	if (message.cut || cut)
		json_put_string(&event, "incomplete", cut_texts[message.cut ? message.cut : cut]);
	findings_put_alerts(&findings, connection, websocket->host.name, &event);
	connection_emit(connection, &event);
}

static void release_held(struct websocket *websocket, bool whole)
{
	const char *text = buffer_text(&websocket->held_text);
	struct message message;

	llm_blot_secrets(websocket->call, whole);
	for (size_t at = 0; at < websocket->held_messages.length;
	     at += sizeof(message), text += message.length) {
		memcpy(&message, websocket->held_messages.data + at, sizeof(message));
		write_event(websocket, message, text);
	}
	budget_release(&websocket->connection->memory, &websocket->held_messages);
	budget_release(&websocket->connection->memory, &websocket->held_text);
}

static void end_call(struct websocket *websocket, enum cut cut)
{
	if (!websocket->call)
		return;
	release_held(websocket, !cut);
	llm_report(websocket->call, 0, cut);
	llm_call_free(take_pointer(&websocket->call));
}

static void read_request(struct websocket *websocket, const struct message *message, struct view request)
{
	if (!view_is(view_get(request, "type"), "response.create"))
		return;
	end_call(websocket, CUT_BY_NEXT_REQUEST);
	websocket->call = llm_call_new(websocket->connection, websocket->http.text, websocket->host.name,
	                               "/responses", message->time_us, &websocket->held_text);
	llm_read_request(websocket->call, request);
	websocket->call->stream = true;
	websocket->call->request_cut = message->cut != CUT_NONE;
}

/* False if the message could not be held. */
static bool read_answer(struct websocket *websocket, const struct message *message, const char *bytes)
{
	struct budget *memory = &websocket->connection->memory;
	size_t start = websocket->held_text.length;

	if (message->cut || !budget_append(memory, &websocket->held_text, bytes, message->length) ||
	    !budget_append(memory, &websocket->held_messages, message, sizeof(*message))) {
		end_call(websocket, message->cut ? message->cut : CUT_BY_MEMORY_LIMIT);
		return false;
	}
	websocket->call->answered_us = websocket->connection->now_us;
	llm_read_message(websocket->call, view_of(websocket->held_text.data + start, message->length));
	if (websocket->call->finished)
		end_call(websocket, CUT_NONE);
	else if (websocket->held_text.length + websocket->held_messages.length > HELD_STREAM_MAX)
		release_held(websocket, false);
	return true;
}

static void finish_message(struct reader *reader)
{
	struct websocket *websocket = reader->websocket;
	struct message message = reader->message;
	const char *bytes = buffer_text(&reader->payload);
	bool text = message.opcode == OPCODE_TEXT;

	message.length = reader->payload.length;
	if (text && message.side == SIDE_CLIENT)
		read_request(websocket, &message, view_of(bytes, message.length));
	if (!(text && message.side == SIDE_SERVER && websocket->call &&
	      read_answer(websocket, &message, bytes)))
		write_event(websocket, message, bytes);
	reader->message.opcode = 0;
	if (reader->payload.length > INLINE_TEXT_MAX)
		budget_release(&websocket->connection->memory, &reader->payload);
	buffer_truncate(&reader->payload, 0);
}

static bool keep_payload(void *context, const char *bytes, size_t length)
{
	struct reader *reader = context;
	size_t fitting = MIN(length, MESSAGE_BYTES_MAX - reader->payload.length);

	reader->message.bytes += reader->compressed ? fitting : length;
	if (reader->message.cut)
		return false;
	if (!budget_append(&reader->websocket->connection->memory, &reader->payload, bytes, fitting))
		reader->message.cut = CUT_BY_MEMORY_LIMIT;
	else if (fitting < length)
		reader->message.cut = CUT_BY_MESSAGE_LIMIT;
	return !reader->message.cut;
}

/* The context is kept from message to message, which also suits a sender that does not use it. So where
 * one message is given up, the later ones cannot be read. */
static void inflate_payload(struct reader *reader, const char *bytes, size_t length)
{
	struct connection *connection = reader->websocket->connection;

	if (!reader->decompressor)
		reader->decompressor = decompressor_new(CODING_DEFLATE_BLOCKS);
	if (!decompress(reader->decompressor, bytes, length, keep_payload, reader))
		connection->failure = CUT_BY_BAD_WEBSOCKET;
	else if (reader->message.cut)
		connection->failure = reader->message.cut;
	budget_charge(&connection->memory, &reader->charged, decompressor_memory(reader->decompressor));
}

static size_t header_size(const struct reader *reader)
{
	if (reader->header_length < 2)
		return 2;
	uint8_t length = reader->header[1] & LENGTH_MASK;
	size_t size = length == LENGTH_IN_8_BYTES ? 10 : length == LENGTH_IN_2_BYTES ? 4 : 2;
	return reader->header[1] & FLAG_MASKED ? size + sizeof(reader->mask) : size;
}

static bool is_control(const struct reader *reader)
{
	return reader->header[0] & OPCODE_IS_CONTROL;
}

/* False if the frame breaks the protocol. */
static bool begin_frame(struct reader *reader, enum side side)
{
	struct cursor header = CURSOR_OVER(reader->header + 2, reader->header_length - 2);
	uint8_t flags = reader->header[0], opcode = flags & OPCODE_MASK;
	struct message fresh = { .side = side,
		                 .opcode = opcode,
		                 .time_us = reader->websocket->connection->now_us };

	reader->in_payload = true;
	reader->left = reader->header[1] & LENGTH_MASK;
	if (reader->left >= LENGTH_IN_2_BYTES)
		reader->left = cursor_big_endian(&header, reader->left == LENGTH_IN_2_BYTES ? 2 : 8);
	memset(reader->mask, 0, sizeof(reader->mask));
	memcpy(reader->mask, header.next, header.left);
	reader->mask_at = 0;

	if (flags & FLAGS_RESERVED)
		return false;
	if (opcode == OPCODE_CONTINUATION)
		return reader->message.opcode != 0;
	if (!opcode_names[opcode])
		return false;
	if (is_control(reader)) {
		reader->control = fresh;
		return reader->left <= CONTROL_PAYLOAD_MAX && !(flags & FLAG_COMPRESSED);
	}
	if (reader->message.opcode != 0 || ((flags & FLAG_COMPRESSED) && !reader->websocket->deflate))
		return false;
	reader->message = fresh;
	reader->compressed = flags & FLAG_COMPRESSED;
	return true;
}

static void end_frame(struct reader *reader)
{
	bool final = reader->header[0] & FLAG_FINAL;

	reader->in_payload = false;
	reader->header_length = 0;
	if (is_control(reader)) {
		write_event(reader->websocket, reader->control, reader->control_payload);
		return;
	}
	/* The sender leaves out the end of its flush. */
	if (final && reader->compressed &&
	    !(reader->decompressor && decompressor_is_finished(reader->decompressor)))
		inflate_payload(reader, "\0\0\xff\xff", 4);
	if (final && !reader->websocket->connection->failure)
		finish_message(reader);
}

static void unmask(struct reader *reader, const char *bytes, size_t length, char *out)
{
	uint8_t key[sizeof(uint64_t)];
	uint64_t wide_key, word;
	size_t at = 0;

	for (size_t i = 0; i < sizeof(key); i++)
		key[i] = reader->mask[(reader->mask_at + i) % sizeof(reader->mask)];
	memcpy(&wide_key, key, sizeof(key));
	for (; at + sizeof(word) <= length; at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		word ^= wide_key;
		memcpy(out + at, &word, sizeof(word));
	}
	for (; at < length; at++)
		out[at] = (char)(bytes[at] ^ key[at % sizeof(key)]);
	reader->mask_at += length;
}

static size_t take_payload(struct reader *reader, const char *bytes, size_t length)
{
	char plain[KIB(16)];
	size_t size = MIN(MIN(length, sizeof(plain)), reader->left);

	unmask(reader, bytes, size, plain);
	reader->left -= size;
	if (is_control(reader)) {
		memcpy(reader->control_payload + reader->control.length, plain, size);
		reader->control.bytes = reader->control.length += size;
	} else if (reader->compressed) {
		inflate_payload(reader, plain, size);
	} else {
		keep_payload(reader, plain, size);
	}
	return size;
}

static size_t feed(void *state, enum side side, const char *bytes, size_t length)
{
	struct websocket *websocket = state;
	struct reader *reader = &websocket->readers[side];
	size_t taken = 0;

	if (reader->in_payload) {
		taken = take_payload(reader, bytes, length);
	} else {
		while (taken < length && reader->header_length < header_size(reader))
			reader->header[reader->header_length++] = (uint8_t)bytes[taken++];
		if (reader->header_length == header_size(reader) && !begin_frame(reader, side))
			websocket->connection->failure = CUT_BY_BAD_WEBSOCKET;
	}
	if (reader->in_payload && reader->left == 0 && !websocket->connection->failure)
		end_frame(reader);
	return taken;
}

static void gap(void *state, enum side side, uint64_t length)
{
	struct websocket *websocket = state;
	struct reader *reader = &websocket->readers[side];

	if (!reader->in_payload || is_control(reader) || reader->compressed || length == 0 ||
	    length > reader->left) {
		websocket->connection->failure = CUT_BY_GAP;
		return;
	}
	reader->message.cut = CUT_BY_GAP;
	reader->message.bytes += length;
	reader->left -= length;
	if (reader->left == 0)
		end_frame(reader);
}

static void close_websocket(void *state, enum cut why)
{
	struct websocket *websocket = state;
	struct budget *memory = &websocket->connection->memory;

	for (size_t i = 0; i < COUNT_OF(websocket->readers); i++) {
		struct reader *reader = &websocket->readers[i];

		if (reader->message.opcode != 0) {
			reader->message.cut = reader->message.cut ? reader->message.cut : why;
			finish_message(reader);
		}
		decompressor_free(reader->decompressor);
		budget_charge(memory, &reader->charged, 0);
		budget_release(memory, &reader->payload);
	}
	end_call(websocket, why);
	free(websocket);
}

const struct protocol websocket_protocol = { feed, gap, close_websocket };
