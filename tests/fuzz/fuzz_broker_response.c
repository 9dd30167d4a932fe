/* What a server sends, split anywhere. The jail must get a well-formed response without the credential. */
#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "broker/response.h"
#include "broker/websocket.h"
#include "common/cleanup.h"

#define SECRET "the-real-value"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_received(const struct buffer *out)
{
	AUTO(http_reader_free) struct http_reader client = { 0 };
	AUTO(buffer_free) struct buffer body = BUFFER_UP_TO(out->limit);

	http_reader_begin(&client, HTTP_RESPONSE, false);
	for (struct cursor input = CURSOR_OVER(out->data, out->length); input.left > 0;) {
		enum http_piece piece = http_read(&client, &input);

		/* Scrubbing can take a head past the limit. */
		if (piece == PIECE_MALFORMED) {
			assert(out->length > HTTP_HEAD_MAX);
			return;
		}
		if (piece == PIECE_BODY)
			buffer_append(&body, client.body, client.body_length);
		if (piece == PIECE_END)
			http_reader_begin(&client, HTTP_RESPONSE, false);
	}
	assert(!memmem(buffer_text(&body), body.length, SECRET, strlen(SECRET)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct scrub_list secrets;
	AUTO(response_free) struct response response = { 0 };
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(1 << 20);
	struct frame_filter frames = { .scrubber.list = &secrets };
	enum response_progress progress = RESPONSE_GOES_ON;

	scrub_list_add(&secrets, SECRET, "placeholder");
	response_begin(&response, &(struct response_terms){ &secrets, false, true, true, true });
	for (struct cursor all = CURSOR_OVER(data, size); all.left > 0;) {
		struct cursor input = cursor_slice(&all, MIN(all.left, 1 + size % 23));

		if (progress == RESPONSE_GOES_ON)
			progress = response_feed(&response, &input, &out);
		if (progress == RESPONSE_UPGRADED && !frame_filter_feed(&frames, &input, &out))
			break;
	}
	if (progress == RESPONSE_GOES_ON)
		progress = response_close(&response, &out);
	if (progress == RESPONSE_ENDED)
		check_received(&out);
	buffer_free(&frames.scrubber.held);
	return 0;
}
