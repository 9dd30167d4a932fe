/* Several working trees can share a git folder, and be in use at once. */
#pragma once

#include "checkpoint/store/tree.h"

/* Adds the paths in the git folder that belong to working trees outside the workspace: their HEAD, their
 * index, and the branch that each has checked out. */
void worktrees_list_foreign(const struct store *store, const struct tree *git_folder, const char *git_path,
                            const char *workspace, struct strings *paths);
