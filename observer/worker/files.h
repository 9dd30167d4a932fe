/* `file` events for changes. */
#pragma once

#include "observer/worker/output.h"

void record_file_change(struct output *output, const struct file_event *change, struct cursor texts);
