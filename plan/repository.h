/* Finding the git repository that a workspace belongs to, without trusting what is in the workspace. */
#pragma once

#include <stdbool.h>

#include "common/places.h"

/* Each is NULL where it does not apply. */
struct repository {
	/* The top of the working tree. */
	char *root;
	/* The folder with the objects, refs, hooks and config. */
	char *git;
	/* The ".git" file of a linked worktree or a submodule. */
	char *link;
	/* Why something that looked like a repository is not used, and what to do. */
	char *doubt;
};

void repository_find(struct repository *repository, const char *workspace, const struct places *places);
/* Notes, out of the jail's reach, that the workspace has a .git of its own. */
void repository_remember(const struct repository *repository, const char *workspace,
                         const struct places *places);
/* Whether the repository's config holds a token, as CI checkouts leave there. */
bool repository_holds_token(const struct repository *repository);
void repository_free(struct repository *repository);
