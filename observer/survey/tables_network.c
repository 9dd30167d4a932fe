/* A verdict on a peer has two independent halves: what the rules say of its address, and what they say of
 * its name, given only the kind of place that the address is. So the tables grow with the sum of the rules,
 * not with their product. bpf/network_rules.h puts the halves together. */
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "observer/survey/tables.h"

#define ADDRESS_BITS 128
#define IPV4_MAPPED_BITS 96

struct network {
	struct address address;
	unsigned prefix;
};

struct compiler {
	const struct policy *policy;
	/* The same rules, but for those that name a network. It owns only its array. */
	struct policy by_name;
	const struct network_facts *facts;
	struct buffer *rows;
	/* A port of each class. */
	uint16_t ports[PORT_CLASSES];
	size_t class_count;
	uint8_t some_name_says[PORT_CLASSES];
	struct network *networks;
	size_t network_count;
};

static void compiler_free(struct compiler *compiler)
{
	free(compiler->by_name.rules);
	free(compiler->networks);
}

void network_facts_free(struct network_facts *facts)
{
	strings_free(&facts->resolvers);
	strings_free(&facts->own_addresses);
	strings_free(&facts->search_domains);
	strings_free(&facts->hosts);
}

static size_t class_of(const struct compiler *compiler, uint16_t port)
{
	for (size_t i = 1; i < compiler->class_count; i++)
		if (compiler->ports[i] == port)
			return i;
	return 0;
}

static uint16_t port_named_by(const struct rule *rule)
{
	return rule->host ? rule->host->port : rule->key == KEY_PORT ? (uint16_t)rule->number : 0;
}

static int find_port_classes(struct compiler *compiler, struct error *error)
{
	compiler->class_count = 1;
	for (size_t i = 0; i < compiler->policy->count; i++) {
		uint16_t port = port_named_by(compiler->policy->rules[i]);

		if (port == 0 || class_of(compiler, port) > 0)
			continue;
		if (compiler->class_count == PORT_CLASSES)
			return FAIL(error, E2BIG, "the rules name more than %d different ports",
			            PORT_CLASSES - 1);
		compiler->ports[compiler->class_count++] = port;
	}
	do
		compiler->ports[0]++;
	while (class_of(compiler, compiler->ports[0]) > 0);
	return 0;
}

static void add_port_row(const struct compiler *compiler, uint32_t port)
{
	const struct policy *policy = compiler->policy;
	size_t class = class_of(compiler, (uint16_t)port);
	const struct port_entry entry = {
		.class = (uint8_t) class,
		.may_listen = policy_judge_listen(policy, (uint16_t)port).allowed,
		.may_send_datagrams = policy_find(policy, KEY_UDP) && !policy_find(policy, KEY_OFFLINE),
		.some_name_says = compiler->some_name_says[class],
	};

	tables_add_row(compiler->rows, TABLE_PORTS, &port, &entry);
}

static void compile_ports(const struct compiler *compiler)
{
	const struct rule *rule;

	add_port_row(compiler, PORT_ANY);
	for (size_t i = 1; i < compiler->class_count; i++)
		add_port_row(compiler, compiler->ports[i]);
	FOR_EACH_RULE(rule, compiler->policy, KEY_LISTEN)
		add_port_row(compiler, (uint32_t)rule->number);
}

static unsigned says_of(struct verdict verdict)
{
	return verdict.allowed ? SAYS_ALLOW : verdict_is_grantable(&verdict) ? 0 : SAYS_REFUSE;
}

static struct name_entry judge_name(const struct compiler *compiler, const char *name)
{
	static const uint8_t examples[REACHES][4] = {
		[REACH_PUBLIC] = { 203, 0, 113, 1 },
		[REACH_LOOPBACK] = { 127, 0, 0, 1 },
		[REACH_INWARD] = { 10, 0, 0, 1 },
	};
	struct name_entry entry = { .may_look_up = policy_judge_lookup(compiler->policy, name).allowed };

	for (unsigned reach = 0; reach < REACHES; reach++) {
		const struct address address = address_from_ipv4(examples[reach]);

		for (size_t i = 0; i < compiler->class_count; i++) {
			const struct peer peer = { .name = name,
				                   .address = &address,
				                   .port = compiler->ports[i] };

			entry.says.by_class[i] |=
			        (uint8_t)(says_of(policy_judge_peer(&compiler->by_name, &peer))
			                  << SAYS_SHIFT(reach));
		}
	}
	return entry;
}

