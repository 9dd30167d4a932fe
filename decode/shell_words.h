/* Enough of the shell's syntax to find a command inside the script that an agent wraps it in. */
#pragma once

#include "common/memory.h"

/* -c, -lc and the like. */
bool shell_is_command_flag(const char *word);
/* Adds each script that `argv` hands to a shell, and each that those hand on through eval or -c. */
void shell_scripts_of(char *const *argv, struct strings *scripts);
/* Whether `script` is `command`, or has it as all that stands in a pair of braces or parentheses. */
bool shell_script_runs(const char *script, const char *command);
/* A new string without what requoting changes: quotes, backslashes, spaces and "< /dev/null". */
char *shell_essence(const char *text);
