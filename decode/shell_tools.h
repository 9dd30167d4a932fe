#pragma once

#include "common/json_view.h"
#include "common/memory.h"

/* Adds the commands that a tool call asks a shell to run: none for other tools, and perhaps several. */
void shell_commands_of(const char *tool, struct view arguments, struct strings *commands);
