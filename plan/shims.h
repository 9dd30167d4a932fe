/* The folder where `agentjail wrap` puts scripts that stand in for commands. */
#pragma once

#include "common/memory.h"
#include "common/places.h"

/* Both return a new string. */
char *shims_folder(const struct places *places);
/* A PATH without such a folder, on which a command's name means the real one. */
char *shims_strip_path(const struct places *places, const char *folder, const char *search_path);
/* Does that to the PATH of a jail, which needs no second jail. */
void shims_leave_out(const struct places *places, struct strings *environment);
