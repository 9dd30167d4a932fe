/* From a command that is a script to the programs that do its work. */
#pragma once

#include "common/memory.h"

/* Adds the programs behind `path`, and returns false if it is not a script. They are what a shell wrapper
 * hands over to, or else the interpreter and any program of the same name in the script's npm package. */
bool script_find_programs(const char *path, struct strings *programs);
