/* Slips in a restriction's value. Such a rule would match nothing, and a "?" before it would let that pass.
 * Each function returns what looks wrong, or NULL. */
#pragma once

#include <stdbool.h>

/* Quotes say that an odd character is meant, but not that a second path is. */
const char *mistype_in_path(const char *written, bool is_quoted);
/* For a value in which some variable is unset. */
const char *mistype_in_variable(const char *written);
