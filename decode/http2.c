/* An nghttp2 session is one end of a connection, and refuses what it did not ask for. An onlooker needs
 * only the frames, which are cut here, and an HPACK decoder for each direction.
 *
 * Every header block changes the table that later ones refer to. So a gap ends the decoding of the
 * connection, unless it lies inside the data of one frame. */
#include "decode/http2.h"

#include <nghttp2/nghttp2.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/exchange.h"
#include "decode/fields.h"

#define FRAME_HEADER_SIZE 9
#define PRIORITY_SIZE 5
#define STREAM_ID_MASK 0x7fffffff

struct frame {
	uint8_t type;
	uint8_t flags;
	uint32_t stream;
	/* What is still to come of the payload, and how much of its end is padding. */
	size_t left;
	size_t padding;
	bool padding_known;
};

struct reader {
	size_t preface_left;
	uint8_t header[FRAME_HEADER_SIZE];
	size_t header_length;
	struct frame frame;
	/* The frame that began the header block, and the block so far. */
	bool in_block;
	struct frame opener;
	int64_t block_started_us;
	struct buffer block;
	nghttp2_hd_inflater *inflater;
	size_t charged;
};

struct http2 {
	struct connection *connection;
	struct reader readers[2];
	struct exchanges open;
	uint32_t last_client_stream;
};

enum likeness http2_is_preface(const char *bytes, size_t length)
{
	if (memcmp(bytes, NGHTTP2_CLIENT_MAGIC, MIN(length, NGHTTP2_CLIENT_MAGIC_LEN)) != 0)
		return LIKENESS_NO;
	return length < NGHTTP2_CLIENT_MAGIC_LEN ? LIKENESS_MAYBE : LIKENESS_YES;
}

bool http2_may_be_settings(const char *bytes, size_t length)
{
	static const char header[FRAME_HEADER_SIZE] = { [3] = NGHTTP2_SETTINGS };

	for (size_t i = 0; i < MIN(length, sizeof(header)); i++)
		if (i != 2 && bytes[i] != header[i])
			return false;
	return true;
}

void *http2_new(struct connection *connection)
{
	struct http2 *http2 = must_calloc(1, sizeof(*http2));

	http2->connection = connection;
	http2->readers[SIDE_CLIENT].preface_left = NGHTTP2_CLIENT_MAGIC_LEN;
	connection->spoke_http = true;
	for (size_t i = 0; i < COUNT_OF(http2->readers); i++) {
		struct reader *reader = &http2->readers[i];

		reader->block = BUFFER_UP_TO(HEAD_BYTES_MAX);
		/* The encoder announces the size that it uses, so SETTINGS need not be followed. */
		if (nghttp2_hd_inflate_new(&reader->inflater) != 0 ||
		    nghttp2_hd_inflate_change_table_size(reader->inflater, HPACK_TABLE_MAX) != 0)
			connection->failure = CUT_BY_MEMORY_LIMIT;
	}
	return http2;
}

static struct exchange *find_stream(const struct http2 *http2, uint32_t stream)
{
	struct exchange *exchange = http2->open.first;

	while (exchange && exchange->stream != stream)
		exchange = exchange->next;
	return exchange;
}

/* Returns why it failed, or NULL. */
static enum cut inflate_block(struct http2 *http2, struct reader *reader, struct cursor block,
                              struct buffer *fields)
{
	struct budget *memory = &http2->connection->memory;

	for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
		nghttp2_nv field;
		ssize_t taken =
		        nghttp2_hd_inflate_hd2(reader->inflater, &field, &flags, block.next, block.left, 1);

		if (taken < 0 || !(flags & (NGHTTP2_HD_INFLATE_EMIT | NGHTTP2_HD_INFLATE_FINAL)))
			return CUT_BY_BAD_HTTP2;
		cursor_bytes(&block, (size_t)taken);
		if ((flags & NGHTTP2_HD_INFLATE_EMIT) &&
		    !fields_add(memory, fields, (const char *)field.name, field.namelen,
		                (const char *)field.value, field.valuelen))
			return CUT_BY_HEAD_LIMIT;
	}
	nghttp2_hd_inflate_end_headers(reader->inflater);
	/* HPACK counts 32 bytes for an entry's bookkeeping, and nghttp2 needs several times that. */
	size_t table = 8 * nghttp2_hd_inflate_get_dynamic_table_size(reader->inflater);
	return budget_charge(memory, &reader->charged, table) ? CUT_NONE : CUT_BY_MEMORY_LIMIT;
}

