#include "tests/unit/decoding.h"

#include <brotli/encode.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/record.h"
#include "common/text.h"

static void keep_event(void *context, struct json_writer *event)
{
	struct run *run = context;

	assert_true(event_finish(event));
	json_t *parsed =
	        json_loadb(event->out.data, event->out.length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
	assert_non_null(parsed);
	json_array_append_new(run->events, parsed);
	json_writer_free(event);
}

/* A file is an array of its pieces, until body_of() joins them. */
static int keep_body(void *context, const char *name, const char *bytes, size_t length)
{
	struct run *run = context;

	if (run->disk_full)
		return -ENOSPC;
	if (!json_object_get(run->bodies, name))
		json_object_set_new(run->bodies, name, json_array());
	return json_array_append_new(json_object_get(run->bodies, name), json_stringn_nocheck(bytes, length));
}

static json_t *joined(json_t *pieces)
{
	BYTES all = NO_BYTES;
	json_t *piece;
	size_t i;

	json_array_foreach(pieces, i, piece)
	        buffer_append(&all, json_string_value(piece), json_string_length(piece));
	json_array_clear(pieces);
	json_array_append_new(pieces, json_stringn_nocheck(buffer_text(&all), all.length));
	return json_array_get(pieces, 0);
}

struct run *run_with(struct decode_config config)
{
	struct run *run = must_calloc(1, sizeof(*run));

	*run = (struct run){ .events = json_array(), .bodies = json_object(), .linker = linker_new() };
	redactor_add_variable(&run->redactor, "ANTHROPIC_API_KEY=" KEY);
	for (char *const *entry = config.environment; entry && *entry; entry++)
		redactor_add_variable(&run->redactor, *entry);
	config.sink = (struct decode_sink){ run, keep_event, keep_body };
	config.redactor = &run->redactor;
	config.linker = run->linker;
	run->decoder = decoder_new(&config);
	dial(run, "api.example.test", true);
	return run;
}

void run_free(struct run **run)
{
	decoder_free((*run)->decoder);
	linker_free((*run)->linker);
	redactor_free(&(*run)->redactor);
	json_decref((*run)->events);
	json_decref((*run)->bodies);
	free(*run);
}

void hang_up(struct run *run)
{
	if (run->connection)
		connection_close(take_pointer(&run->connection), run->now_us += 1000);
}

void dial(struct run *run, const char *sni, bool tls)
{
	struct decode_origin origin = {
		.conn = 7, .process = { AGENT_PID, 1 }, .comm = "agent", .tls = tls, .sni = sni
	};

	hang_up(run);
	run->connection = connection_open(run->decoder, &origin);
}

bool feed(struct run *run, enum direction direction, const void *bytes, size_t length)
{
	bool alive = true;

	run->now_us += 1000;
	for (size_t at = 0, size; at < length; at += size) {
		size = length - at;
		if (run->split_seed) {
			size_t longest = (size_t)1 << random_below(&run->split_seed, length > 4096 ? 18 : 7);
			size_t chosen = 1 + random_below(&run->split_seed, longest);

			size = MIN(size, chosen);
		}
		/* A copy of the exact size, so that the sanitizer sees a read past either end. */
		AUTO_FREE char *piece = memcpy(must_calloc(size, 1), (const char *)bytes + at, size);
		alive = connection_feed(run->connection, direction, piece, size, run->now_us);
	}
	return alive;
}

bool sends(struct run *run, const char *text)
{
	return feed(run, DIRECTION_SENT, text, strlen(text));
}

bool receives(struct run *run, const char *text)
{
	return feed(run, DIRECTION_RECEIVED, text, strlen(text));
}

bool flush(struct run *run, enum direction direction, struct buffer *bytes)
{
	bool alive = feed(run, direction, bytes->data, bytes->length);

	buffer_truncate(bytes, 0);
	return alive;
}

void loses(struct run *run, enum direction direction, uint64_t length)
{
	connection_gap(run->connection, direction, length, run->now_us += 1000);
}

static bool has_type(json_t *event, const char *type)
{
	return text_equals(json_string_value(json_object_get(event, "type")), type);
}

size_t count_events(const struct run *run, const char *type)
{
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(run->events); i++)
		count += has_type(json_array_get(run->events, i), type);
	return count;
}

json_t *event_at(const struct run *run, const char *type, size_t position)
{
	for (size_t i = 0; i < json_array_size(run->events); i++)
		if (has_type(json_array_get(run->events, i), type) && position-- == 0)
			return json_array_get(run->events, i);
	fail_msg("too few %s events in %s", type, json_dumps(run->events, 0));
	return NULL;
}

const char *quoted(const char *text)
{
	static char *copies[8];
	static size_t made;
	char **copy = &copies[made++ % COUNT_OF(copies)];

	free(*copy);
	*copy = must_strdup(text);
	for (char *at = *copy; (at = strchr(at, '`'));)
		*at = '"';
	return *copy;
}

void assert_fields(json_t *event, const char *expected)
{
	json_t *fields = json_loads(quoted(expected), 0, NULL), *value;
	const char *key;

	assert_non_null(fields);
	json_object_foreach(fields, key, value)
	{
		json_t *actual = json_object_get(event, key);

		if (json_is_null(value) ? actual != NULL : !json_equal(actual, value))
			fail_msg("%s is not as in %s:\n%.3000s", key, expected, json_dumps(event, 0));
	}
	json_decref(fields);
}

json_t *body_of(const struct run *run, json_t *event, const char *key)
{
	const char *name = json_string_value(json_object_get(event, key));

	assert_non_null(name);
	assert_non_null(json_object_get(run->bodies, name));
	return joined(json_object_get(run->bodies, name));
}

