/* Who made a call, and access to its descriptors. */
#pragma once

#include "common/proc.h"
#include "launcher/gate/core/call.h"

/* A process as it was at one time. It outlives the process, for events that are written later. */
struct identity {
	unsigned references;
	pid_t pid;
	uint64_t start;
	char comm[COMM_SIZE];
	/* NULL if the process is closed to the gate. */
	char *exe;
	/* All of the above and the ancestry, as fields of an event. */
	struct json_writer fields;
};

/* Never NULL, and valid until the call is answered. */
struct identity *call_identity(struct call *call);
struct identity *identity_keep(struct identity *identity);
void identity_drop(struct identity **identity);

/* A copy of the caller's descriptor, by pidfd_getfd(), or -errno. */
int call_copy_fd(struct call *call, int fd);
bool callers_tick(struct gate *gate);
void callers_close(struct gate *gate);
