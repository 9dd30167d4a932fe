/* Answering the jail's DNS queries. Only the name and the type of an allowed query leave the gate. */
#pragma once

#include "common/dns.h"
#include "launcher/gate/core/caller.h"
#include "launcher/gate/net/endpoint.h"

/* Where a reply goes: `deliver` gets `key` back, by which it finds the socket if that is still open. */
struct lookup_client {
	void (*deliver)(struct gate *gate, const struct lookup_client *client, const struct buffer *reply);
	uint64_t key;
	/* The server that the query was sent to. */
	struct endpoint server;
};

/* The reply is delivered now or later. */
void lookup_start(struct gate *gate, struct identity *who, const struct lookup_client *client,
                  const struct dns_query *query);
/* Records the lookups that have left the gate and are still unanswered. */
void lookups_close(struct gate *gate);
