/* The events for what a jail is refused by Landlock, and by its mounts. */
#pragma once

#include "observer/worker/output.h"
#include "policy/run_settings.h"

#define DENIED_THREADS 256

struct denials {
	struct output *output;
	const struct run_settings *settings;
	/* The jail's root folder. */
	int root;
	/* By thread id, those whose present call Landlock has refused. Its failure is then no news. */
	uint32_t denied_threads[DENIED_THREADS];
};

void record_denial(struct denials *denials, const struct denial_event *denial, struct cursor texts);
/* Writes an event if the policy refuses what the call tried. */
void record_failed_call(struct denials *denials, const struct failed_call_event *call, struct cursor texts);
