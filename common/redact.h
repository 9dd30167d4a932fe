/* Replaces known secrets with a mark, before anything is stored.
 *
 * Known are the values that it was taught, in each spelling of secret_spellings.c, and the shapes in
 * secret_shapes.c. A zeroed redactor knows only the shapes. redactor.c teaches, and redact.c searches. */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"
#include "common/secret_names.h"

/* A shorter value would match ordinary text, so it is redacted only in its own variable. */
#define SECRET_LENGTH_MIN 6

struct known_secret {
	/* Of its variable, or of its key in the file. */
	const char *name;
	const char *value;
	/* NULL for a variable's. */
	const char *file;
	/* Those that it is the login for, as far as its file says, with spaces between. May be NULL. */
	const char *hosts;
	/* An ordinary value, an example or a fixture: it is redacted, but raises no alert. */
	bool is_public;
};

struct redactor {
	struct known_secret **known;
	size_t known_count;
	/* Of the tokens and keys that are fixtures, in order: see secret_fingerprint(). */
	uint64_t *fixtures;
	size_t fixture_count;
	struct secret_index *index;
};

/* Copies the strings. A value that is known already gains the file and the hosts. */
void redactor_add(struct redactor *redactor, const struct known_secret *secret);
void redactor_add_secret(struct redactor *redactor, const char *name, const char *value);
/* Takes what is secret in NAME=VALUE: all of the value, the password of a URL in it, or nothing. */
void redactor_add_variable(struct redactor *redactor, const char *assignment);
/* `secret->value` may be a URL. This adds its password, if it has one. */
void redactor_add_url_password(struct redactor *redactor, const struct known_secret *secret);
void redactor_add_fixture(struct redactor *redactor, uint64_t fingerprint);
bool redactor_has_fixture(const struct redactor *redactor, uint64_t fingerprint);
/* To hand all that it knows to another process. Unpacking adds, and takes only its own bytes; if they stop
 * short, the cursor is overrun. */
void redactor_pack(const struct redactor *redactor, struct buffer *out);
void redactor_unpack(struct redactor *redactor, struct cursor *packed);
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
	/* NULL if only its shape or label gave it away. */
	const struct known_secret *known;
	/* As in struct known_secret. */
	bool is_public;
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

/* Searches a host's name for the known values, which may there have lost their case and gained dots. */
void redaction_search_name(const struct redaction *pass, const char *name);
