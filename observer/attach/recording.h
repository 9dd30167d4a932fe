/* The worker's part in an attached run. It stands before the recorder, and supplies what a launcher and its
 * gate would: where each event comes from, the names of peers, ancestry, and verdicts. */
#pragma once

#include "observer/worker/recorder.h"

/* The names of the SETTING_FACT entries. */

/* "ID PATH" of each cgroup that was there at the start, the attached one first. */
#define FACT_CGROUP "cgroup"
/* "ADDRESS NAME", from the workload's hosts file. */
#define FACT_HOST "host"
/* --port and --network. */
#define FACT_PORT "port"
#define FACT_NETWORK "network"

struct recording;

struct recording *recording_new(struct recorder *recorder, int core, enum run_flags flags);
/* One event from the ring. */
void recording_take(struct recording *recording, const void *event, size_t size);
/* Before the recorder is closed. It takes NULL. */
void recording_free(struct recording *recording);
