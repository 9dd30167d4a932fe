/* The events for all that Landlock refuses. */
#pragma once

#include "observer/worker/output.h"
#include "observer/worker/settings.h"

/* `launcher` is told too, for its summary, unless it is negative. */
void record_denial(struct output *output, const struct run_settings *settings, int launcher,
                   const struct denial_event *denial, struct cursor texts);
