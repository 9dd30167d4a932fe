#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/verdict.h"

static struct verdict allow(const struct rule *rule)
{
	return (struct verdict){ .allowed = true, .rule = rule };
}

static struct verdict refuse_by(const struct rule *rule)
{
	return (struct verdict){ .rule = rule };
}

static struct verdict refuse(const char *reason)
{
	return (struct verdict){ .reason = reason };
}

static const struct rule *find_port(const struct policy *policy, enum key key, uint16_t port)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, key)
		if (rule->number == port || rule->number == PORT_ANY)
			return rule;
	return NULL;
}

static bool provider_is_allowed(const struct policy *policy, uint64_t extent)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_ALLOW_PROVIDER)
		if (rule->number >= extent)
			return true;
	return false;
}

static bool grants_host(const struct policy *policy, const struct rule *rule)
{
	if (rule->key == KEY_PROVIDER)
		return provider_is_allowed(policy, PROVIDER_ALL);
	if (rule->key == KEY_PROVIDER_URL)
		return provider_is_allowed(policy, PROVIDER_BASE_URL);
	return rule->key == KEY_HOST || rule->key == KEY_URL || rule->key == KEY_PROXY ||
	       rule->key == KEY_REQUEST || rule->key == KEY_GIT;
}

bool policy_allows_some_host(const struct policy *policy)
{
	for (size_t i = policy->hosts.start; i < policy->hosts.end; i++)
		if (grants_host(policy, policy->rules[i]))
			return true;
	return false;
}

/* Port 0 stands for some port. */
static bool is_under_ceiling(const struct policy *policy, const struct peer *peer)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_ONLY_HOST) {
		const struct host_pattern *host = rule->host;

		if ((!host->port || !peer->port || host->port == peer->port) &&
		    ((peer->name && host_pattern_matches_name(host, peer->name)) ||
		     (peer->address && host_pattern_matches_address(host, peer->address))))
			return true;
	}
	return !policy_find(policy, KEY_ONLY_HOST);
}

/* With port 0, only a rule that refuses every port matches. */
static const struct rule *find_restriction(const struct policy *policy, const struct peer *peer)
{
	const struct rule *rule = policy_find(policy, KEY_OFFLINE);

	if (rule)
		return rule;
	FOR_EACH_RULE(rule, policy, KEY_DENY_HOST) {
		const struct host_pattern *host = rule->host;

		if (host->port != 0 && host->port != peer->port)
			continue;
		if (host->kind == HOST_ANY || (peer->name && host_pattern_matches_name(host, peer->name)) ||
		    (peer->address && host_pattern_matches_address(host, peer->address)))
			return rule;
	}
	return is_under_ceiling(policy, peer) ? NULL : policy_find(policy, KEY_ONLY_HOST);
}

struct verdict policy_judge_lookup(const struct policy *policy, const char *name)
{
	const struct rule *rule = find_restriction(policy, &(struct peer){ .name = name });

	if (rule)
		return refuse_by(rule);
	for (size_t i = policy->hosts.start; i < policy->hosts.end; i++) {
		rule = policy->rules[i];
		if (rule->host && host_pattern_matches_name(rule->host, name) && grants_host(policy, rule))
			return allow(rule);
	}
	return refuse("no rule allows this host");
}

/* Where several rules allow a peer, the highest rank decides how the gate treats the connection.
 * A proxy comes first: whatever else names it, what passes through it must still be checked. */
static int rank_of(const struct rule *rule, bool by_address)
{
	return rule->key == KEY_PROXY ? 3 : by_address ? 2 : 1;
}

struct verdict policy_judge_peer(const struct policy *policy, const struct peer *peer)
{
	const struct rule *restriction = find_restriction(policy, peer);
	bool is_inward =
	        peer->address && (peer->is_own_address || address_kind(peer->address) != ADDRESS_PUBLIC);
	struct verdict verdict = refuse("no rule allows this host");
	/* Under a ceiling that has only its name, a rule for the address would spare it the check of that
	 * name. */
	bool address_counts =
	        peer->address &&
	        is_under_ceiling(policy, &(struct peer){ .address = peer->address, .port = peer->port });
	int best = 0;

	if (restriction)
		return refuse_by(restriction);
	for (size_t i = policy->hosts.start; i < policy->hosts.end; i++) {
		const struct rule *rule = policy->rules[i];
		const struct host_pattern *host = rule->host;
		bool by_address = host && address_counts && host_pattern_matches_address(host, peer->address);
		bool by_name = host && peer->name && host_pattern_matches_name(host, peer->name);
		const char *obstacle = NULL;

		if (!(by_address || by_name) || !grants_host(policy, rule))
			continue;
		if (host->port ? host->port != peer->port : !find_port(policy, KEY_PORT, peer->port))
			obstacle = "the host is allowed, but not on this port";
		else if (is_inward && (host->kind == HOST_ANY || host->kind == HOST_SUFFIX))
			obstacle = "a wildcard does not reach local or private addresses";
		else if (peer->address && !by_address && host->kind == HOST_LOCALHOST)
			obstacle = "this is not a loopback address";

		if (obstacle && !verdict.allowed) {
			verdict = refuse(obstacle);
		} else if (!obstacle && rank_of(rule, by_address) > best) {
			best = rank_of(rule, by_address);
			verdict = allow(rule);
		}
	}
	return verdict;
}

struct verdict policy_judge_pattern(const struct policy *policy, const struct host_pattern *host)
{
	AUTO_FREE char *sample = must_format("%s%s", host->kind == HOST_SUFFIX ? "*." : "", host->name);
	struct peer peer = { .port = host->port };
	struct address loopback;
	const struct rule *rule;

	address_parse("127.0.0.1", &loopback);
	peer.address = host->kind == HOST_NETWORK     ? &host->network
	               : host->kind == HOST_LOCALHOST ? &loopback
	                                              : NULL;
	peer.name = host->kind == HOST_NETWORK ? NULL : sample;
	if (host->port)
		return policy_judge_peer(policy, &peer);

	rule = find_restriction(policy, &peer);
	struct verdict verdict =
	        rule ? refuse_by(rule) : refuse("no profile opens a port; name one, as in HOST:443");
	FOR_EACH_RULE(rule, policy, KEY_PORT) {
		peer.port = rule->number == PORT_ANY ? 443 : (uint16_t)rule->number;
		if ((verdict = policy_judge_peer(policy, &peer)).allowed)
			break;
	}
	return verdict;
}

struct verdict policy_judge_port(const struct policy *policy, uint16_t port)
{
	const struct rule *rule = policy_find(policy, KEY_OFFLINE);

	if (rule)
		return refuse_by(rule);
	rule = find_port(policy, KEY_PORT, port);
	return rule ? allow(rule) : refuse("no rule allows this port");
}

struct verdict policy_judge_listen(const struct policy *policy, uint16_t port)
{
	const struct rule *rule = policy_find(policy, KEY_OFFLINE);

	if (rule)
		return refuse_by(rule);
	rule = find_port(policy, KEY_LISTEN, port);
	return rule ? allow(rule) : refuse("no rule exposes this port");
}

struct verdict policy_judge_socket(const struct policy *policy, const char *path)
{
	bool is_abstract = path[0] == '@';
	const struct rule *rule = is_abstract ? NULL : policy_find_covering(policy, KEY_HIDE, path);

	if (rule)
		return refuse_by(rule);
	FOR_EACH_RULE(rule, policy, KEY_SOCKET)
		if (is_abstract ? text_equals(path, rule->value) : path_is_within(path, rule->value))
			return allow(rule);
	return refuse("no rule allows this socket");
}
