#include "decode/decompress.h"

#include <brotli/decode.h>
#include <malloc.h>
#include <string.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "decode/bounds.h"

/* 32 MiB. RFC 9659 lets HTTP use 8, and zstd's default of 128 would let a few bytes claim that much. */
#define ZSTD_WINDOW_LOG 25
#define ZLIB_MEMORY KIB(48)

struct decompressor {
	enum coding coding;
	bool started;
	bool finished;
	size_t memory;
	z_stream zlib;
	BrotliDecoderState *brotli;
	ZSTD_DStream *zstd;
};

struct output {
	uint8_t bytes[KIB(32)];
	size_t length;
};

enum coding coding_named(const char *name)
{
	static const struct {
		const char *name;
		enum coding coding;
	} codings[] = {
		{ "", CODING_IDENTITY },   { "identity", CODING_IDENTITY }, { "gzip", CODING_GZIP },
		{ "x-gzip", CODING_GZIP }, { "deflate", CODING_DEFLATE },   { "br", CODING_BROTLI },
		{ "zstd", CODING_ZSTD },
	};
	size_t length = strlen(name);

	while (length > 0 && strchr(" \t", name[length - 1]))
		length--;
	for (size_t i = 0; i < COUNT_OF(codings); i++)
		if (strlen(codings[i].name) == length && strncasecmp(name, codings[i].name, length) == 0)
			return codings[i].coding;
	return CODING_UNKNOWN;
}

static int zlib_window_bits(enum coding coding, uint8_t first_byte)
{
	if (coding == CODING_GZIP)
		return MAX_WBITS + 16;
	return coding == CODING_DEFLATE && (first_byte & 0x8f) == Z_DEFLATED ? MAX_WBITS : -MAX_WBITS;
}

static bool step_zlib(struct decompressor *self, struct cursor *in, struct output *out)
{
	z_stream *zlib = &self->zlib;

	if (!self->started) {
		if (inflateInit2(zlib, zlib_window_bits(self->coding, in->next[0])) != Z_OK)
			return false;
		self->started = true;
		self->memory = ZLIB_MEMORY;
	}
	if (self->finished && in->left == 0)
		return true;
	/* Another gzip member, or another message that may refer to the last. */
	if (self->finished && inflateResetKeep(zlib) != Z_OK)
		return false;
	zlib->next_in = in->next;
	zlib->avail_in = (uInt)in->left;
	zlib->next_out = out->bytes;
	zlib->avail_out = sizeof(out->bytes);
	int status = inflate(zlib, Z_SYNC_FLUSH);
	cursor_bytes(in, in->left - zlib->avail_in);
	out->length = sizeof(out->bytes) - zlib->avail_out;
	self->finished = status == Z_STREAM_END;
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR;
}

static void *counted_malloc(void *total, size_t size)
{
	void *block = malloc(size);

	*(size_t *)total += malloc_usable_size(block);
	return block;
}

static void counted_free(void *total, void *block)
{
	*(size_t *)total -= malloc_usable_size(block);
	free(block);
}

static bool step_brotli(struct decompressor *self, struct cursor *in, struct output *out)
{
	uint8_t *next = out->bytes;
	size_t room = sizeof(out->bytes);

	if (!self->brotli &&
	    !(self->brotli = BrotliDecoderCreateInstance(counted_malloc, counted_free, &self->memory)))
		return false;
	BrotliDecoderResult result =
	        BrotliDecoderDecompressStream(self->brotli, &in->left, &in->next, &room, &next, NULL);
	out->length = sizeof(out->bytes) - room;
	self->finished = result == BROTLI_DECODER_RESULT_SUCCESS;
	return result != BROTLI_DECODER_RESULT_ERROR && !(self->finished && in->left > 0);
}

static bool step_zstd(struct decompressor *self, struct cursor *in, struct output *out)
{
	ZSTD_inBuffer input = { in->next, in->left, 0 };
	ZSTD_outBuffer output = { out->bytes, sizeof(out->bytes), 0 };

	if (!self->zstd) {
		self->zstd = ZSTD_createDStream();
		if (!self->zstd ||
		    ZSTD_isError(ZSTD_DCtx_setParameter(self->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG)))
			return false;
	}
	if (self->finished && in->left == 0)
		return true;
	size_t result = ZSTD_decompressStream(self->zstd, &output, &input);
	cursor_bytes(in, input.pos);
	out->length = output.pos;
	self->finished = result == 0;
	self->memory = ZSTD_sizeof_DStream(self->zstd);
	return !ZSTD_isError(result);
}

struct decompressor *decompressor_new(enum coding coding)
{
	struct decompressor *decompressor = must_calloc(1, sizeof(*decompressor));

	decompressor->coding = coding;
	return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
	if (!decompressor)
		return;
	if (decompressor->started)
		inflateEnd(&decompressor->zlib);
	if (decompressor->brotli)
		BrotliDecoderDestroyInstance(decompressor->brotli);
	ZSTD_freeDStream(decompressor->zstd);
	free(decompressor);
}

bool decompress(struct decompressor *decompressor, const char *bytes, size_t length,
                bool (*take)(void *context, const char *bytes, size_t length), void *context)
{
	struct cursor in = CURSOR_OVER(bytes, length);
	struct output out;

	for (bool more = length > 0; more; more = in.left > 0 || out.length == sizeof(out.bytes)) {
		out.length = 0;
		bool valid = decompressor->coding == CODING_BROTLI ? step_brotli(decompressor, &in, &out)
		             : decompressor->coding == CODING_ZSTD ? step_zstd(decompressor, &in, &out)
		                                                   : step_zlib(decompressor, &in, &out);
		if (out.length > 0 && !take(context, (const char *)out.bytes, out.length))
			break;
		if (!valid)
			return false;
	}
	return true;
}

bool decompressor_is_finished(const struct decompressor *decompressor)
{
	return decompressor->finished;
}

size_t decompressor_memory(const struct decompressor *decompressor)
{
	return decompressor ? sizeof(*decompressor) + decompressor->memory : 0;
}
