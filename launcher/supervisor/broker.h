/* Starts agentjail-broker, and passes it the connections that the gate has dialled. */
#pragma once

#include "launcher/supervisor/supervisor.h"

/* Zeroed, it is a run without one. */
struct broker {
	pid_t pid;
	struct watch channel;
	struct supervisor *supervisor;
	struct record *record;
};

/* Does nothing unless the plan uses the broker. It returns once that is confined and ready. */
int broker_start(struct broker *broker, const struct plan *plan, struct run_folder *folder,
                 struct supervisor *supervisor, struct error *error);
/* Returns when its last events are in the record, and any renewal of a login is stored. */
void broker_finish(struct broker *broker);
