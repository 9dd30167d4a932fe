/* What a jail of an earlier run may have shaped, so that it cannot choose what a later run opens. */
#pragma once

#include "plan/plan.h"

/* Notes, out of the jail's reach, the folders that this run can write. */
void remember_written_folders(const struct plan *plan);
/* Whether a jail could write one of the folders that hold `path`. */
bool was_writable(const struct plan *plan, const char *path);
/* Whether an agent could have chosen the target. A link that stays in the folder that the agent could write
 * leads to nothing new. */
bool has_doubtful_link(const struct plan *plan, const struct resolved *resolved);
/* Below the home folder, which may itself be a repository of dotfiles. */
bool is_in_work_tree(const struct plan *plan, const char *path);
