#include "launcher/gate/dns/lookup.h"

#include <stdio.h>
#include <string.h>

#include "common/alert.h"
#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/dns/resolver.h"
#include "launcher/gate/net/names.h"
#include "policy/hint.h"

/* For one name and type, and in all. */
#define SAME_LOOKUPS_MAX 1024
#define LOOKUPS_MAX 16384

/* One query of the jail's. */
struct lookup {
	struct dns_query query;
	struct lookup_client client;
	struct decision decision;
	STAILQ_ENTRY(lookup) link;
};

/* Lookups of the same name and type share one, so that a name which gets no answer takes only one thread. */
struct pending {
	struct entry entry;
	struct resolution resolution;
	STAILQ_HEAD(, lookup) lookups;
	size_t count;
};

/* A resolver also tries a name with each search domain, and tools look addresses up backwards. The record
 * has those queries, but no flag is worth suggesting for them. */
static bool is_incidental(struct gate *gate, const struct resolution *resolution)
{
	AUTO_FREE char *bare = must_strndup(resolution->name, names_before_search_domain(resolution->name));

	if (resolution->type == DNS_TYPE_PTR || resolution->name[0] == '\0')
		return true;
	return bare[0] && (strchr(bare, '.') || policy_judge_lookup(gate->config.policy, bare).allowed);
}

static void record(struct gate *gate, const struct lookup *lookup, const struct resolution *resolution)
{
	const char *host = resolution->name[0] ? resolution->name : lookup->query.name;
	struct json_writer fields = events_fields(gate);
	struct decision decision = lookup->decision;
	AUTO_FREE char *hint = NULL;
	char text[INET6_ADDRSTRLEN];

	snprintf(text, sizeof(text), "TYPE%u", resolution->type);
	bool holds_secret = event_put_host(&fields, host);
	json_put_string(&fields, "qtype",
	                dns_type_name(resolution->type) ? dns_type_name(resolution->type) : text);
	json_open_array(&fields, "addrs");
	for (size_t i = 0; i < resolution->count; i++) {
		address_format(&resolution->addresses[i], text);
		json_put_string(&fields, NULL, text);
	}
	json_close_array(&fields);
	if (resolution->code != DNS_NO_ERROR && (decision.verdict.allowed || decision.audited))
		json_put_string(&fields, "error",
		                resolution->code == DNS_NO_SUCH_NAME ? "no such name"
		                                                     : "no answer from the resolver");

	if (!decision.verdict.allowed && !is_incidental(gate, resolution)) {
		if (!holds_secret)
			decision.hint = hint = hint_for_peer(gate->config.policy,
			                                     &(struct peer){ .name = host, .port = 443 });
		decision.target = holds_secret ? NULL : host;
		decision.action = "lookup";
	}
	events_write(gate, &decision, &fields);
}

static void finish(struct gate *gate, struct lookup *lookup, const struct resolution *resolution)
{
	AUTO(buffer_free) struct buffer reply = BUFFER_UP_TO(DNS_REPLY_MAX);

	if (resolution->answer)
		dns_reply_adopt(&reply, &lookup->query, resolution->answer, resolution->answer_length);
	else
		dns_reply_begin(&reply, &lookup->query, resolution->code);
	for (size_t i = 0; i < resolution->count; i++) {
		const struct address *address = &resolution->addresses[i];
		size_t skipped =
		        resolution->type == DNS_TYPE_A ? sizeof(*address) - sizeof(struct in_addr) : 0;
		struct address reached =
		        address_is_wildcard(address) ? address_destination(address) : *address;

		dns_reply_add(&reply, &lookup->query, address->bytes + skipped,
		              (uint16_t)(sizeof(*address) - skipped));
		names_add(gate, resolution->name, &reached);
	}
	record(gate, lookup, resolution);
	lookup->client.deliver(gate, &lookup->client, &reply);
	identity_drop(&lookup->decision.who);
	free(lookup);
}

static void finish_all(struct gate *gate, struct pending *pending, const struct resolution *resolution)
{
	for (struct lookup *next, *lookup = STAILQ_FIRST(&pending->lookups); lookup; lookup = next) {
		next = STAILQ_NEXT(lookup, link);
		finish(gate, lookup, resolution);
	}
	gate->waiting_lookups -= pending->count;
	table_remove(&gate->lookups, &pending->entry);
}

