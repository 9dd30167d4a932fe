/* Takes the credentials out of what servers send, and leaves their placeholders. No system calls. */
#pragma once

#include "common/buffer.h"

#define SCRUB_FILTER_BITS 17

/* Zeroed, it is empty. */
struct scrub_list {
	struct needle *needles;
	size_t count;
	size_t longest;
	/* Wherever a needle lies, a sample at some multiple of `stride` falls within its start. `filter` has
	 * a bit for the hash of each sample that could. */
	size_t stride;
	uint8_t filter[(1 << SCRUB_FILTER_BITS) / 8];
	bool is_first_byte[UINT8_MAX + 1];
};

/* Adds the value, also as JSON, a URL, base64 and hex spell it. It has at least SECRET_LENGTH_MIN bytes. */
void scrub_list_add(struct scrub_list *list, const char *value, const char *placeholder);
void scrub_list_free(struct scrub_list *list);

/* One pass over a text that comes in pieces. Set the first two fields, and zero the rest. */
struct scrubber {
	const struct scrub_list *list;
	/* For a text whose length has been promised: the placeholder is cut or padded to fit. */
	bool keeps_length;
	/* The end of the text so far, if it could be the start of a credential. */
	struct buffer held;
};

void scrub(struct scrubber *scrubber, const char *bytes, size_t length, struct buffer *out);
/* The text has ended. */
void scrub_finish(struct scrubber *scrubber, struct buffer *out);
void scrub_whole(const struct scrub_list *list, const char *bytes, size_t length, struct buffer *out);
