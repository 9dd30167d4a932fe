/* The content codings, behind one interface. */
#pragma once

#include "common/buffer.h"

enum coding {
	CODING_IDENTITY,
	CODING_GZIP,
	/* With or without zlib's wrapper: servers send both under this name. */
	CODING_DEFLATE,
	/* The blocks of permessage-deflate. */
	CODING_DEFLATE_BLOCKS,
	CODING_BROTLI,
	CODING_ZSTD,
	CODING_UNKNOWN,
};

/* From a Content-Encoding. Several codings on top of each other are unknown. */
enum coding coding_named(const char *name);

struct decompressor;

struct decompressor *decompressor_new(enum coding coding);
void decompressor_free(struct decompressor *decompressor);
/* Hands the output to `take` in pieces, until the input is used up or `take` returns false.
 * Returns false if the input is malformed. */
bool decompress(struct decompressor *decompressor, const char *bytes, size_t length,
                bool (*take)(void *context, const char *bytes, size_t length), void *context);
/* Whether the input so far ends where a stream may end. */
bool decompressor_is_finished(const struct decompressor *decompressor);
size_t decompressor_memory(const struct decompressor *decompressor);
