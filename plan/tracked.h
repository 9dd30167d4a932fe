/* What the repositories in a workspace track. It is read from files that an agent can write. */
#pragma once

#include "plan/plan.h"
#include "policy/git_index.h"

/* The git folder that the ".git" in `top` is or names, free of symlinks. A new string, or NULL. */
char *git_folder_of(const char *top);
/* Visits the entries of that folder's index. */
void tracked_visit(const char *git_folder, git_index_visitor *visit, void *context);
/* git must be able to replace a file that it tracks. If it can't, a switch of branch leaves the old content
 * behind, and the next commit reverts the other branch's change. So those are watched, not protected. */
void plan_release_tracked(struct plan *plan);
