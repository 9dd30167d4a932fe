/* Reading the command line, and checking it for form. */
#pragma once

#include "plan/options.h"

int options_parse(char *const *argv, struct options *options, struct error *error);
void options_free(struct options *options);
