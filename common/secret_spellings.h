/* How a value looks once a program has put it in JSON, in a URL, in base64 or in hex. */
#pragma once

#include "common/memory.h"

/* A search starts where a text has this many of a spelling's first bytes, exactly. */
#define SPELLING_ANCHOR 3

enum encoding {
	ENCODING_TEXT,
	ENCODING_BASE64,
	ENCODING_HEX,
};

struct spelling {
	char *text;
	size_t length;
	enum encoding encoding;
};

struct spellings {
	struct spelling *items;
	size_t count;
};

/* Adds the value, of 6 bytes or more, and each different spelling of it. */
void secret_spellings(const char *value, struct spellings *spellings);
void spellings_free(struct spellings *spellings);

/* The most bytes that a match can take. Encoders wrap their lines, and their output is escaped again. */
size_t spelling_reach(const struct spelling *spelling);
/* How many of the bytes spell it, from the first on, or 0. If `cut`, more followed, and a start will do. */
size_t spelling_match(const struct spelling *spelling, const char *bytes, size_t length, bool cut);
/* The same in a host's name, which has lost its letter case and may have a dot anywhere. */
size_t spelling_match_in_name(const struct spelling *spelling, const char *name);

/* A new string, with each %XX as its byte. */
char *percent_decode(const char *text);
