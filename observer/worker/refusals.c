#include "observer/worker/refusals.h"

#include <string.h>

#include "common/cleanup.h"
#include "observer/worker/texts.h"
#include "policy/hint.h"

static const struct {
	const char *operation;
	enum access access;
} attempts[FILE_ATTEMPTS] = {
	[TRIED_READ] = { "read", ACCESS_READ },     [TRIED_WRITE] = { "write", ACCESS_WRITE },
	[TRIED_EXEC] = { "exec", ACCESS_EXEC },     [TRIED_CREATE] = { "create", ACCESS_WRITE },
	[TRIED_MKDIR] = { "create", ACCESS_MKDIR }, [TRIED_REMOVE] = { "remove", ACCESS_WRITE },
	[TRIED_RMDIR] = { "remove", ACCESS_MKDIR }, [TRIED_RENAME] = { "rename", ACCESS_WRITE },
	[TRIED_LINK] = { "link", ACCESS_WRITE },    [TRIED_CHMOD] = { "chmod", ACCESS_WRITE },
	[TRIED_CHOWN] = { "chown", ACCESS_WRITE },
};

struct telling {
	const struct refusal_context *context;
	const struct policy *policy;
	const struct refusal_event *refusal;
	struct cursor texts;
	struct address address;
	struct json_writer event;
};

/* `otherwise` is for when the rules allow it, and the kernel had a reason of its own. Frees the hint. */
static void put_rule(struct json_writer *event, struct verdict verdict, const char *otherwise, char *hint)
{
	AUTO_FREE char *rule = verdict.allowed ? must_strdup(otherwise) : verdict_describe(&verdict);

	json_put_string(event, "rule", rule);
	if (hint && !verdict.allowed && verdict_is_grantable(&verdict))
		json_put_string(event, "hint", hint);
	free(hint);
}

static void put_peer(struct json_writer *event, const char *protocol, const struct peer *peer)
{
	json_put_string(event, "proto", protocol);
	if (peer->name)
		json_put_string(event, "host", peer->name);
	event_put_address(event, "addr", peer->address);
	json_put_int(event, "port", peer->port);
}

static struct peer peer_of(const struct telling *telling)
{
	return (struct peer){ .name = host_names_find(telling->context->names, &telling->address),
		              .address = &telling->address,
		              .port = telling->refusal->port };
}

static void tell_connect(struct telling *telling)
{
	const struct peer peer = peer_of(telling);

	event_put_conn(&telling->event, telling->refusal->conn);
	put_peer(&telling->event, "tcp", &peer);
	if (telling->refusal->kind == REFUSED_OPEN_CONNECTION)
		json_put_string(&telling->event, "op", "cut");
	put_rule(&telling->event, policy_judge_peer(telling->policy, &peer),
	         "the address is this machine's own, or no answer of the resolver's over UDP gave it",
	         hint_for_peer(telling->policy, &peer));
}

static void tell_datagram(struct telling *telling)
{
	const struct peer peer = peer_of(telling);

	put_peer(&telling->event, "udp", &peer);
	json_put_string(&telling->event, "rule", "UDP is refused");
}

static void tell_lookup(struct telling *telling)
{
	AUTO_FREE char *name = must_strdup(cursor_text(&telling->texts));

	for (size_t first = 0, last = strlen(name); first + 1 < last; first++, last--) {
		char byte = name[first];

		name[first] = name[last - 1];
		name[last - 1] = byte;
	}
	json_put_string(&telling->event, "host", name);
	event_put_query_type(&telling->event, (uint16_t)telling->refusal->detail);
	put_rule(&telling->event, policy_judge_lookup(telling->policy, name),
	         "not a query for one plain name",
	         *name ? hint_for_peer(telling->policy, &(struct peer){ .name = name, .port = 443 }) : NULL);
}

static void tell_inbound(struct telling *telling)
{
	uint16_t port = telling->refusal->port;

	json_put_string(&telling->event, "proto", "tcp");
	json_put_int(&telling->event, "port", port);
	event_put_address(&telling->event, "client", &telling->address);
	put_rule(&telling->event, policy_judge_listen(telling->policy, port), "", hint_for_listen(port));
}

static struct verdict judge_file(const struct telling *telling, enum file_attempt tried, const char *path)
{
	if (path[0] != '/')
		return (struct verdict){ .reason = "the path is too long to say which rule" };
	if (tried == TRIED_CHMOD || tried == TRIED_CHOWN)
		return policy_judge_mode_change(telling->policy, path);
	return policy_judge_path(telling->policy, attempts[tried].access, path);
}