/* `pattern` is a name, "*.suffix" or "*". Read as a name, it matches just the rules that all its names do. */
static void add_name_row(struct compiler *compiler, const char *pattern, const struct name_entry *entry)
{
	const uint8_t allow_bits = 0x15;
	bool is_whole = pattern[0] != '*';
	const char *text = pattern + !is_whole;
	size_t length = strlen(text);
	struct name_key key = { .prefix = 8 * (uint32_t)(length + is_whole) };

	if (length >= HOST_NAME_SIZE)
		return;
	for (size_t i = 0; i < length; i++)
		key.bytes[i] = text[length - 1 - i];
	for (size_t i = 0; i < compiler->class_count; i++)
		compiler->some_name_says[i] |= entry->says.by_class[i] & allow_bits;
	tables_add_row(compiler->rows, TABLE_NAMES, &key, entry);
}

static bool has_rule_of_its_own(const struct policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->count; i++) {
		const struct host_pattern *host = policy->rules[i]->host;

		if (host && host->kind != HOST_ANY && host_pattern_matches_name(host, name))
			return true;
	}
	return false;
}

static void compile_names(struct compiler *compiler)
{
	const struct strings *domains = &compiler->facts->search_domains;
	AUTO(strings_free) struct strings patterns = { 0 };

	strings_add(&patterns, "*");
	for (size_t i = 0; i < compiler->by_name.count; i++) {
		const struct host_pattern *host = compiler->by_name.rules[i]->host;

		if (host && host->kind != HOST_ANY)
			strings_add_owned(
			        &patterns,
			        must_format("%s%s", host->kind == HOST_SUFFIX ? "*." : "", host->name));
	}
	strings_make_set(&patterns);
	for (size_t i = 0; i < patterns.count; i++) {
		const struct name_entry entry = judge_name(compiler, patterns.items[i]);

		add_name_row(compiler, patterns.items[i], &entry);
		/* A resolver library asks for these in the name's place, and gives up if it is refused. */
		for (size_t j = 0; !text_equals(patterns.items[i], "*") && j < domains->count; j++) {
			AUTO_FREE char *longer = must_format("%s.%s", patterns.items[i], domains->items[j]);

			if (!has_rule_of_its_own(compiler->policy, longer))
				add_name_row(compiler, longer, &entry);
		}
	}
}

static struct address_key key_of(const struct network *network)
{
	struct address_key key = { .prefix = network->prefix };

	memcpy(key.words, network->address.bytes, sizeof(key.words));
	return key;
}

/* Rows for one address add up as they are loaded. */
static void compile_hosts(const struct compiler *compiler)
{
	const struct strings *hosts = &compiler->facts->hosts;

	for (size_t i = 0; i + 1 < hosts->count; i += 2) {
		struct network place = { .prefix = ADDRESS_BITS };

		if (!address_parse(hosts->items[i], &place.address))
			continue;
		const struct address_key key = key_of(&place);
		const struct name_entry entry = judge_name(compiler, hosts->items[i + 1]);
		tables_add_row(compiler->rows, TABLE_HOSTS, &key, &entry.says);
	}
}

static void add_exact_network(struct compiler *compiler, struct address address, unsigned prefix)
{
	for (unsigned bit = prefix; bit < ADDRESS_BITS; bit++)
		address.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
	compiler->networks = must_grow(compiler->networks, compiler->network_count, sizeof(struct network));
	compiler->networks[compiler->network_count++] = (struct network){ address, prefix };
}

static void add_network(struct compiler *compiler, const struct address *address, unsigned prefix)
{
	struct address destination = prefix == ADDRESS_BITS ? address_destination(address) : *address;

	add_exact_network(compiler, *address, prefix);
	if (!address_equals(&destination, address))
		add_exact_network(compiler, destination, prefix);
	if (address_is_ipv4(&destination) && prefix >= IPV4_MAPPED_BITS)
		add_exact_network(compiler, address_under_nat64(&destination), prefix);
}

