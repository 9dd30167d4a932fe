/* A gap inside a body of known length costs that body alone. After any other gap, the side is skipped
 * until a piece of input starts with a request or status line, as a write or a read usually does. */
#include "decode/http1.h"

#include <http_parser.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/exchange.h"
#include "decode/fields.h"
#include "decode/websocket.h"

#define METHOD_LENGTH_MAX 16
#define SKIPPED_BYTES_MAX ((uint64_t)1 << 34)

/* What on_headers_complete may return. */
enum {
	PARSER_STOP = -1,
	PARSER_GO_ON = 0,
	PARSER_NO_BODY = 1,
};

struct reader {
	struct http1 *http1;
	enum side side;
	http_parser parser;
	/* NULL between messages, and until a message's head is whole. */
	struct exchange *exchange;
	/* A head counts only once it is whole, so half a secret is never recorded. */
	struct buffer url, name, value, fields;
	bool in_message;
	bool in_value;
	int64_t started_us;
	/* Of the body or of the chunk; 0 if not known. */
	uint64_t body_left;
	bool lost;
	/* It began in the middle of a message, and no gap has been reported for that. */
	bool owes_gap;
};

struct http1 {
	struct connection *connection;
	struct reader readers[2];
	struct exchanges open;
	/* The client has asked for another protocol. What it sends next depends on the answer. */
	bool upgrading;
};

enum likeness http1_is_start(enum side side, const char *bytes, size_t length, bool amid_body)
{
	static const char version[] = "HTTP/1.";
	size_t method = 0;

	if (side == SIDE_SERVER) {
		if (memcmp(bytes, version, MIN(length, strlen(version))) != 0)
			return LIKENESS_NO;
		return length < strlen(version) ? LIKENESS_MAYBE : LIKENESS_YES;
	}
	while (method < MIN(length, METHOD_LENGTH_MAX) && bytes[method] >= 'A' && bytes[method] <= 'Z')
		method++;
	if (method == length)
		return LIKENESS_MAYBE;
	if (method < 3 || bytes[method] != ' ')
		return LIKENESS_NO;
	if (!amid_body)
		return LIKENESS_YES;
	const char *line_end = memchr(bytes, '\n', length);
	if (!line_end)
		return length < KIB(16) ? LIKENESS_MAYBE : LIKENESS_NO;
	return memmem(bytes, (size_t)(line_end - bytes), version, strlen(version)) ? LIKENESS_YES
	                                                                           : LIKENESS_NO;
}

static struct budget *memory_of(const struct reader *reader)
{
	return &reader->http1->connection->memory;
}

static void reset_reader(struct reader *reader)
{
	buffer_truncate(&reader->url, 0);
	buffer_truncate(&reader->name, 0);
	buffer_truncate(&reader->value, 0);
	buffer_truncate(&reader->fields, 0);
	reader->exchange = NULL;
	reader->in_message = reader->in_value = false;
	reader->body_left = 0;
	http_parser_init(&reader->parser, reader->side == SIDE_CLIENT ? HTTP_REQUEST : HTTP_RESPONSE);
	reader->parser.data = reader;
}

static int stop_unless(struct reader *reader, bool fitted)
{
	if (fitted)
		return PARSER_GO_ON;
	reader->http1->connection->failure = CUT_BY_HEAD_LIMIT;
	return PARSER_STOP;
}

static bool add_field(struct reader *reader, const char *name, const char *value)
{
	return fields_add(memory_of(reader), &reader->fields, name, strlen(name), value, strlen(value));
}

static bool finish_field(struct reader *reader)
{
	if (!reader->in_value)
		return true;
	reader->in_value = false;
	bool added = add_field(reader, buffer_text(&reader->name), buffer_text(&reader->value));
	buffer_truncate(&reader->name, 0);
	buffer_truncate(&reader->value, 0);
	return added;
}

static int on_message_begin(http_parser *parser)
{
	struct reader *reader = parser->data;

	reader->in_message = true;
	reader->started_us = reader->http1->connection->now_us;
	return PARSER_GO_ON;
}

static int on_url(http_parser *parser, const char *bytes, size_t length)
{
	struct reader *reader = parser->data;

	return stop_unless(reader, budget_append(memory_of(reader), &reader->url, bytes, length));
}

static int on_header_field(http_parser *parser, const char *bytes, size_t length)
{
	struct reader *reader = parser->data;

	return stop_unless(reader, finish_field(reader) &&
	                                   budget_append(memory_of(reader), &reader->name, bytes, length));
}

static int on_header_value(http_parser *parser, const char *bytes, size_t length)
{
	struct reader *reader = parser->data;

	reader->in_value = true;
	return stop_unless(reader, budget_append(memory_of(reader), &reader->value, bytes, length));
}