static void tell_file(struct telling *telling)
{
	enum file_attempt tried = telling->refusal->detail % FILE_ATTEMPTS;
	bool moves = tried == TRIED_RENAME || tried == TRIED_LINK;
	AUTO_FREE char *path = take_path(&telling->texts), *from = moves ? take_path(&telling->texts) : NULL;
	const char *culprit = from && !judge_file(telling, tried, from).allowed ? from : path;
	const char *home = telling->context->settings->home;
	bool is_whole = culprit[0] == '/';
	/* Never with "~", which the shell that it is pasted into would take for root's home. */
	AUTO_FREE char *hint = is_whole ? hint_for_path(attempts[tried].access, culprit, home) : NULL;

	json_put_string(&telling->event, "op", attempts[tried].operation);
	json_put_string(&telling->event, "path", path);
	if (from)
		json_put_string(&telling->event, "from", from);
	if (is_whole && path_is_credential(culprit, home))
		json_put_bool(&telling->event, "credential", true);
	put_rule(&telling->event, judge_file(telling, tried, culprit),
	         moves || tried == TRIED_CREATE ? "a hidden or protected path lies beneath it"
	                                        : "it lies outside the process's mount namespace",
	         hint ? hint_for_path(attempts[tried].access, culprit, NULL) : NULL);
}

static void tell_unix_socket(struct telling *telling)
{
	AUTO_FREE char *path = telling->refusal->kind == REFUSED_ABSTRACT_SOCKET
	                               ? must_format("@%s", cursor_text(&telling->texts))
	                               : take_path(&telling->texts);

	json_put_string(&telling->event, "proto", "unix");
	json_put_string(&telling->event, "path", path);
	put_rule(&telling->event, policy_judge_socket(telling->policy, path), "no rule allows this socket",
	         hint_for_socket(path));
}

static const struct {
	const char *type;
	void (*tell)(struct telling *telling);
	/* Of a system call that no rule allows. */
	const char *name, *rule;
} kinds[REFUSAL_KINDS] = {
	[REFUSED_CONNECT] = { .type = "connect", .tell = tell_connect },
	[REFUSED_OPEN_CONNECTION] = { .type = "connect", .tell = tell_connect },
	[REFUSED_DATAGRAM] = { .type = "connect", .tell = tell_datagram },
	[REFUSED_LOOKUP] = { .type = "dns", .tell = tell_lookup },
	[REFUSED_INBOUND] = { .type = "listen", .tell = tell_inbound },
	[REFUSED_FILE] = { .type = "file", .tell = tell_file },
	[REFUSED_UNIX_SOCKET] = { .type = "connect", .tell = tell_unix_socket },
	[REFUSED_ABSTRACT_SOCKET] = { .type = "connect", .tell = tell_unix_socket },
	[REFUSED_SOCKET] = { "syscall", NULL, "socket", "only plain TCP, UDP, unix and netlink are allowed" },
	[REFUSED_MOUNT] = { "syscall", NULL, "mount", "file rules go by path, so mounts may not change" },
	[REFUSED_PTRACE] = { "syscall", NULL, "ptrace", "the process is outside the cgroup" },
};

void record_refusal(const struct refusal_context *context, const struct refusal_event *refusal,
                    struct cursor texts)
{
	struct telling telling = {
		.context = context, .policy = &context->settings->policy, .refusal = refusal, .texts = texts
	};
	const struct event_header *header = &refusal->header;
	struct output *output = context->output;

	if (refusal->kind >= REFUSAL_KINDS)
		return;
	const char *type = kinds[refusal->kind].type;
	memcpy(telling.address.bytes, refusal->address, sizeof(telling.address.bytes));
	telling.event = header->process.pid
	                        ? output_begin(output, header, type, "kernel")
	                        : event_begin(output->record.redactor,
	                                      output_time_us(output, header->time_ns), type, "kernel");
	json_put_string(&telling.event, "verdict", refusal->is_enforced ? "deny" : "would-deny");
	if (kinds[refusal->kind].tell) {
		kinds[refusal->kind].tell(&telling);
	} else {
		json_put_string(&telling.event, "name", kinds[refusal->kind].name);
		json_put_string(&telling.event, "rule", kinds[refusal->kind].rule);
	}
	if (refusal->kind == REFUSED_PTRACE)
		json_put_int(&telling.event, "target_pid", refusal->detail);
	output_event(output, &telling.event);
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
	put_peer(&event, "tcp", &peer);
	put_rule(&event, verdict, "", hint_for_peer(&context->settings->policy, &peer));
	output_event(context->output, &event);
}
