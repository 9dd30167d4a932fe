/* The events for what an attached cgroup was refused, or would have been. The kernel has decided; the
 * evaluator is asked only for the rule. */
#pragma once

#include "bpf/attached_events.h"
#include "observer/worker/host_names.h"
#include "policy/run_settings.h"

struct refusal_context {
	struct output *output;
	const struct run_settings *settings;
	const struct host_names *names;
};

void record_refusal(const struct refusal_context *context, const struct refusal_event *refusal,
                    struct cursor texts);
/* Writes a `would-deny` if the rules refuse the name in a ClientHello, though they let its address by. */
void record_refused_sni(const struct refusal_context *context, const struct event_header *header,
                        uint64_t conn, const struct address *address, uint16_t port, const char *sni);
