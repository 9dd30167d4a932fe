/* SHA-256, which names every object in the store. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>
#include <string.h>

struct hash {
	uint8_t bytes[SHA256_DIGEST_SIZE];
};

struct hash_text {
	char text[2 * SHA256_DIGEST_SIZE + 1];
};

static inline bool hash_equals(const struct hash *a, const struct hash *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* For tables. Two hashes can be made to share it. */
static inline uint64_t hash_key(const struct hash *hash)
{
	uint64_t key;

	memcpy(&key, hash->bytes, sizeof(key));
	return key;
}

struct hash hash_of(const void *bytes, size_t length);
struct hash hash_finish(struct sha256_ctx *context);
struct hash_text hash_format(const struct hash *hash);
bool hash_parse(const char *text, struct hash *hash);