static struct exchange *open_stream(struct http2 *http2, uint32_t stream, int64_t started_us)
{
	struct exchange *exchange = exchange_open(&http2->open, http2->connection, "2", started_us);

	if (exchange)
		exchange->stream = stream;
	return exchange;
}

static void take_fields(struct http2 *http2, enum side side, const struct reader *reader,
                        struct buffer *fields)
{
	uint32_t stream = reader->opener.stream;
	struct exchange *exchange = find_stream(http2, stream);

	if (side == SIDE_SERVER && status_of(fields) / 100 == 1)
		return;
	/* A stream that is neither open nor new was reset, and its last frames were on their way. */
	if (!exchange && stream % 2 == 1 && stream > http2->last_client_stream) {
		http2->last_client_stream = stream;
		exchange = open_stream(http2, stream, reader->block_started_us);
		/* After an upgrade, the first request was made in HTTP/1. */
		if (exchange && side == SIDE_SERVER) {
			exchange_cut(exchange, SIDE_CLIENT, CUT_BY_MISSING_REQUEST);
			exchange_end(&http2->open, exchange, SIDE_CLIENT);
		}
	}
	if (!exchange)
		return;
	const char *method = fields_get(fields, ":method");
	if (method && text_equals(method, "CONNECT"))
		exchange->opaque = true;
	exchange_add_fields(exchange, side, fields, reader->block_started_us);
	if (reader->opener.flags & NGHTTP2_FLAG_END_STREAM)
		exchange_end(&http2->open, exchange, side);
}

static void take_promise(struct http2 *http2, uint32_t stream, struct buffer *fields)
{
	struct exchange *exchange = open_stream(http2, stream, http2->connection->now_us);

	if (!exchange)
		return;
	exchange_add_fields(exchange, SIDE_CLIENT, fields, exchange->started_us);
	exchange_end(&http2->open, exchange, SIDE_CLIENT);
}

static void finish_block(struct http2 *http2, enum side side)
{
	struct reader *reader = &http2->readers[side];
	struct cursor block = CURSOR_OVER(buffer_text(&reader->block), reader->block.length);
	struct buffer fields = BUFFER_UP_TO(HEAD_BYTES_MAX);
	bool promise = reader->opener.type == NGHTTP2_PUSH_PROMISE;
	uint32_t promised = promise ? (uint32_t)cursor_big_endian(&block, 4) & STREAM_ID_MASK : 0;

	if (!promise && (reader->opener.flags & NGHTTP2_FLAG_PRIORITY))
		cursor_bytes(&block, PRIORITY_SIZE);
	enum cut failure = block.overrun ? CUT_BY_BAD_HTTP2 : inflate_block(http2, reader, block, &fields);
	if (failure)
		http2->connection->failure = failure;
	else if (promise)
		take_promise(http2, promised, &fields);
	else
		take_fields(http2, side, reader, &fields);
	budget_release(&http2->connection->memory, &fields);
	buffer_truncate(&reader->block, 0);
	reader->in_block = false;
}

static void begin_frame(struct http2 *http2, struct reader *reader)
{
	struct cursor header = CURSOR_OVER(reader->header, FRAME_HEADER_SIZE);
	struct frame *frame = &reader->frame;

	frame->left = cursor_big_endian(&header, 3);
	frame->type = (uint8_t)cursor_big_endian(&header, 1);
	frame->flags = (uint8_t)cursor_big_endian(&header, 1);
	frame->stream = (uint32_t)cursor_big_endian(&header, 4) & STREAM_ID_MASK;

	bool opens_block = frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_PUSH_PROMISE;
	frame->padding = 0;
	frame->padding_known =
	        !(opens_block || frame->type == NGHTTP2_DATA) || !(frame->flags & NGHTTP2_FLAG_PADDED);
	if (reader->in_block != (frame->type == NGHTTP2_CONTINUATION) ||
	    (reader->in_block && frame->stream != reader->opener.stream)) {
		http2->connection->failure = CUT_BY_BAD_HTTP2;
	} else if (opens_block) {
		reader->in_block = true;
		reader->opener = *frame;
		reader->block_started_us = http2->connection->now_us;
	}
}

