/* Replaces known secrets with a mark, before anything is stored.
 *
 * Known are the values of secret variables, also where escaped for JSON or a URL or written in base64,
 * and the shapes in secret_shapes.c. A zeroed redactor knows only the shapes. */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"
#include "common/secret_names.h"

/* A shorter value would match ordinary text, so it is redacted only in its own variable. */
#define SECRET_LENGTH_MIN 6

struct redactor {
	struct strings names;
	struct strings values;
	struct secret_index *index;
};

void redactor_add_secret(struct redactor *redactor, const char *name, const char *value);
/* Takes what is secret in NAME=VALUE: all of the value, the password of a URL in it, or nothing. */
void redactor_add_variable(struct redactor *redactor, const char *assignment);
void redactor_free(struct redactor *redactor);

/* Returns how many secrets the bytes hold. If any, appends the bytes to `out` with each replaced by
 * "[redacted:NAME]"; if none, leaves `out` alone. */
size_t redact(const struct redactor *redactor, const char *bytes, size_t length, struct buffer *out);

/* One occurrence. The strings live as long as the redactor. */
struct secret {
	/* Of its variable, or else of its shape. */
	const char *name;
	/* The kind of token that it looks like. NULL if none, as for what only a label gives away. */
	const char *shape;
	/* The variable's value, or NULL. */
	const char *value;
	/* It was recognised from `label` on, and fills start to end. */
	size_t label, start, end;
};

/* One pass over one text. Set the public fields and zero the rest. */
struct redaction {
	const struct redactor *redactor;
	/* If set, hears of every secret, also of one that shares its mark with another. */
	void (*found)(void *context, const struct secret *secret);
	void *context;
	/* The text was cut short, so what could be the start of a secret at its end counts as one. */
	bool cut;

	size_t marks;
	size_t scanned, copied;
	/* Not yet marked, since a better name for it may follow. */
	struct secret pending;
};

/* For a text that comes in pieces: append each to `window`, and call this now and then. It moves what is
 * settled to `out`, redacted, and leaves what the next piece could change. */
void redaction_advance(struct redaction *pass, struct buffer *window, struct buffer *out);
/* Takes the rest of the window, or a whole text. `out` may be NULL in both, to search only. */
void redaction_finish(struct redaction *pass, const char *bytes, size_t length, struct buffer *out);
