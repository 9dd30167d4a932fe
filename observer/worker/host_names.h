/* `dns` events for the answers that a workload reads, and the names that led to each address. */
#pragma once

#include "common/table.h"
#include "observer/worker/output.h"

#define HOST_NAMES_MAX 65536

struct host_names {
	struct table by_address;
};

void host_names_add(struct host_names *names, const struct address *address, const char *name);
/* The latest few, the last first. */
const struct strings *host_names_find(const struct host_names *names, const struct address *address);
/* One whole message. With no `output`, it is only learnt from. */
void host_names_take_answer(struct host_names *names, struct output *output,
                            const struct event_header *header, const void *bytes, size_t length);
void host_names_free(struct host_names *names);
void event_put_query_type(struct json_writer *event, uint16_t type);
