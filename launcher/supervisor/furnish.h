/* Puts the plan's mount points, symlinks and stubs in folders that earlier jails could write, and that
 * another jail may be writing now. So no symlink is followed, and no file that is found there is written to.
 */
#pragma once

#include "plan/placements.h"

/* What lies in the way is renamed, never removed, unless it is a symlink, an empty file or an altered stub.
 */
int furnish(const struct placement *placement);
/* Removes what furnish() once made at `path`, if it still holds nothing of the jail's. */
void unfurnish(const char *path);
