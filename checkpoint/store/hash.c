#include "checkpoint/store/hash.h"

#include <nettle/base16.h>

struct hash hash_finish(struct sha256_ctx *context)
{
	struct hash hash;

	sha256_digest(context, sizeof(hash.bytes), hash.bytes);
	return hash;
}

struct hash hash_of(const void *bytes, size_t length)
{
	struct sha256_ctx context;

	sha256_init(&context);
	if (length > 0)
		sha256_update(&context, length, bytes);
	return hash_finish(&context);
}

struct hash_text hash_format(const struct hash *hash)
{
	struct hash_text formatted = { 0 };

	base16_encode_update(formatted.text, sizeof(hash->bytes), hash->bytes);
	return formatted;
}

bool hash_parse(const char *text, struct hash *hash)
{
	struct base16_decode_ctx context;
	size_t length = 0;

	base16_decode_init(&context);
	return strlen(text) == 2 * sizeof(*hash) &&
	       base16_decode_update(&context, &length, hash->bytes, 2 * sizeof(*hash), text) &&
	       length == sizeof(*hash);
}
