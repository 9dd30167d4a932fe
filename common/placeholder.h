/* What the jail holds in place of a credential. It is no secret, and is the same in every run. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "common/text.h"

#define PLACEHOLDER_PREFIX "agentjail-placeholder-"

struct placeholder {
	char text[sizeof(PLACEHOLDER_PREFIX) + 16];
};

static inline struct placeholder placeholder_of(const char *name)
{
	struct placeholder placeholder;

	snprintf(placeholder.text, sizeof(placeholder.text), PLACEHOLDER_PREFIX "%016" PRIx64,
	         text_hash(name, strlen(name)));
	return placeholder;
}

/* Also true of a login's stand-in: a JWT that has a placeholder for its signature. */
static inline bool is_placeholder(const char *bytes, size_t length)
{
	const char *dot = length > 3 && memcmp(bytes, "eyJ", 3) == 0 ? memrchr(bytes, '.', length) : NULL;
	const char *last = dot ? dot + 1 : bytes;

	return length - (size_t)(last - bytes) == sizeof(struct placeholder) - 1 &&
	       memcmp(last, PLACEHOLDER_PREFIX, strlen(PLACEHOLDER_PREFIX)) == 0;
}
