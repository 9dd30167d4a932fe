/* libgit2, used piecemeal. No repository of the workspace is ever opened, so none of its settings is read,
 * and no filter, hook or helper can run. */
#pragma once

#include <git2.h>

#include "common/buffer.h"

/* Starting it takes milliseconds, so each user calls this at its first need. */
void library_start(void);
/* An index from its bytes, or NULL if libgit2 cannot read it. */
git_index *library_parse_index(const struct buffer *bytes);
/* Only the folder's own objects: no alternates, and no settings. The caller frees both. May return NULL. */
git_repository *library_open_objects(const char *folder, git_odb **objects);
/* Objects are the agent's to forge: a FIFO in place of a pack, a header that claims a terabyte. So a process
 * that reads them first limits its time and memory. */
void library_limit_process(void);