static bool parse_network(const char *text, struct host_pattern *pattern)
{
	struct error unused;

	return host_pattern_parse(text, pattern, &unused) == 0 && pattern->kind == HOST_NETWORK;
}

static void add_networks(struct compiler *compiler, const struct strings *texts)
{
	struct host_pattern pattern;

	for (size_t i = 0; i < texts->count; i++)
		if (parse_network(texts->items[i], &pattern))
			add_network(compiler, &pattern.network, pattern.prefix);
}

static bool is_among(const struct address *address, const struct strings *texts)
{
	struct host_pattern pattern;

	for (size_t i = 0; i < texts->count; i++)
		if (parse_network(texts->items[i], &pattern) &&
		    address_in_network(address, &pattern.network, pattern.prefix))
			return true;
	return false;
}

/* Finds an address in `part` that no network narrower than `prefix` holds. False if they leave none. */
static bool find_member(const struct compiler *compiler, unsigned prefix, struct network part,
                        struct address *member)
{
	bool is_divided = false;

	for (size_t i = 0; i < compiler->network_count; i++) {
		const struct network *other = &compiler->networks[i];

		if (other->prefix <= prefix || other->prefix < part.prefix ||
		    !address_in_network(&other->address, &part.address, part.prefix))
			continue;
		if (other->prefix == part.prefix)
			return false;
		is_divided = true;
	}
	*member = part.address;
	if (!is_divided)
		return true;
	unsigned bit = part.prefix++;
	if (find_member(compiler, prefix, part, member))
		return true;
	part.address.bytes[bit / 8] |= (uint8_t)(0x80U >> bit % 8);
	return find_member(compiler, prefix, part, member);
}

static void add_address_row(const struct compiler *compiler, const struct network *network)
{
	const struct address_key key = key_of(network);
	struct address member;

	if (!find_member(compiler, network->prefix, *network, &member))
		return;
	struct peer peer = { .address = &member,
		             .is_own_address = is_among(&member, &compiler->facts->own_addresses) };
	enum address_kind kind = address_kind(&member);
	struct address_entry entry = {
		.reach = kind == ADDRESS_LOOPBACK                          ? REACH_LOOPBACK
		         : kind == ADDRESS_INTERNAL || peer.is_own_address ? REACH_INWARD
		                                                           : REACH_PUBLIC,
		.is_resolver = is_among(&member, &compiler->facts->resolvers),
	};
	for (size_t i = 0; i < compiler->class_count; i++) {
		peer.port = compiler->ports[i];
		entry.says[i] = (uint8_t)says_of(policy_judge_peer(compiler->policy, &peer));
	}
	tables_add_row(compiler->rows, TABLE_ADDRESSES, &key, &entry);
}

static void compile_addresses(struct compiler *compiler)
{
	struct network boundary = { 0 };

	add_network(compiler, &boundary.address, 0);
	for (size_t i = 0; address_boundary(i, &boundary.address, &boundary.prefix); i++) {
		add_network(compiler, &boundary.address, boundary.prefix);
		if (address_is_ipv4(&boundary.address))
			add_exact_network(compiler, address_under_nat64(&boundary.address), boundary.prefix);
	}
	for (size_t i = 0; i < compiler->policy->count; i++) {
		const struct host_pattern *host = compiler->policy->rules[i]->host;

		if (host && host->kind == HOST_NETWORK)
			add_network(compiler, &host->network, host->prefix);
	}
	add_networks(compiler, &compiler->facts->resolvers);
	add_networks(compiler, &compiler->facts->own_addresses);
	for (size_t i = 0; i < compiler->network_count; i++)
		add_address_row(compiler, &compiler->networks[i]);
}

int tables_compile_network(const struct policy *policy, const struct network_facts *facts,
                           struct buffer *rows, struct error *error)
{
	AUTO(compiler_free) struct compiler compiler = { .policy = policy, .facts = facts, .rows = rows };
	int r = find_port_classes(&compiler, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < policy->count; i++)
		if (!policy->rules[i]->host || policy->rules[i]->host->kind != HOST_NETWORK)
			policy_append(&compiler.by_name, policy->rules[i]);
	compile_addresses(&compiler);
	compile_names(&compiler);
	compile_hosts(&compiler);
	compile_ports(&compiler);
	return 0;
}