static struct exchange *open_exchange(struct reader *reader)
{
	return exchange_open(&reader->http1->open, reader->http1->connection,
	                     reader->parser.http_minor == 0 ? "1.0" : "1.1", reader->started_us);
}

static bool has_method(const struct exchange *exchange, const char *method)
{
	const char *own = fields_get(&exchange->halves[SIDE_CLIENT].fields, ":method");

	return own && text_equals(own, method);
}

static bool opens_tunnel(const struct exchange *exchange)
{
	return exchange->status / 100 == 2 && has_method(exchange, "CONNECT");
}

static struct exchange *first_unanswered(const struct http1 *http1)
{
	struct exchange *exchange = http1->open.first;

	while (exchange && exchange->halves[SIDE_SERVER].ended)
		exchange = exchange->next;
	return exchange;
}

static int begin_request(struct reader *reader)
{
	enum http_method method = reader->parser.method;

	if (!add_field(reader, ":method", http_method_str(method)) ||
	    !add_field(reader, method == HTTP_CONNECT ? ":authority" : ":path", buffer_text(&reader->url)))
		return stop_unless(reader, false);
	reader->exchange = open_exchange(reader);
	if (!reader->exchange)
		return PARSER_STOP;
	exchange_add_fields(reader->exchange, SIDE_CLIENT, &reader->fields, reader->started_us);
	return PARSER_GO_ON;
}

static int begin_response(struct reader *reader)
{
	unsigned status = reader->parser.status_code;
	char status_text[16];

	if (status / 100 == 1 && status != HTTP_STATUS_SWITCHING_PROTOCOLS)
		return PARSER_NO_BODY;
	snprintf(status_text, sizeof(status_text), "%u", status);
	if (!add_field(reader, ":status", status_text))
		return stop_unless(reader, false);

	struct exchange *exchange = first_unanswered(reader->http1);
	if (!exchange) {
		exchange = open_exchange(reader);
		if (!exchange)
			return PARSER_STOP;
		exchange_cut(exchange, SIDE_CLIENT, CUT_BY_MISSING_REQUEST);
		exchange_end(&reader->http1->open, exchange, SIDE_CLIENT);
	}
	reader->exchange = exchange;
	exchange_add_fields(exchange, SIDE_SERVER, &reader->fields, reader->started_us);
	bool empty =
	        status / 100 == 1 || status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;
	return empty || has_method(exchange, "HEAD") || opens_tunnel(exchange) ? PARSER_NO_BODY
	                                                                       : PARSER_GO_ON;
}

static int on_headers_complete(http_parser *parser)
{
	struct reader *reader = parser->data;

	if (!finish_field(reader))
		return stop_unless(reader, false);
	if (!(parser->flags & F_CHUNKED) && parser->content_length != ULLONG_MAX)
		reader->body_left = parser->content_length;
	return reader->side == SIDE_CLIENT ? begin_request(reader) : begin_response(reader);
}

static int on_chunk_header(http_parser *parser)
{
	((struct reader *)parser->data)->body_left = parser->content_length;
	return PARSER_GO_ON;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
	struct reader *reader = parser->data;

	reader->body_left -= MIN(reader->body_left, length);
	if (reader->exchange)
		exchange_add_body(reader->exchange, reader->side, bytes, length);
	return PARSER_GO_ON;
}

static void follow_answer(struct http1 *http1, const struct exchange *exchange)
{
	struct connection *connection = http1->connection;
	const char *upgrade = fields_get(&exchange->halves[SIDE_SERVER].fields, "upgrade");

	if (!exchange->next)
		http1->upgrading = false;
	if (opens_tunnel(exchange)) {
		connection->tunnel = true;
		connection->spoke_http = false;
		connection_switch(connection, NULL, NULL);
	} else if (exchange->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
		if (upgrade && strcasecmp(upgrade, "websocket") == 0)
			connection_switch(connection, &websocket_protocol, websocket_new(exchange));
		else
			connection_switch(connection, NULL, NULL);
	}
}

static int on_message_complete(http_parser *parser)
{
	struct reader *reader = parser->data;
	struct exchange *exchange = take_pointer(&reader->exchange);

	if (exchange) {
		if (!finish_field(reader))
			buffer_truncate(&reader->fields, 0);
		exchange_add_fields(exchange, reader->side, &reader->fields, reader->started_us);
		if (reader->side == SIDE_SERVER)
			follow_answer(reader->http1, exchange);
		else
			reader->http1->upgrading = parser->upgrade && !exchange->halves[SIDE_SERVER].ended;
		exchange_end(&reader->http1->open, exchange, reader->side);
	}
	/* Each message gets a fresh parser, whatever this one said about closing or upgrading. */
	http_parser_pause(parser, 1);
	return PARSER_GO_ON;
}

