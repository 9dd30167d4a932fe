/* `file` events for changes, and the events for all that Landlock refuses. */
#pragma once

#include "observer/worker/output.h"
#include "observer/worker/settings.h"

void record_file_change(struct output *output, const struct file_event *change, struct cursor texts);
void record_denial(struct output *output, const struct run_settings *settings,
                   const struct denial_event *denial, struct cursor texts);
