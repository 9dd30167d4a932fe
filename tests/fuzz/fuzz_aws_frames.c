/* The input is a frame's headers and payload, after a byte for the headers' length. It gets its checksums
 * here, since a fuzzer would never find them. */
#include <arpa/inet.h>
#include <string.h>
#include <zlib.h>

#include "common/cleanup.h"
#include "decode/aws_frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_number(struct buffer *frame, uint32_t number)
{
	buffer_append(frame, &(uint32_t){ htonl(number) }, sizeof(number));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_free) struct buffer frame = BUFFER_UP_TO(size + 16);
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(2 * size + 128);

	if (size == 0)
		return 0;
	add_number(&frame, size + 15);
	add_number(&frame, data[0]);
	add_number(&frame, crc32(0, (uint8_t *)frame.data, frame.length));
	buffer_append(&frame, data + 1, size - 1);
	add_number(&frame, crc32(0, (uint8_t *)frame.data, frame.length));
	/* Whatever a frame holds, it becomes one event of one line. */
	if (aws_frames_take(frame.data, frame.length, &text) > 0 &&
	    (memchr(text.data, '\n', text.length) != text.data + text.length - 2 ||
	     memchr(text.data, '\r', text.length)))
		abort();
	return 0;
}
