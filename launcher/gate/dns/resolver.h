/* Looks up names with the C library, so that the host's own set-up applies, in threads beside the loop. */
#pragma once

#include "common/dns.h"
#include "launcher/gate/core/state.h"

/* As many as fit in a classic reply with a long name. */
#define RESOLVED_MAX 16

/* A member of whatever the asker needs. A thread touches nothing outside it. */
struct resolution {
	char name[HOST_NAME_SIZE];
	uint16_t type;

	enum dns_code code;
	/* For A and AAAA. */
	struct address addresses[RESOLVED_MAX];
	size_t count;
	/* For other types: the server's whole answer, if there is one. Freed by the asker. */
	uint8_t *answer;
	size_t answer_length;

	/* Called from the loop, unless the run ends first. */
	void (*done)(struct gate *gate, struct resolution *resolution);
	STAILQ_ENTRY(resolution) link;
};

/* Fails if too many lookups are waiting, or no thread can be had. */
int resolver_submit(struct gate *gate, struct resolution *resolution);
/* Does not wait for lookups in progress: their threads, and what those use, go with the process. */
void resolver_close(struct gate *gate);
