/* The commands for cgroups that are already running. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

bool is_attach_command(const char *word);
/* `argv[0]` is that word. */
int attach_command(int argc, char **argv, struct error *error);
