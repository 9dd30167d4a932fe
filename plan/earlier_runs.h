/* What a jail of another workspace may have shaped: a project, which is a git work tree or a past workspace.
 */
#pragma once

#include "plan/plan.h"

/* As far as `prune` has left a trace of it. */
bool has_been_workspace(const struct plan *plan, const char *folder);
bool is_in_project(const struct plan *plan, const char *path);
/* The index in `links` of the first one by which an agent could have chosen the target; or their count. A
 * link that stays in its project leads to nothing that the agent could not have copied. */
size_t find_doubtful_link(const struct plan *plan, const struct resolved *resolved);
