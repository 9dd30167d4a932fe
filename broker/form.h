/* Rails and PHP's frameworks act on the method that a POST's form names in its field `_method`. This finds
 * such a field in a body that comes in pieces, whether it is URL-encoded or multipart. No system calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Begins zeroed. */
struct form_scanner {
	/* The latest bytes that count. */
	char window[16];
	bool has_begun;
	/* How many digits of a percent escape are still to come, and those before them. */
	unsigned awaited_digits;
	char digits[3];
};

/* True if these bytes complete the field's name. */
bool form_overrides_method(struct form_scanner *scanner, const char *bytes, size_t length);
