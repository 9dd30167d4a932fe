/* What redactor.c builds and redact.c searches with. Shapes and needles are numbered from 1. */
#pragma once

#include <endian.h>
#include <string.h>

#include "common/secret_shapes.h"
#include "common/secret_spellings.h"

enum {
	SLOT_BITS = 16,
	CHAIN_BITS = 12,
	/* A slot holds this flag, and the number of the first shape that starts so. */
	SLOT_HAS_VALUE = 0x80,
};

/* One way to write a known value. */
struct needle {
	/* The first bytes, as one word, and which of them a match has just as they are. */
	uint64_t start, mask;
	uint32_t next_in_chain;
	struct spelling spelling;
	const struct known_secret *known;
	const char *shape;
};

struct secret_index {
	uint8_t slots[1 << SLOT_BITS];
	/* For each shape, the next that shares its slot. */
	uint8_t next_shape[SECRET_SHAPES_MAX + 1];
	uint32_t first_needles[1 << CHAIN_BITS];
	struct needle *needles;
	size_t needle_count;
	/* The most bytes that a needle can match. */
	size_t longest;
};

/* `redactor` may be NULL. */
const struct secret_index *secret_index_of(const struct redactor *redactor);

/* Reads one byte past the anchor, which makes it a single load. */
static inline size_t slot_of(const char *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return (le32toh(word) * (0x9e3779U << 8)) >> (32 - SLOT_BITS);
}

static inline size_t chain_of(size_t slot)
{
	return slot >> (SLOT_BITS - CHAIN_BITS);
}
