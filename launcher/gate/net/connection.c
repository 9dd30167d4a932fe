#include "launcher/gate/net/connection.h"

#include <stdio.h>
#include <string.h>

#include "common/alert.h"
#include "common/cleanup.h"
#include "common/dns.h"
#include "common/text.h"
#include "launcher/gate/net/listeners.h"
#include "launcher/gate/net/names.h"
#include "launcher/gate/net/netlink.h"
#include "policy/hint.h"
#include "policy/request.h"

struct peer connection_peer(const struct connection *connection)
{
	const struct address *address = &connection->peer.address;

	return (struct peer){
		.name = connection->name[0] ? connection->name : NULL,
		/* Only the proxy knows where a name behind it leads. */
		.address = connection->name[0] && address_is_wildcard(address) ? NULL : address,
		.port = connection->peer.port,
		.is_own_address = connection->is_own_address,
	};
}

static bool is_proxy(const struct verdict *verdict)
{
	return verdict->allowed && verdict->rule && verdict->rule->key == KEY_PROXY;
}

static bool is_loopback(const struct connection *connection)
{
	return address_kind(&connection->peer.address) == ADDRESS_LOOPBACK;
}

static int weight_of(const struct verdict *verdict)
{
	return is_proxy(verdict) ? 3 : verdict->allowed ? 2 : verdict_is_grantable(verdict) ? 1 : 0;
}

/* An address may have many names. The one with the best verdict stands for it until the stream says more. */
static void judge_by_rules(struct gate *gate, struct connection *connection)
{
	const char *names[NAMES_MAX] = { NULL };
	size_t count = names_of_address(gate, &connection->peer.address, names);
	struct peer peer = connection_peer(connection);
	const char *best = NULL;

	for (size_t i = 0; i == 0 || i < count; i++) {
		peer.name = names[i];

		struct verdict verdict = policy_judge_peer(gate->config.policy, &peer);
		if (i == 0 || weight_of(&verdict) > weight_of(&connection->verdict)) {
			connection->verdict = verdict;
			best = names[i];
		}
	}
	snprintf(connection->name, sizeof(connection->name), "%s", best ? best : "");
}

/* The jail's listeners take connections only on the loopback interface, so one that is sought at this
 * machine's own address is reached there. */
static enum owner local_owner(struct gate *gate, struct connection *connection)
{
	struct endpoint loopback =
	        endpoint_loopback(endpoint_family(&connection->peer), connection->peer.port);
	enum owner owner = listeners_tcp_owner(gate, &connection->peer);

	if (owner != OWNER_NOBODY || is_loopback(connection) ||
	    listeners_tcp_owner(gate, &loopback) != OWNER_JAIL)
		return owner;
	connection->peer = loopback;
	return OWNER_JAIL;
}

/* Then only the stream can tell whether the connection is the broker's, on any port and under any rule. */
static bool may_be_brokered(struct gate *gate, const struct endpoint *peer)
{
	const char *names[NAMES_MAX];
	size_t count = gate->config.broker >= 0 ? names_of_address(gate, &peer->address, names) : 0;

	for (size_t i = 0; i < count; i++)
		if (policy_find_brokered(gate->config.policy, names[i], peer->port))
			return true;
	return false;
}

static enum disposition disposition_of(struct gate *gate, const struct connection *connection)
{
	const struct verdict *verdict = &connection->verdict;
	bool is_web = connection->peer.port == 80 || connection->peer.port == 443;

	if (is_proxy(verdict))
		return DISPOSITION_PROXY;
	if (!verdict->allowed && !connection->audited)
		return DISPOSITION_REFUSED;
	if (may_be_brokered(gate, &connection->peer))
		return DISPOSITION_RELAYED;

	bool by_address = verdict->allowed &&
	                  host_pattern_matches_address(verdict->rule->host, &connection->peer.address);
	return is_web && connection->name[0] && !by_address ? DISPOSITION_RELAYED : DISPOSITION_DIRECT;
}

void connection_judge(struct gate *gate, struct connection *connection)
{
	struct verdict *verdict = &connection->verdict;

	if (address_is_wildcard(&connection->peer.address))
		connection->peer.address = address_destination(&connection->peer.address);

	struct route route = is_loopback(connection) ? (struct route){ .is_local = true }
	                                             : netlink_route(gate, &connection->peer);
	connection->is_own_address = route.is_local;
	connection->route_error = route.error;
	judge_by_rules(gate, connection);

	/* `offline` leaves a jail its own listeners; only deny-host takes them away. */
	bool is_denied = !verdict->allowed && verdict->rule && verdict->rule->key == KEY_DENY_HOST &&
	                 verdict->rule->host->kind != HOST_ANY;
	/* NAT sends this port on to a resolver, whoever listens there: Docker does so for 127.0.0.11. */
	bool may_be_own = route.is_local && !is_denied && connection->peer.port != DNS_PORT;
	/* In a jail that never listened, the owner could change only how a refusal is worded. */
	may_be_own &= gate->listeners || !verdict->allowed;
	enum owner owner = may_be_own ? local_owner(gate, connection) : OWNER_STRANGER;
	connection->audited = false;
	if (owner == OWNER_JAIL) {
		*verdict = (struct verdict){ .allowed = true, .reason = "a listener in this jail" };
		connection->disposition = DISPOSITION_DIRECT;
	} else if (connection->peer.port == DNS_PORT && !verdict->allowed &&
	           names_is_resolver(&connection->peer.address)) {
		*verdict =
		        (struct verdict){ .allowed = true, .reason = "DNS, which the gate answers itself" };
		connection->disposition = DISPOSITION_DNS;
		connection->route_error = 0;
	} else if (owner == OWNER_NOBODY && !verdict->allowed && is_loopback(connection)) {
		*verdict = (struct verdict){ 0 };
		connection->disposition = DISPOSITION_NO_LISTENER;
	} else {
		if (owner == OWNER_UNKNOWN && !verdict->allowed && !verdict->rule)
			verdict->reason = OWNER_UNKNOWN_REASON;
		connection->audited = audit_lifts(gate, verdict);
		connection->disposition = disposition_of(gate, connection);
	}
}

