/* The cgroups that an attached run's events come from, by id. */
#pragma once

#include "bpf/events.h"
#include "common/table.h"
#include "observer/survey/container.h"

/* Beyond this many, the one that has been silent longest gives way. */
#define PLACES_MAX 16384

struct place {
	struct entry by_id;
	char *path;
	struct container container;
	bool was_asked;
	/* In the order of use. */
	struct place *older, *newer;
};

struct cgroup_places {
	int core;
	struct table by_id;
	struct place *oldest, *newest;
};

void cgroup_places_add(struct cgroup_places *places, uint64_t id, const char *path);
/* NULL if it is not known. The place lasts until the next is added. */
const struct place *cgroup_places_find(struct cgroup_places *places, const struct event_header *header);
void cgroup_places_free(struct cgroup_places *places);
