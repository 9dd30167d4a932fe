/* The live runs that `top` keeps up with. */
#pragma once

#include "policy/queue.h"
#include "report/analysis/summary.h"
#include "report/record/usage.h"

struct watched {
	/* live/ID/record */
	char *link;
	struct run run;
	struct summary summary;
	struct queue queue;
	struct usage usage;
	int64_t measured_at;
	/* 100 is one core. */
	uint64_t cpu_percent;
	/* Summing up a huge record takes a while, so it is done less often. */
	int64_t next_summary_at;
};

struct watch {
	/* Oldest first. Each is allocated on its own, since its summary points into it. */
	struct watched **runs;
	size_t count;
};

/* Finds new runs, reads what is new, and drops those that have ended, except for `kept`. */
int watch_refresh(struct watch *watch, const struct watched *kept, struct error *error);
void watch_free(struct watch *watch);

/* Whether a host from the record is one name or address, and so safe to hand to `agentjail allow`. */
bool host_is_allowable(const char *host);
/* The first question that waits: about this host, or with NULL about anything. NULL if there is none. */
const struct question *watched_question(const struct watched *watched, const char *host);
/* Runs `agentjail allow` on the run's workspace. `option` may be NULL. For a path, `flag` names its rule. */
int watched_allow(const struct watched *watched, const char *option, const char *flag, const char *subject,
                  struct error *error);
