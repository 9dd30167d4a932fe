/* Changes one file, symlink or FIFO of the workspace.
 *
 * Nothing is ever written in place: a new file is renamed over the old. So no hard link carries a write
 * out of the workspace, and after a kill each file is whole, in one state or the other. */
#pragma once

#include "checkpoint/store/tree.h"

/* `now` is what the store has for the name, or NULL. Both give -ESTALE if something else is there. */
int replace_remove(struct store *store, int parent, const char *name, const struct node *now);
int replace_with(struct store *store, int parent, const char *name, const struct node *now,
                 const struct node *wanted, const char *temporary);
