/* Reading one profile's text into its entries. */
#pragma once

#include "policy/policy.h"

#define PROFILE_SIZE_MAX ((size_t)1 << 20)

struct profile_entry {
	enum key key;
	/* Unquoted, and not yet expanded. */
	char *value;
	bool optional, is_quoted;
	unsigned line;
};

struct entries {
	struct profile_entry *items;
	size_t count;
};

/* An error starts with "NAME:LINE: ". */
int profile_parse(const char *name, const char *text, size_t length, struct entries *entries,
                  struct error *error);
void entries_free(struct entries *entries);