static void end_frame(struct http2 *http2, enum side side)
{
	struct reader *reader = &http2->readers[side];
	const struct frame *frame = &reader->frame;
	struct exchange *exchange = find_stream(http2, frame->stream);

	reader->header_length = 0;
	if (reader->in_block && (frame->flags & NGHTTP2_FLAG_END_HEADERS))
		finish_block(http2, side);
	else if (exchange && frame->type == NGHTTP2_DATA && (frame->flags & NGHTTP2_FLAG_END_STREAM))
		exchange_end(&http2->open, exchange, side);
	else if (exchange && frame->type == NGHTTP2_RST_STREAM)
		exchange_abandon(&http2->open, exchange, CUT_BY_RESET);
}

static size_t take_payload(struct http2 *http2, enum side side, const char *bytes, size_t length)
{
	struct reader *reader = &http2->readers[side];
	struct frame *frame = &reader->frame;

	if (!frame->padding_known) {
		frame->padding_known = true;
		frame->padding = (uint8_t)bytes[0];
		if (frame->padding >= frame->left)
			http2->connection->failure = CUT_BY_BAD_HTTP2;
		return 1;
	}
	if (frame->left <= frame->padding)
		return MIN(length, frame->left);

	size_t size = MIN(length, frame->left - frame->padding);
	struct exchange *exchange = frame->type == NGHTTP2_DATA ? find_stream(http2, frame->stream) : NULL;
	if (exchange)
		exchange_add_body(exchange, side, bytes, size);
	if (reader->in_block && !budget_append(&http2->connection->memory, &reader->block, bytes, size))
		http2->connection->failure = CUT_BY_HEAD_LIMIT;
	return size;
}

static size_t feed(void *state, enum side side, const char *bytes, size_t length)
{
	struct http2 *http2 = state;
	struct reader *reader = &http2->readers[side];
	size_t taken;

	if (reader->preface_left > 0) {
		taken = MIN(length, reader->preface_left);
		reader->preface_left -= taken;
		return taken;
	}
	if (reader->header_length < FRAME_HEADER_SIZE) {
		taken = MIN(length, FRAME_HEADER_SIZE - reader->header_length);
		memcpy(reader->header + reader->header_length, bytes, taken);
		reader->header_length += taken;
		if (reader->header_length < FRAME_HEADER_SIZE)
			return taken;
		begin_frame(http2, reader);
	} else {
		taken = take_payload(http2, side, bytes, length);
		reader->frame.left -= taken;
	}
	if (reader->frame.left == 0 && !http2->connection->failure)
		end_frame(http2, side);
	return taken;
}

static void gap(void *state, enum side side, uint64_t length)
{
	struct http2 *http2 = state;
	struct reader *reader = &http2->readers[side];
	struct frame *frame = &reader->frame;

	if (reader->header_length < FRAME_HEADER_SIZE || frame->type != NGHTTP2_DATA || length == 0 ||
	    length > frame->left) {
		http2->connection->failure = CUT_BY_GAP;
		return;
	}
	struct exchange *exchange = find_stream(http2, frame->stream);
	if (exchange)
		exchange_cut(exchange, side, CUT_BY_GAP);
	frame->padding_known = true;
	frame->left -= length;
	if (frame->left == 0)
		end_frame(http2, side);
}

static void close_http2(void *state, enum cut why)
{
	struct http2 *http2 = state;

	while (http2->open.first)
		exchange_abandon(&http2->open, http2->open.first, why);
	for (size_t i = 0; i < COUNT_OF(http2->readers); i++) {
		struct reader *reader = &http2->readers[i];

		if (reader->inflater)
			nghttp2_hd_inflate_del(reader->inflater);
		budget_release(&http2->connection->memory, &reader->block);
		budget_charge(&http2->connection->memory, &reader->charged, 0);
	}
	free(http2);
}

const struct protocol http2_protocol = { feed, gap, close_http2 };
