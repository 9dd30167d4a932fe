/* A placeholder is not as long as its credential, and a frame begins with its length. So what has arrived of
 * a frame goes out at once as a fragment of its own, which RFC 6455 allows an intermediary. */
#include "broker/websocket.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"

#define FINAL 0x80
#define RESERVED 0x70
#define OPCODE 0x0f
#define CONTROL 0x08
#define MASKED 0x80
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127

static size_t length_width(uint8_t code)
{
	return code == LENGTH_IN_8_BYTES ? 8 : code == LENGTH_IN_2_BYTES ? 2 : 0;
}

static void put_frame(struct buffer *out, uint8_t first, const char *payload, size_t length)
{
	uint8_t code = length > UINT16_MAX ? LENGTH_IN_8_BYTES : (uint8_t)MIN(length, LENGTH_IN_2_BYTES);

	buffer_append(out, (uint8_t[]){ first, code }, 2);
	for (size_t width = length_width(code); width-- > 0;)
		buffer_append_char(out, (char)((uint64_t)length >> (8 * width)));
	buffer_append(out, payload, length);
}

static bool has_header(const struct frame_filter *filter)
{
	return filter->header_length >= 2 && filter->header_length == 2 + length_width(filter->header[1]);
}

static bool begin_frame(struct frame_filter *filter)
{
	const uint8_t *header = filter->header;
	struct cursor length = CURSOR_OVER(header + 2, length_width(header[1]));

	filter->left = length.left ? cursor_big_endian(&length, length.left) : header[1];
	filter->control_length = 0;
	if (!(header[0] & CONTROL) && (header[0] & OPCODE))
		filter->opcode = header[0] & OPCODE;
	return !(header[0] & RESERVED) && !(header[1] & MASKED) &&
	       (!(header[0] & CONTROL) || filter->left <= sizeof(filter->control));
}

static void pass_control(struct frame_filter *filter, const char *bytes, size_t length, struct buffer *out)
{
	AUTO(buffer_free) struct buffer clean = BUFFER_UP_TO(out->limit);

	memcpy(filter->control + filter->control_length, bytes, length);
	filter->control_length += length;
	if (filter->left > 0)
		return;
	scrub_whole(filter->scrubber.list, filter->control, filter->control_length, &clean);
	put_frame(out, filter->header[0], buffer_text(&clean), MIN(clean.length, sizeof(filter->control)));
}

static void pass_data(struct frame_filter *filter, const char *bytes, size_t length, struct buffer *out)
{
	AUTO(buffer_free) struct buffer clean = BUFFER_UP_TO(out->limit);
	uint8_t final = filter->left == 0 ? filter->header[0] & FINAL : 0;

	scrub(&filter->scrubber, bytes, length, &clean);
	if (final)
		scrub_finish(&filter->scrubber, &clean);
	if (clean.length == 0 && !final)
		return;
	put_frame(out, final | filter->opcode, buffer_text(&clean), clean.length);
	filter->opcode = 0;
}

bool frame_filter_feed(struct frame_filter *filter, struct cursor *input, struct buffer *out)
{
	while (input->left > 0) {
		if (!has_header(filter)) {
			filter->header[filter->header_length++] = (uint8_t)cursor_big_endian(input, 1);
			if (!has_header(filter))
				continue;
			if (!begin_frame(filter))
				return false;
		}
		size_t length = MIN(input->left, filter->left);
		const char *bytes = (const char *)cursor_bytes(input, length);

		filter->left -= length;
		(filter->header[0] & CONTROL ? pass_control : pass_data)(filter, bytes, length, out);
		if (filter->left == 0)
			filter->header_length = 0;
	}
	return true;
}
