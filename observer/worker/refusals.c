#include "observer/worker/refusals.h"

#include <string.h>

#include "common/cleanup.h"
#include "observer/worker/decision.h"
#include "observer/worker/texts.h"
#include "policy/hint.h"

struct draft {
	const struct refusal_context *context;
	const struct policy *policy;
	const struct refusal_event *refusal;
	struct cursor texts;
	struct address address;
	struct json_writer event;
};

static void put_peer(struct json_writer *event, const char *protocol, const struct peer *peer)
{
	json_put_string(event, "proto", protocol);
	event_put_address(event, "addr", peer->address);
	json_put_int(event, "port", peer->port);
}

static struct peer describe_peer(struct draft *draft, const char *protocol)
{
	const struct strings *names = host_names_find(draft->context->names, &draft->address);
	const struct peer peer = { .name = names->count ? names->items[0] : NULL,
		                   .address = &draft->address,
		                   .port = draft->refusal->port };

	event_put_names(&draft->event, names);
	put_peer(&draft->event, protocol, &peer);
	return peer;
}

static void describe_connect(struct draft *draft)
{
	const struct peer peer = describe_peer(draft, "tcp");

	event_put_conn(&draft->event, draft->refusal->conn);
	if (draft->refusal->kind == REFUSED_OPEN_CONNECTION)
		json_put_string(&draft->event, "op", "cut");
	decision_put(&draft->event, policy_judge_peer(draft->policy, &peer),
	             "the address is this machine's own, or no answer of the resolver's over UDP gave it",
	             hint_for_peer(draft->policy, &peer));
}

static void describe_datagram(struct draft *draft)
{
	(void)describe_peer(draft, "udp");
	json_put_string(&draft->event, "rule", "UDP is refused");
}

static void describe_lookup(struct draft *draft)
{
	AUTO_FREE char *name = must_strdup(cursor_text(&draft->texts));

	for (size_t first = 0, last = strlen(name); first + 1 < last; first++, last--) {
		char byte = name[first];

		name[first] = name[last - 1];
		name[last - 1] = byte;
	}
	json_put_string(&draft->event, "host", name);
	event_put_query_type(&draft->event, (uint16_t)draft->refusal->detail);
	decision_put(
	        &draft->event, policy_judge_lookup(draft->policy, name), "not a query for one plain name",
	        *name ? hint_for_peer(draft->policy, &(struct peer){ .name = name, .port = 443 }) : NULL);
}

static void describe_inbound(struct draft *draft)
{
	uint16_t port = draft->refusal->port;

	json_put_string(&draft->event, "proto", "tcp");
	json_put_int(&draft->event, "port", port);
	event_put_address(&draft->event, "client", &draft->address);
	decision_put(&draft->event, policy_judge_listen(draft->policy, port), "", hint_for_listen(port));
}

static void describe_file(struct draft *draft)
{
	enum file_attempt tried = draft->refusal->detail % FILE_ATTEMPTS;
	bool moves = tried == TRIED_RENAME || tried == TRIED_LINK;
	AUTO_FREE char *path = take_path(&draft->texts), *from = moves ? take_path(&draft->texts) : NULL;
	const struct path_judge judge = { draft->policy, draft->context->settings->home,
		                          .hints_for_root = true };

	decision_put_path(&draft->event, &judge, &(struct refused_path){ tried, path, from },
	                  moves || tried == TRIED_CREATE ? "a hidden or protected path lies beneath it"
	                                                 : "it lies outside the process's mount namespace");
}

static void describe_unix_socket(struct draft *draft)
{
	AUTO_FREE char *path = draft->refusal->kind == REFUSED_ABSTRACT_SOCKET
	                               ? must_format("@%s", cursor_text(&draft->texts))
	                               : take_path(&draft->texts);

	decision_put_socket(&draft->event, draft->policy, path, "no rule allows this socket");
}

static const struct {
	const char *type;
	void (*describe)(struct draft *draft);
	/* Of a system call that no rule allows. */
	const char *name, *rule;
} kinds[REFUSAL_KINDS] = {
	[REFUSED_CONNECT] = { .type = "connect", .describe = describe_connect },
	[REFUSED_OPEN_CONNECTION] = { .type = "connect", .describe = describe_connect },
	[REFUSED_DATAGRAM] = { .type = "connect", .describe = describe_datagram },
	[REFUSED_LOOKUP] = { .type = "dns", .describe = describe_lookup },
	[REFUSED_INBOUND] = { .type = "listen", .describe = describe_inbound },
	[REFUSED_FILE] = { .type = "file", .describe = describe_file },
	[REFUSED_UNIX_SOCKET] = { .type = "connect", .describe = describe_unix_socket },
	[REFUSED_ABSTRACT_SOCKET] = { .type = "connect", .describe = describe_unix_socket },
	[REFUSED_SOCKET] = { "syscall", NULL, "socket", "only plain TCP, UDP, unix and netlink are allowed" },
	[REFUSED_MOUNT] = { "syscall", NULL, "mount", "file rules go by path, so mounts may not change" },
	[REFUSED_PTRACE] = { "syscall", NULL, "ptrace", "the process is outside the cgroup" },
};

void record_refusal(const struct refusal_context *context, const struct refusal_event *refusal,
                    struct cursor texts)
{
	struct draft draft = {
		.context = context, .policy = &context->settings->policy, .refusal = refusal, .texts = texts
	};
	const struct event_header *header = &refusal->header;
	struct output *output = context->output;

	if (refusal->kind >= REFUSAL_KINDS)
		return;
	const char *type = kinds[refusal->kind].type;
	memcpy(draft.address.bytes, refusal->address, sizeof(draft.address.bytes));
	draft.event = header->process.pid
	                      ? output_begin(output, header, type, "kernel")
	                      : event_begin(output->record.redactor, output_time_us(output, header->time_ns),
	                                    type, "kernel");
	json_put_string(&draft.event, "verdict", refusal->is_enforced ? "deny" : "would-deny");
	if (kinds[refusal->kind].describe) {
		kinds[refusal->kind].describe(&draft);
	} else {
		json_put_string(&draft.event, "name", kinds[refusal->kind].name);
		json_put_string(&draft.event, "rule", kinds[refusal->kind].rule);
	}
	if (refusal->kind == REFUSED_PTRACE)
		json_put_int(&draft.event, "target_pid", refusal->detail);
	output_event(output, &draft.event);
}

void record_refused_sni(const struct refusal_context *context, const struct event_header *header,
                        uint64_t conn, const struct address *address, uint16_t port, const char *sni)
{
	char name[HOST_NAME_SIZE];

	/* What listens on loopback may be the workload's own, which needs no rule. */
	if (!host_name_normalize(sni, strlen(sni), name) || address_kind(address) == ADDRESS_LOOPBACK)
		return;
	const struct peer peer = { .name = name, .address = address, .port = port };
	struct verdict verdict = policy_judge_peer(&context->settings->policy, &peer);
	if (verdict.allowed)
		return;
	struct json_writer event = output_begin(context->output, header, "connect", "predicted");
	json_put_string(&event, "verdict", "would-deny");
	event_put_conn(&event, conn);
	json_put_string(&event, "host", name);
	put_peer(&event, "tcp", &peer);
	decision_put(&event, verdict, "", hint_for_peer(&context->settings->policy, &peer));
	output_event(context->output, &event);
}
