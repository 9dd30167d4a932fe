/* A call that must wait for a peer. The loop goes on, and tries it again later. */
#pragma once

#include "launcher/gate/core/call.h"

/* A member of whatever else the waiting call needs. */
struct parked {
	struct call call;
	/* Runs at ticks and when the watched descriptor is ready. CALL_TAKEN keeps the call parked. */
	int64_t (*retry)(struct parked *parked);
	/* Frees the owner, however the wait ended. */
	void (*release)(struct parked *parked);
	struct watch watch;
	TAILQ_ENTRY(parked) link;
};

/* Returns CALL_TAKEN. The caller fills in `retry` and `release`. */
int64_t call_park(struct call *call, struct parked *parked);
/* The descriptor stays the owner's. */
void parked_watch(struct parked *parked, int fd, uint32_t epoll_events);
/* True if that ended the wait. */
bool parked_retry(struct parked *parked);
bool parked_tick(struct gate *gate);
void parked_close(struct gate *gate);
