/* What became of the commits and refs of each repository. */
#pragma once

#include "checkpoint/store/point.h"

/* Fills the point's `history` and `losses`. It reads commits from the workspace, so `after` should be a
 * scan of how that is now. */
void history_describe(const struct store *store, struct point *point);
