/* Which hosts and paths a text names, without the text.
 *
 * A mention is the hash of a word that has a dot in it, or of the two words around a slash. The report asks
 * whether a finding's host or path is among those of an earlier prompt or tool result. */
#pragma once

#include "common/json.h"

/* For one text. Those of a longer one are left out, and its event says so. */
#define MENTIONS_MAX 16384
#define MENTION_DIGITS 8

/* Of "paste.example.org", ".env" or ".ssh/id_ed25519". Letter case and leading dots do not count. */
uint32_t mention_of(const char *word, size_t length);
/* Writes the text's mentions as one string of hex digits, unless there are none. Secrets in the text make
 * none. Returns false if some were left out. */
bool mentions_put(struct json_writer *event, const char *key, const char *text, size_t length);
/* The same for a text that has been redacted already. */
bool mentions_put_redacted(struct json_writer *event, const char *key, const char *text, size_t length);
/* Takes the next from such a string. */
bool mentions_next(const char **digits, uint32_t *mention);
