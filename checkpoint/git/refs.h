/* A repository's refs, as a checkpoint holds them. */
#pragma once

#include <git2.h>

#include "checkpoint/store/tree.h"

struct ref {
	char *name;
	git_oid id;
};

struct refs {
	/* In order of name. A detached HEAD is among them, and each stash entry is one called "stash ID". */
	struct ref *items;
	size_t count;
	/* The ref that HEAD names, or NULL. */
	char *head;
};

/* Adds those in the text of a packed-refs file, or of the stash's log. Both cut the text up. */
void refs_parse_packed(struct refs *refs, char *text);
void refs_parse_stash(struct refs *refs, char *text);
/* It skips what it cannot read. */
void refs_load(const struct store *store, const struct tree *git_folder, struct refs *refs);
const struct ref *refs_find(const struct refs *refs, const char *name);
void refs_free(struct refs *refs);