static bool settle(struct gate *gate, struct connection *connection, struct verdict verdict)
{
	connection->verdict = verdict;
	connection->audited = audit_lifts(gate, &verdict);
	return verdict.allowed || connection->audited;
}

bool connection_refuse_stream(struct gate *gate, struct connection *connection, const char *reason)
{
	connection->is_beyond_flags = true;
	return settle(gate, connection, (struct verdict){ .reason = reason });
}

static bool has_resolved_to(struct gate *gate, const char *name, const struct address *address)
{
	const char *names[NAMES_MAX];
	size_t count = names_of_address(gate, address, names);

	for (size_t i = 0; i < count; i++)
		if (text_equals(names[i], name))
			return true;
	return false;
}

bool connection_judge_name(struct gate *gate, struct connection *connection, const char *host)
{
	char name[HOST_NAME_SIZE];

	if (!host_name_normalize(host, strlen(host), name))
		return connection_refuse_stream(gate, connection,
		                                "allowed by name, but the stream names no host");
	memcpy(connection->name, name, sizeof(name));
	connection->is_name_read = true;

	struct peer peer = connection_peer(connection);
	struct verdict verdict = policy_judge_peer(gate->config.policy, &peer);
	/* Whoever runs the address might serve anything under a name that is not theirs. */
	if (verdict.allowed && !has_resolved_to(gate, name, peer.address))
		return connection_refuse_stream(gate, connection,
		                                "this name did not resolve to this address");
	return settle(gate, connection, verdict);
}

bool connection_judge_target(struct gate *gate, struct connection *connection, const char *host,
                             uint16_t port)
{
	connection->peer = (struct endpoint){ .port = port };
	connection->is_own_address = false;
	connection->is_name_read = true;
	if (!host_name_normalize(host, strlen(host), connection->name)) {
		connection->name[0] = '\0';
		if (!address_parse(host, &connection->peer.address))
			return connection_refuse_stream(gate, connection,
			                                "the request to the proxy names no host");
	}

	struct peer peer = connection_peer(connection);
	struct verdict verdict = policy_judge_peer(gate->config.policy, &peer);
	/* The requests inside such a tunnel would go unread. */
	if (is_proxy(&verdict))
		return connection_refuse_stream(gate, connection, "a tunnel to the proxy itself");
	return settle(gate, connection, verdict);
}

void connection_candidates(struct gate *gate, const struct connection *connection, struct strings *names)
{
	const char *known[NAMES_MAX];
	/* What the gate allows without a rule stays in this run, whatever it is called. */
	bool is_settled =
	        connection->is_name_read || (connection->verdict.allowed && !connection->verdict.rule);
	size_t count = is_settled ? 0 : names_of_address(gate, &connection->peer.address, known);

	for (size_t i = 0; count > 1 && i < count; i++)
		if (!strings_contain(names, known[i]))
			strings_add(names, known[i]);
	if (names->count == 1)
		strings_free(names);
}

void connection_record(struct gate *gate, const struct connection *connection, const struct connection *proxy,
                       int error)
{
	struct peer peer = connection_peer(connection);
	struct json_writer fields = events_fields(gate);
	AUTO(strings_free) struct strings candidates = { 0 };
	struct endpoint_text target;
	AUTO_FREE char *hint = NULL;
	struct decision decision = {
		.type = "connect",
		.who = connection->who,
		.time_us = connection->time_us,
		.conn = connection->cookie,
		.verdict = connection->verdict,
		.audited = connection->audited,
		.error = error,
	};

	json_put_string(&fields, "proto", "tcp");
	bool holds_secret = peer.name && event_put_host(&fields, peer.name);
	connection_candidates(gate, connection, &candidates);
	for (size_t i = 0; i < candidates.count; i++)
		host_name_blot(fields.redactor, candidates.items[i]);
	if (candidates.count > 0) {
		json_put_bool(&fields, "host_inferred", true);
		json_put_strings(&fields, "host_candidates", candidates.items);
	}
	if (peer.address)
		endpoint_put_json(&fields, &connection->peer, "addr", "port");
	else
		json_put_int(&fields, "port", peer.port);
	if (proxy)
		json_put_string(&fields, "proxy",
		                endpoint_describe(&proxy->peer, connection_peer(proxy).name).text);
	json_put_bool(&fields, "relayed", connection->disposition >= DISPOSITION_RELAYED);
	if (connection->local.port && (connection->verdict.allowed || connection->audited))
		endpoint_put_json(&fields, &connection->local, "local_addr", "local_port");

	if (!connection->verdict.allowed) {
		target = endpoint_describe(&connection->peer, peer.name);
		decision.action = "connect";
		decision.target = target.text;
		decision.hint = hint = connection->is_beyond_flags || holds_secret
		                               ? NULL
		                               : hint_for_peer(gate->config.policy, &peer);
	}
	events_write(gate, &decision, &fields);
}
