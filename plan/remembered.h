/* What the user told agentjail to remember for a workspace: saved rules, and the project file as it was
 * trusted. Each is a profile's text behind a two-line header, in the state folder that no jail can reach. */
#pragma once

#include "common/buffer.h"
#include "common/places.h"

#define REMEMBERED_HEADER_LINES 2

enum remembered {
	REMEMBERED_RULES,
	REMEMBERED_TRUST,
};

/* A new string. */
char *remembered_path(const struct places *places, enum remembered kind, const char *workspace);
/* Appends the text behind the header. Returns 1, or 0 if nothing is kept. */
int remembered_read(const char *path, const char *workspace, struct buffer *text, struct error *error);
/* Replaces the file at one stroke. */
int remembered_write(const char *path, const char *workspace, const struct buffer *text, struct error *error);
/* For a caller that reads, changes and writes. Returns a descriptor to close afterwards. */
int remembered_lock(const char *path, struct error *error);
