/* Answering the jail's DNS queries. Only the name and the type of an allowed query leave the gate. */
#pragma once

#include "common/dns.h"
#include "launcher/gate/caller.h"

/* The reply goes to stand_in_deliver() for the stand-in with this inode, now or later. */
void lookup_start(struct gate *gate, struct identity *who, uint64_t inode, const struct dns_query *query);
/* Records the lookups that have left the gate and are still unanswered. */
void lookups_close(struct gate *gate);