static const http_parser_settings callbacks = {
	.on_message_begin = on_message_begin,
	.on_url = on_url,
	.on_header_field = on_header_field,
	.on_header_value = on_header_value,
	.on_headers_complete = on_headers_complete,
	.on_chunk_header = on_chunk_header,
	.on_body = on_body,
	.on_message_complete = on_message_complete,
};

void *http1_new(struct connection *connection, bool request_lost)
{
	struct http1 *http1 = must_calloc(1, sizeof(*http1));

	http_parser_set_max_header_size(HEAD_BYTES_MAX);
	http1->connection = connection;
	for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
		struct reader *reader = &http1->readers[side];

		*reader = (struct reader){ .http1 = http1, .side = side };
		reader->url = reader->name = reader->value = reader->fields = BUFFER_UP_TO(HEAD_BYTES_MAX);
		reset_reader(reader);
	}
	http1->readers[SIDE_CLIENT].lost = request_lost;
	http1->readers[SIDE_CLIENT].owes_gap = request_lost && !connection->lost_start;
	return http1;
}

static size_t parse(struct reader *reader, const char *bytes, size_t length)
{
	struct connection *connection = reader->http1->connection;
	size_t taken = http_parser_execute(&reader->parser, &callbacks, bytes, length);
	enum http_errno error = HTTP_PARSER_ERRNO(&reader->parser);

	if (error == HPE_PAUSED)
		reset_reader(reader);
	else if (error != HPE_OK && !connection->failure)
		connection->failure = error == HPE_HEADER_OVERFLOW ? CUT_BY_HEAD_LIMIT : CUT_BY_BAD_HTTP1;
	return taken;
}

static size_t feed(void *state, enum side side, const char *bytes, size_t length)
{
	struct http1 *http1 = state;
	struct reader *reader = &http1->readers[side];

	if (side == SIDE_CLIENT && http1->upgrading)
		return 0;
	if (reader->lost) {
		enum likeness start = http1_is_start(side, bytes, length, true);

		if (start == LIKENESS_MAYBE)
			return 0;
		if (start == LIKENESS_NO && reader->owes_gap)
			connection_report(http1->connection, "decoding", CUT_BY_MISSING_REQUEST, 0);
		reader->owes_gap = false;
		if (start == LIKENESS_NO)
			return length;
		reader->lost = false;
	}
	return parse(reader, bytes, length);
}

/* The parser has no way to skip, so it is given filler, which the cut body drops. */
static void skip_body(struct reader *reader, uint64_t length)
{
	static char filler[KIB(256)];

	exchange_cut(reader->exchange, reader->side, CUT_BY_GAP);
	for (size_t size; length > 0; length -= size) {
		size = MIN(length, sizeof(filler));
		parse(reader, filler, size);
	}
}

static void end_as_lost(struct http1 *http1, struct exchange *exchange, enum side side)
{
	exchange_cut(exchange, side, CUT_BY_GAP);
	exchange_end(&http1->open, exchange, side);
}

static void gap(void *state, enum side side, uint64_t length)
{
	struct http1 *http1 = state;
	struct reader *reader = &http1->readers[side];

	if (reader->exchange && length > 0 && length <= MIN(reader->body_left, SKIPPED_BYTES_MAX)) {
		skip_body(reader, length);
		return;
	}
	if (side == SIDE_CLIENT && reader->exchange)
		end_as_lost(http1, reader->exchange, side);
	/* Any number of answers may have been in the gap. */
	for (struct exchange *exchange; side == SIDE_SERVER && (exchange = first_unanswered(http1));)
		end_as_lost(http1, exchange, side);
	reset_reader(reader);
	reader->lost = true;
	http1->upgrading = false;
}

static void close_http1(void *state, enum cut why)
{
	struct http1 *http1 = state;
	struct reader *server = &http1->readers[SIDE_SERVER];

	/* Tells the parser, since a response with no stated length ends with the connection. */
	if (server->exchange && why == CUT_BY_CLOSE)
		http_parser_execute(&server->parser, &callbacks, NULL, 0);
	if (http1->readers[SIDE_CLIENT].in_message && !http1->readers[SIDE_CLIENT].exchange &&
	    http1->connection->origin.tls && !http1->connection->failure)
		connection_report(http1->connection, "decoding", CUT_BY_CLOSE_IN_HEAD, 0);
	while (http1->open.first)
		exchange_abandon(&http1->open, http1->open.first, why);
	for (size_t i = 0; i < COUNT_OF(http1->readers); i++) {
		struct reader *reader = &http1->readers[i];

		budget_release(memory_of(reader), &reader->url);
		budget_release(memory_of(reader), &reader->name);
		budget_release(memory_of(reader), &reader->value);
		budget_release(memory_of(reader), &reader->fields);
	}
	free(http1);
}

const struct protocol http1_protocol = { feed, gap, close_http1 };
