/* The worker's part in an attached run. It stands before the recorder, and supplies what a launcher and its
 * gate would: where each event comes from, the names of peers, ancestry, and verdicts. */
#pragma once

#include "observer/worker/recorder.h"

struct recording;

struct recording *recording_new(struct recorder *recorder, int core, enum run_flags flags);
/* One event from the ring. */
void recording_take(struct recording *recording, const void *event, size_t size);
/* Before the recorder is closed. It takes NULL. */
void recording_free(struct recording *recording);
