#include "decode/exchange.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/decompress.h"
#include "decode/fields.h"
#include "decode/target.h"

static const struct side_names {
	const char *suffix, *headers, *body, *bytes;
} side_names[] = {
	[SIDE_CLIENT] = { "request", "request_headers", "request_body", "request_bytes" },
	[SIDE_SERVER] = { "response", "response_headers", "response_body", "response_bytes" },
};

static enum side side_of(const struct half *half)
{
	return half == &half->exchange->halves[SIDE_CLIENT] ? SIDE_CLIENT : SIDE_SERVER;
}

int status_of(const struct buffer *fields)
{
	const char *text = fields_get(fields, ":status");
	uint64_t status;

	return text && parse_number(text, 999, &status) ? (int)status : 0;
}

struct exchange *exchange_open(struct exchanges *open, struct connection *connection, const char *version,
                               int64_t started_us)
{
	struct exchange **last = &open->first;
	size_t charged = 0;

	if (open->count == OPEN_EXCHANGES_MAX ||
	    !budget_charge(&connection->memory, &charged, sizeof(**last))) {
		connection->failure = charged ? CUT_BY_MEMORY_LIMIT : CUT_BY_EXCHANGE_LIMIT;
		budget_charge(&connection->memory, &charged, 0);
		return NULL;
	}
	struct exchange *exchange = must_calloc(1, sizeof(*exchange));
	*exchange = (struct exchange){
		.connection = connection,
		.id = decoder_next_id(connection->decoder),
		.version = version,
		.started_us = started_us,
		.active_us = connection->now_us,
		.charged = charged,
	};
	for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
		bool outbound = connection_sends(connection, side);

		exchange->halves[side] =
		        (struct half){ .exchange = exchange, .fields = BUFFER_UP_TO(HEAD_BYTES_MAX) };
		store_open(&exchange->halves[side].store, connection, exchange->id.text,
		           side_names[side].suffix, outbound ? &exchange->findings : NULL);
	}
	if (connection->decoder->config.response_bytes_max)
		exchange->halves[SIDE_SERVER].store.room = connection->decoder->config.response_bytes_max;
	while (*last)
		last = &(*last)->next;
	*last = exchange;
	open->count++;
	connection->spoke_http = true;
	return exchange;
}

static void search_fields(struct exchange *exchange, const struct buffer *fields)
{
	const struct redactor *redactor = exchange->connection->decoder->config.redactor;

	for (struct field field = { 0 }; fields_next(fields, &field);)
		findings_search_field(&exchange->findings, redactor, field.name, field.value);
	exchange->findings.place = PLACE_BODY;
}

/* The parser undoes chunking and no other transfer coding. */
static bool is_only_chunked(const char *codings)
{
	return !strchr(codings, ',') &&
	       (strcasestr(codings, "chunked") || coding_named(codings) == CODING_IDENTITY);
}

static enum coding coding_of(const struct buffer *fields)
{
	enum coding coding = CODING_IDENTITY;

	for (struct field field = { 0 }; fields_next(fields, &field);) {
		if (strcasecmp(field.name, "content-encoding") == 0)
			coding = coding == CODING_IDENTITY ? coding_named(field.value) : CODING_UNKNOWN;
		if (strcasecmp(field.name, "transfer-encoding") == 0 && !is_only_chunked(field.value))
			return CODING_UNKNOWN;
	}
	return coding;
}

static void add_trailers(struct half *half, struct buffer *trailers)
{
	struct budget *memory = &half->exchange->connection->memory;

	if (trailers->length > 0 && !budget_append(memory, &half->fields, trailers->data, trailers->length) &&
	    !half->cut)
		half->cut = CUT_BY_HEAD_LIMIT;
	budget_release(memory, trailers);
}

void exchange_add_fields(struct exchange *exchange, enum side side, struct buffer *fields, int64_t time_us)
{
	struct half *half = &exchange->halves[side];

	exchange->active_us = exchange->connection->now_us;
	if (half->store.pass.found)
		search_fields(exchange, fields);
	if (half->has_head) {
		add_trailers(half, fields);
		return;
	}
	half->has_head = true;
	half->fields = *fields;
	*fields = BUFFER_UP_TO(fields->limit);

	if (side == SIDE_SERVER) {
		exchange->status = status_of(&half->fields);
		exchange->answered_us = time_us;
		return;
	}
	struct target target = target_of(exchange->connection, &half->fields);
	if (target.method && text_equals(target.method, "POST"))
		exchange->llm =
		        llm_body_new(exchange->connection, exchange->id.text, &target, exchange->started_us);
}

