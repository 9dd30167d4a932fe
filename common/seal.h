/* The seal of a finished run: a file that lists the SHA-256 of each other file in the run folder, as
 * sha256sum(1) prints them. The run's digest is the SHA-256 of that list.
 *
 * Whoever owns the folder can seal it again. So the seal shows accidents by itself, and deliberate changes
 * only against a copy of the digest that was kept elsewhere. */
#pragma once

#include "common/memory.h"

#define SEAL_FILE "seal"
/* The `seal` field of a `start` event, which promises one. */
#define SEAL_FORMAT 1

struct digest {
	/* In hex. */
	char text[65];
};

int seal_write(int folder, struct digest *digest);

enum seal_state {
	SEAL_ABSENT,
	SEAL_WHOLE,
	/* Files differ from it. */
	SEAL_BROKEN,
	/* It is not a seal, or not one of this format. */
	SEAL_UNREADABLE,
};

struct seal {
	enum seal_state state;
	struct digest digest;
	/* Names in the run folder. */
	struct strings changed, missing;
};

/* The folder may come from anywhere: nothing outside it is read. Checks the one file `only`, or all if that
 * is NULL. */
void seal_check(const char *folder, const char *only, struct seal *seal);
void seal_free(struct seal *seal);
