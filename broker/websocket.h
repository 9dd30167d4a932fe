/* Passes on a server's WebSocket frames, scrubbed. No extension is ever agreed, so their text is plain. */
#pragma once

#include "broker/scrub.h"

/* Set scrubber.list, and zero the rest. */
struct frame_filter {
	struct scrubber scrubber;
	uint8_t header[10];
	size_t header_length;
	/* Of the present frame's payload. */
	uint64_t left;
	/* The opcode that the next frame written must carry: a message's own, and then 0. */
	uint8_t opcode;
	char control[125];
	size_t control_length;
};

/* False if the frames are malformed. */
bool frame_filter_feed(struct frame_filter *filter, struct cursor *input, struct buffer *out);
