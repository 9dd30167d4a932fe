/* The path of an HTTP request, as every server will read it. */
#pragma once

#include <stdbool.h>

/* Stands for "%2F", which some servers take for a slash and others do not. */
#define ENCODED_SLASH '\x01'

struct request_path {
	/* The target to send on: as it came, but without "." and ".." segments. */
	char *target;
	/* Without the query, and with its escapes decoded. */
	char *decoded;
	/* What follows the "?" of `target`, or "". */
	const char *query;
};

/* Returns NULL, or else why two servers could read this target differently. Free `path` in both cases. */
const char *request_path_parse(const char *target, struct request_path *path);
void request_path_free(struct request_path *path);

/* Both are decoded paths. In the pattern, "*" is any part of one segment, and a segment "**" is any number
 * of segments. No wildcard matches an encoded slash, except in the pattern that matches every path. */
bool request_path_matches(const char *pattern, const char *path);
/* For refusals: also in another letter case, with a final slash, or with encoded slashes taken as slashes. */
bool request_path_resembles(const char *pattern, const char *path);
/* The rest of `path` after the segments of `prefix`, which is "" or starts with a slash; or NULL. */
const char *request_path_after(const char *path, const char *prefix);
