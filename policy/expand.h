/* Variables in a profile's values: $NAME, ${NAME}, ${NAME:-DEFAULT}, $$, and ~ at the start. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* NAME=VALUE lists that end with NULL. agentjail's own, such as WORKSPACE, come first; an empty one
 * there is unset whatever the environment says. */
struct variables {
	char *const *own;
	char *const *environment;
};

/* -ENOENT if a variable is unset or empty: "$UNSET/x" must never become "/x". With `as_pattern` the
 * result is for glob(3), and only a '*' written in `text` itself is special. */
int expand_variables(const char *text, const struct variables *variables, bool as_pattern, struct buffer *out,
                     struct error *error);
