/* Finds the session files that an agent wrote during the run. */
#pragma once

#include "common/error.h"
#include "reader/terms.h"

int read_sessions(const struct terms *terms, struct buffer *answer, struct error *error);
