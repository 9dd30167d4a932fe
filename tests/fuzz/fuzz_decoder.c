/* An input is a conversation: "~>" starts bytes that are sent, "~<" bytes that are received, and "~!" with
 * one more byte a gap of that length. It is decoded whole and in pieces. Every event must be valid JSON, no
 * memory may stay charged, and the secret must never come out. */
#include <assert.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include "common/record.h"
#include "decode/bounds.h"
#include "decode/connection.h"
#include "decode/cut.h"

#define SECRET "made-up-secret"

struct output {
	struct buffer bytes;
	/* After a loss or an error, how much was understood depends on where the pieces end. */
	bool damaged;
};

static void take_event(void *context, struct json_writer *event)
{
	struct output *output = context;

	assert(event_finish(event));
	json_t *parsed =
	        json_loadb(event->out.data, event->out.length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
	assert(parsed);
	json_decref(parsed);
	output->damaged |= strstr(event->out.data, "\"type\":\"gap\"") ||
	                   strstr(event->out.data, "malformed") ||
	                   strstr(event->out.data, cut_texts[CUT_BY_MISSING_REQUEST]);
	buffer_append(&output->bytes, event->out.data, event->out.length);
	json_writer_free(event);
}

static int take_body(void *context, const char *name, const char *bytes, size_t length)
{
	struct buffer *all = &((struct output *)context)->bytes;

	buffer_append(all, bytes, length);
	buffer_append_char(all, '\n');
	return 0;
}

static void converse(struct connection *connection, const uint8_t *data, size_t size, size_t piece)
{
	enum direction direction = DIRECTION_SENT;

	for (size_t at = 0, length; at < size; at += length) {
		if (data[at] == '~' && size - at > 2 && data[at + 1] == '!') {
			connection_gap(connection, direction, data[at + 2], 1);
			length = 3;
		} else if (data[at] == '~' && size - at > 1 && (data[at + 1] == '<' || data[at + 1] == '>')) {
			direction = data[at + 1] == '>' ? DIRECTION_SENT : DIRECTION_RECEIVED;
			length = 2;
		} else {
			const uint8_t *next = memchr(data + at + 1, '~', size - at - 1);

			length = MIN((size_t)((next ? next : data + size) - data) - at, piece);
			connection_feed(connection, direction, data + at, length, 1);
		}
	}
}

static struct output decode(const uint8_t *data, size_t size, size_t piece)
{
	static struct redactor redactor;
	struct output output = { .bytes = BUFFER_UP_TO(MIB(256)) };
	struct linker *linker = linker_new();

	redactor_add_secret(&redactor, "KEY", SECRET);
	struct decoder *decoder = decoder_new(&(struct decode_config){
	        .sink = { &output, take_event, take_body },
	        .redactor = &redactor,
	        .linker = linker,
	        .body_bytes_max = KIB(32),
	});
	struct connection *connection =
	        connection_open(decoder, &(struct decode_origin){ .tls = true, .sni = "a.test" });
	converse(connection, data, size, piece);
	connection_close(connection, 2);
	assert(decoder->memory.used == 0);
	assert(!memmem(buffer_text(&output.bytes), output.bytes.length, SECRET, strlen(SECRET)));
	decoder_free(decoder);
	linker_free(linker);
	return output;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct output whole = decode(data, size, SIZE_MAX), pieces = decode(data, size, 1 + size % 7);

	if (!whole.damaged && !pieces.damaged)
		assert(whole.bytes.length == pieces.bytes.length &&
		       memcmp(buffer_text(&whole.bytes), buffer_text(&pieces.bytes), whole.bytes.length) ==
		               0);
	buffer_free(&whole.bytes);
	buffer_free(&pieces.bytes);
	return 0;
}