static void close_body(struct half *half, enum cut cut)
{
	struct exchange *exchange = half->exchange;

	if (half->closed)
		return;
	half->closed = true;
	if (exchange->llm && side_of(half) == SIDE_CLIENT) {
		llm_body_end_request(exchange->llm, !cut);
	} else if (exchange->llm) {
		/* Clients hang up at the model's last event, and miss nothing by it. */
		if (llm_body_end_response(exchange->llm, &half->store, exchange->status, cut) && cut &&
		    (cut == CUT_BY_CLOSE || cut == CUT_BY_RESET))
			cut = CUT_NONE;
	}
	store_close(&half->store, !cut);
	if (cut)
		half->cut = cut;
	decompressor_free(take_pointer(&half->decompressor));
	budget_charge(&exchange->connection->memory, &half->charged, 0);
}

void exchange_cut(struct exchange *exchange, enum side side, enum cut why)
{
	close_body(&exchange->halves[side], why);
}

static void take_plain(struct half *half, const char *bytes, size_t length)
{
	struct llm_body *llm = half->exchange->llm;

	/* curl calls any body a form, so the first byte must agree. */
	if (half->bytes == 0 && length > 0 && half->store.pass.found)
		half->exchange->findings.is_form =
		        isalpha((uint8_t)*bytes) &&
		        strcasestr(fields_get(&half->fields, "content-type") ?: "", "form-urlencoded");
	half->bytes += length;
	if (llm && side_of(half) == SIDE_SERVER) {
		llm_body_add_response(llm, &half->store, bytes, length);
		return;
	}
	if (llm)
		llm_body_add_request(llm, bytes, length);
	store_write(&half->store, bytes, length);
}

/* The limit is on what comes out, so that a small body cannot keep the decoder busy. */
static bool take_decompressed(void *context, const char *bytes, size_t length)
{
	struct half *half = context;
	uint64_t room = half->exchange->connection->decoder->config.body_bytes_max - half->bytes;

	take_plain(half, bytes, MIN(length, room));
	if (length > room)
		half->cut = CUT_BY_BODY_LIMIT;
	return length <= room;
}

static void take_compressed(struct half *half, const char *bytes, size_t length)
{
	struct budget *memory = &half->exchange->connection->memory;

	if (!decompress(half->decompressor, bytes, length, take_decompressed, half))
		close_body(half, CUT_BY_BAD_CODING);
	else if (half->cut)
		close_body(half, half->cut);
	else if (!budget_charge(memory, &half->charged, decompressor_memory(half->decompressor)))
		close_body(half, CUT_BY_MEMORY_LIMIT);
}

void exchange_add_body(struct exchange *exchange, enum side side, const char *bytes, size_t length)
{
	struct half *half = &exchange->halves[side];

	exchange->active_us = exchange->connection->now_us;
	if (half->closed || length == 0)
		return;
	if (half->bytes == 0 && !half->decompressor) {
		enum coding coding =
		        half->has_head && !exchange->opaque ? coding_of(&half->fields) : CODING_UNKNOWN;

		/* What cannot be read cannot be redacted. */
		if (coding == CODING_UNKNOWN && side == SIDE_CLIENT && half->has_head && !exchange->opaque) {
			/* It may yet be plain, as with "aws-chunked" or a mistaken "utf-8", so it is
			 * searched. */
			half->store.keeping = false;
			half->cut = CUT_BY_UNKNOWN_CODING;
		} else if (coding == CODING_UNKNOWN) {
			close_body(half, exchange->opaque ? CUT_BY_TUNNEL : CUT_BY_UNKNOWN_CODING);
			return;
		} else if (coding != CODING_IDENTITY) {
			half->decompressor = decompressor_new(coding);
		}
	}
	if (half->decompressor)
		take_compressed(half, bytes, length);
	else
		take_plain(half, bytes, length);
}

