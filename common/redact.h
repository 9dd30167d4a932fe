/* Replaces known secrets with a mark, before anything is stored. */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"

/* A shorter value would match ordinary text, so it is redacted only in its own variable. */
#define SECRET_LENGTH_MIN 6

struct redactor {
	struct strings names;
	struct strings values;
};

/* Whether a variable holds a secret, going by its name: FOO_TOKEN, PGPASSWORD and so on. */
bool variable_is_secret(const char *name);

void redactor_add_secret(struct redactor *redactor, const char *name, const char *value);
/* Takes what is secret in NAME=VALUE: all of the value, the password of a URL in it, or nothing. */
void redactor_add_variable(struct redactor *redactor, const char *assignment);
void redactor_free(struct redactor *redactor);

/* Returns how many secrets the bytes hold. If any, appends the bytes to `out` with each replaced by
 * "[redacted:NAME]"; if none, leaves `out` alone. */
size_t redact(const struct redactor *redactor, const char *bytes, size_t length, struct buffer *out);