void assert_body(const struct run *run, json_t *event, const char *key, const char *expected)
{
	assert_string_equal(json_string_value(body_of(run, event, key)), expected);
}

void assert_nowhere(const struct run *run, const char *text)
{
	AUTO_FREE char *events = json_dumps(run->events, 0);
	const char *name;
	json_t *pieces;

	if (strstr(events, text))
		fail_msg("%s is in %s", text, events);
	json_object_foreach(run->bodies, name, pieces)
	{
		json_t *body = joined(pieces);

		if (memmem(json_string_value(body), json_string_length(body), text, strlen(text)))
			fail_msg("%s is in %s", text, name);
	}
}

void add_compressed(struct buffer *out, enum coding coding, const void *bytes, size_t length)
{
	size_t size = length + length / 8 + 1024;
	uint8_t *room = (uint8_t *)buffer_reserve(out, size);
	z_stream zlib = { .next_in = bytes, .avail_in = length, .next_out = room, .avail_out = size };

	if (coding == CODING_BROTLI) {
		assert_true(BrotliEncoderCompress(4, 22, BROTLI_MODE_GENERIC, length, bytes, &size, room));
	} else if (coding == CODING_ZSTD) {
		size = ZSTD_compress(room, size, bytes, length, 3);
	} else {
		deflateInit2(&zlib, 6, Z_DEFLATED,
		             coding == CODING_GZIP      ? 31
		             : coding == CODING_DEFLATE ? 15
		                                        : -15,
		             8, 0);
		assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
		size = zlib.total_out;
		deflateEnd(&zlib);
	}
	buffer_commit(out, size);
}

void add_message(struct buffer *out, const char *head, const void *body, size_t length)
{
	buffer_printf(out, "%s\r\nContent-Length: %zu\r\n\r\n", head, length);
	buffer_append(out, body, length);
}

void add_chunk(struct buffer *out, const char *text)
{
	buffer_printf(out, "%zx\r\n%s\r\n", strlen(text), text);
}

void post(struct run *run, const char *path, const char *body)
{
	AUTO_FREE char *head = must_format("POST %s HTTP/1.1\r\nHost: api.example.test", path);
	BYTES wire = NO_BYTES;

	add_message(&wire, head, quoted(body), strlen(body));
	flush(run, DIRECTION_SENT, &wire);
}

void answer(struct run *run, int status, const char *body)
{
	AUTO_FREE char *head = must_format("HTTP/1.1 %d Status", status);
	BYTES wire = NO_BYTES;

	add_message(&wire, head, quoted(body), strlen(body));
	flush(run, DIRECTION_RECEIVED, &wire);
}

static void add_big_endian(struct buffer *out, uint64_t value, size_t width)
{
	while (width-- > 0)
		buffer_append_char(out, (char)(value >> 8 * width));
}

void add_frame(struct buffer *out, uint8_t type, uint8_t flags, uint32_t stream, const void *payload,
               size_t length)
{
	add_big_endian(out, length, 3);
	add_big_endian(out, type, 1);
	add_big_endian(out, flags, 1);
	add_big_endian(out, stream, 4);
	buffer_append(out, payload, length);
}

void add_header_block(struct buffer *out, nghttp2_hd_deflater *deflater, const char *const *fields)
{
	nghttp2_nv pairs[16];
	size_t count = 0;

	for (; *fields; fields += 2)
		pairs[count++] = (nghttp2_nv){ (uint8_t *)fields[0], (uint8_t *)fields[1], strlen(fields[0]),
			                       strlen(fields[1]), 0 };
	ssize_t length =
	        nghttp2_hd_deflate_hd(deflater, (uint8_t *)buffer_reserve(out, 8192), 8192, pairs, count);
	assert_true(length > 0);
	buffer_commit(out, length);
}

void add_websocket_frame(struct buffer *out, uint8_t first, bool masked, const void *payload, size_t length)
{
	static const char mask[] = "\x12\x9a\x56\xf8";

	add_big_endian(out, first, 1);
	add_big_endian(out, (masked ? 0x80 : 0) | (length < 126 ? length : length < 65536 ? 126 : 127), 1);
	if (length >= 126)
		add_big_endian(out, length, length < 65536 ? 2 : 8);
	if (masked)
		buffer_append(out, mask, 4);
	buffer_append(out, payload, length);
	for (size_t i = 0; masked && i < length; i++)
		out->data[out->length - length + i] ^= mask[i % 4];
}

void upgrade_to_websocket(struct run *run, bool deflate)
{
	sends(run, "GET /socket HTTP/1.1\r\nHost: api.example.test\r\nConnection: Upgrade\r\nUpgrade: "
	           "websocket\r\n\r\n");
	receives(run, "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n");
	receives(run, deflate ? "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n" : "\r\n");
}

static struct run *play(void (*scenario)(struct run *), uint64_t split_seed)
{
	struct run *run = run_with((struct decode_config){ 0 });
	const char *name;
	json_t *pieces;

	run->split_seed = split_seed;
	scenario(run);
	hang_up(run);
	json_object_foreach(run->bodies, name, pieces) joined(pieces);
	return run;
}

void run_scenario(void **state)
{
	AUTO(run_free) struct run *whole = play(*state, 0);

	for (uint64_t seed = 1; seed <= 25; seed++) {
		AUTO(run_free) struct run *split = play(*state, seed);

		if (!json_equal(whole->events, split->events))
			fail_msg("seed %d:\n%s\n%s", (int)seed, json_dumps(whole->events, 0),
			         json_dumps(split->events, 0));
		assert_true(json_equal(whole->bodies, split->bodies));
	}
}