static void put_target(struct json_writer *event, const struct exchange *exchange,
                       const struct target *target)
{
	const char *sni = exchange->connection->origin.sni;
	bool tunnel = target->method && text_equals(target->method, "CONNECT");

	if (target->method)
		json_put_string(event, "method", target->method);
	json_put_string(event, "scheme", target->scheme);
	json_put_string(event, "host", target->host.name);
	if (target->host.port)
		json_put_int(event, "port", target->host.port);
	if (target->path)
		json_put_string(event, "path", target->path);
	if (sni && exchange->connection->origin.tls && !tunnel &&
	    !text_equals(target_host_of(sni).name, target->host.name)) {
		json_put_bool(event, "host_mismatch", true);
		json_put_string(event, "sni", sni);
	}
}

/* A secret may have left in the part that was not searched, so its absence proves nothing. */
static void report_unsearched(const struct exchange *exchange)
{
	const struct connection *connection = exchange->connection;
	const struct half *request = &exchange->halves[SIDE_CLIENT];
	enum cut cut = request->store.cut == CUT_BY_MEMORY_LIMIT ? CUT_BY_MEMORY_LIMIT : request->cut;

	if (connection_sends(connection, SIDE_CLIENT) && !connection->origin.stays_in_jail &&
	    (cut == CUT_BY_UNKNOWN_CODING || cut == CUT_BY_BAD_CODING || cut == CUT_BY_BODY_LIMIT ||
	     cut == CUT_BY_MEMORY_LIMIT))
		connection_report(connection, "search", cut, 0);
}

static void write_event(const struct exchange *exchange)
{
	struct json_writer event = connection_event(exchange->connection, exchange->started_us, "http");
	struct target target = target_of(exchange->connection, &exchange->halves[SIDE_CLIENT].fields);
	enum cut cut = CUT_NONE;

	json_put_string(&event, "id", exchange->id.text);
	json_put_string(&event, "version", exchange->version);
	put_target(&event, exchange, &target);
	if (!connection_sends(exchange->connection, SIDE_CLIENT))
		json_put_bool(&event, "inbound", true);
	if (exchange->halves[SIDE_SERVER].has_head) {
		json_put_int(&event, "status", exchange->status);
		json_put_int(&event, "first_byte_us", MAX(exchange->answered_us - exchange->started_us, 0));
	}
	json_put_int(&event, "duration_us", exchange->active_us - exchange->started_us);
	for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
		const struct half *half = &exchange->halves[side];

		if (!cut)
			cut = half->cut ? half->cut : half->store.cut;
		if (!half->has_head)
			continue;
		fields_put(&event, side_names[side].headers, &half->fields);
		json_put_int(&event, side_names[side].bytes, (int64_t)half->bytes);
		if (half->store.has_file)
			json_put_string(&event, side_names[side].body, half->store.name);
	}
	if (cut)
		json_put_string(&event, "incomplete", cut_texts[cut]);
	findings_put_alerts(&exchange->findings, exchange->connection, target.host.name, &event);
	connection_emit(exchange->connection, &event);
	report_unsearched(exchange);
}

void exchange_abandon(struct exchanges *open, struct exchange *exchange, enum cut why)
{
	struct budget *memory = &exchange->connection->memory;
	struct exchange **link = &open->first;

	close_body(&exchange->halves[SIDE_CLIENT], why);
	close_body(&exchange->halves[SIDE_SERVER], why);
	if (!exchange->halves[SIDE_SERVER].has_head)
		exchange->active_us = exchange->connection->now_us;
	write_event(exchange);

	while (*link != exchange)
		link = &(*link)->next;
	*link = exchange->next;
	open->count--;
	llm_body_free(exchange->llm);
	findings_free(&exchange->findings);
	budget_release(memory, &exchange->halves[SIDE_CLIENT].fields);
	budget_release(memory, &exchange->halves[SIDE_SERVER].fields);
	budget_charge(memory, &exchange->charged, 0);
	free(exchange);
}

void exchange_end(struct exchanges *open, struct exchange *exchange, enum side side)
{
	struct half *half = &exchange->halves[side];
	bool unfinished = half->decompressor && !decompressor_is_finished(half->decompressor);

	close_body(half, unfinished ? CUT_BY_BAD_CODING : CUT_NONE);
	half->ended = true;
	if (exchange->halves[SIDE_CLIENT].ended && exchange->halves[SIDE_SERVER].ended)
		exchange_abandon(open, exchange, CUT_NONE);
}
