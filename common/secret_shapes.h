/* Secrets that give themselves away: by a vendor's prefix, or by the label before them. */
#pragma once

#include "common/redact.h"

#define SECRET_SHAPES_MAX 127
/* No match depends on more text than this before or after the first byte of its prefix. */
#define SECRET_SHAPE_BEHIND 128
#define SECRET_SHAPE_AHEAD 9216

struct secret_text {
	const char *bytes;
	size_t length;
	/* More followed, but is lost. */
	bool cut;
};

enum secret_form {
	SECRET_TOKEN,       /* ghp_VALUE, prefix and all */
	SECRET_JWT,         /* eyJ....eyJ....SIGNATURE */
	SECRET_PRIVATE_KEY, /* what follows a PEM header */
	SECRET_PARAMETER,   /* ?api_key=VALUE */
	SECRET_USERINFO,    /* ://user:VALUE@ */
	SECRET_ASSIGNED,    /* NAME=VALUE or "name": "VALUE" */
	SECRET_LOGIN,       /* the same, for a field of OAuth, whatever the value looks like */
	SECRET_INTRODUCED,  /* Bearer VALUE */
	SECRET_COOKIES,     /* Cookie: NAME=VALUE; NAME=VALUE */
};

struct secret_shape {
	/* At least three bytes. */
	const char *prefix;
	const char *kind;
	/* What the value may hold besides letters and digits. */
	const char *punctuation;
	enum secret_form form;
	/* Its length. 0 is no maximum. */
	uint16_t min, max;
};

extern const struct secret_shape secret_shapes[];
extern const size_t secret_shape_count;

/* Whether the shape's prefix stands at `at`, with a secret. */
bool secret_shape_match(const struct secret_shape *shape, const struct secret_text *text, size_t at,
                        struct secret *secret);
/* The kind of token that `value` starts with, or NULL. */
const char *secret_shape_of(const char *value);