static void on_resolved(struct gate *gate, struct resolution *resolution)
{
	AUTO_FREE struct pending *pending = OWNER_OF(resolution, struct pending, resolution);

	finish_all(gate, pending, resolution);
	free(resolution->answer);
}

static bool ask_resolver(struct gate *gate, struct lookup *lookup, const struct resolution *question)
{
	uint64_t key = hash_text(hash_number(0, question->type), question->name);
	struct pending *pending = table_find(&gate->lookups, key);

	if (gate->waiting_lookups == LOOKUPS_MAX || (pending && pending->count == SAME_LOOKUPS_MAX))
		return false;
	if (!pending) {
		pending = table_add_new(&gate->lookups, key, sizeof(*pending));
		pending->resolution = *question;
		pending->resolution.done = on_resolved;
		STAILQ_INIT(&pending->lookups);
		if (resolver_submit(gate, &pending->resolution) < 0) {
			table_delete(&gate->lookups, pending);
			return false;
		}
	}
	STAILQ_INSERT_TAIL(&pending->lookups, lookup, link);
	pending->count++;
	gate->waiting_lookups++;
	return true;
}

/* A name in /etc/hosts is settled by it for both families. */
static bool answer_from_hosts_file(struct gate *gate, struct resolution *resolution)
{
	struct address addresses[NAMES_MAX];
	bool wants_ipv4 = resolution->type == DNS_TYPE_A;
	size_t count = wants_ipv4 || resolution->type == DNS_TYPE_AAAA
	                       ? names_in_hosts_file(gate, resolution->name, addresses)
	                       : 0;

	for (size_t i = 0; i < count && resolution->count < RESOLVED_MAX; i++)
		if (address_is_ipv4(&addresses[i]) == wants_ipv4)
			resolution->addresses[resolution->count++] = addresses[i];
	return count > 0;
}

/* True if the answer will come later. */
static bool resolve(struct gate *gate, struct lookup *lookup, struct resolution *resolution)
{
	/* These records hold the keys for an encrypted ClientHello, whose real name the relay could not read.
	 */
	if (resolution->type == DNS_TYPE_HTTPS || resolution->type == DNS_TYPE_SVCB)
		return false;
	if (answer_from_hosts_file(gate, resolution))
		return false;
	if (ask_resolver(gate, lookup, resolution))
		return true;
	resolution->code = DNS_SERVER_FAILURE;
	return false;
}

static struct verdict judge(struct gate *gate, const struct dns_query *query, char name[HOST_NAME_SIZE])
{
	if (!host_name_normalize(query->name, strlen(query->name), name)) {
		name[0] = '\0';
		return (struct verdict){ .reason = "not a host name" };
	}
	return policy_judge_lookup(gate->config.policy, name);
}

void lookup_start(struct gate *gate, struct identity *who, const struct lookup_client *client,
                  const struct dns_query *query)
{
	struct lookup *lookup = must_calloc(1, sizeof(*lookup));
	struct resolution resolution = { .type = query->type };
	struct decision *decision = &lookup->decision;

	*lookup = (struct lookup){
		.query = *query,
		.client = *client,
		.decision = { .type = "dns", .who = identity_keep(who), .time_us = time_now_us() },
	};
	decision->verdict = judge(gate, query, resolution.name);
	decision->audited = resolution.name[0] && audit_lifts(gate, &decision->verdict);
	if (!decision->verdict.allowed && !decision->audited)
		resolution.code = DNS_NO_SUCH_NAME;
	else if (resolve(gate, lookup, &resolution))
		return;
	finish(gate, lookup, &resolution);
}

/* A thread may still be writing the answer, so only the question is read, and it is not freed. */
void lookups_close(struct gate *gate)
{
	for (struct pending *pending; (pending = table_any(&gate->lookups));) {
		struct resolution unanswered = { .type = pending->resolution.type,
			                         .code = DNS_SERVER_FAILURE };

		memcpy(unanswered.name, pending->resolution.name, sizeof(unanswered.name));
		finish_all(gate, pending, &unanswered);
	}
	table_free(&gate->lookups);
}
