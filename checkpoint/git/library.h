/* libgit2, used piecemeal. No repository of the workspace is ever opened, so none of its settings is read,
 * and no filter, hook or helper can run. */
#pragma once

#include <git2.h>

#include "common/buffer.h"

/* Starting it takes milliseconds, so each user calls this at its first need. */
void library_start(void);
/* An index from its bytes, or NULL if libgit2 cannot read it. */
git_index *library_parse_index(const struct buffer *bytes);
