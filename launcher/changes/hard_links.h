/* pnpm, uv, Bun and conda install a package by hard links to their stores. A write to such a file in the
 * workspace would change the store, and every other project that has the package. Landlock and mounts know
 * only paths, so the workspace gets files of its own before the command starts. */
#pragma once

#include "plan/plan.h"

/* Whether an entry of this name shows that packages are installed in its folder. */
bool hard_links_is_marker(const char *name);
/* `markers` are the paths of such entries. */
int hard_links_separate(const struct plan *plan, const struct strings *markers, struct error *error);
