/* What the gate's files share. Each part's own state is opaque, and made when it is first needed. */
#pragma once

#include <sys/queue.h>
#include <sys/resource.h>

#include "common/table.h"
#include "launcher/gate/core/config.h"
#include "launcher/gate/core/hold.h"

struct gate {
	struct gate_config config;
	struct watch notifications;
	struct watch ticker;
	bool is_ticking;
	bool wants_tick;
	struct rlimit descriptor_limit;
	/* Frees some descriptors, and says whether it did. May be NULL. */
	bool (*shed)(struct gate *gate);
	bool has_said_exhaustion;
	hold_hook hold;
	void *hold_context;
	/* The jail's root folder, or -1. No process in it can change its own. */
	int root;
	TAILQ_HEAD(, parked) parked;
	size_t parked_count;
	/* Those that are at the resolver, by name and type; and how many lookups wait for them. */
	struct table lookups;
	size_t waiting_lookups;
	struct callers *callers;
	struct retained *retained;
	struct events *events;
	struct listeners *listeners;
	struct names *names;
	struct netlink *netlink;
	struct parser *parser;
	struct relays *relays;
	struct resolver *resolver;
	struct udp_sockets *udp;
	struct unix_waits *unix_waits;
	struct table dns_streams;
	/* The allowed paths that the record already has, by hash. */
	struct table traced;
};

static inline bool gate_holds(const struct gate *gate, enum condition condition)
{
	return gate->config.filter.holds[condition];
}

#define TICK_US 50000

/* Runs or stops the timer behind `ticker`. */
void gate_set_ticking(struct gate *gate, bool is_ticking);
/* Has each part's tick function called every TICK_US, until none of them has work left. */
void gate_start_ticking(struct gate *gate);
/* For a new descriptor that will stay open. Some are held in reserve, so that calls which need one only for a
 * moment go on working. If `*fd` is of those it is replaced, or else closed with -EMFILE. If it is negative,
 * the result is -errno. */
int gate_keep_descriptor(struct gate *gate, int *fd);
/* Takes a watch out of the loop and closes its descriptor, if it has one. */
void gate_drop_watch(struct gate *gate, struct watch *watch);
