/* What the launcher asked for. */
#pragma once

#include "common/reader_protocol.h"
#include "common/redact.h"

struct terms {
	struct redactor redactor;
	/* By letter. */
	struct strings lists[128];
};

/* The first string of that kind, or "". */
static inline const char *terms_first(const struct terms *terms, enum reader_term term)
{
	return terms->lists[term].count ? terms->lists[term].items[0] : "";
}
