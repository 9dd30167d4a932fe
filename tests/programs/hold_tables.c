/* hold_tables OBJECT FOLDER SEED POLICIES: holds the kernel's verdicts against the evaluator's.
 *
 * Each random policy is compiled and loaded as `attach` does it. The kernel is then asked through
 * BPF_PROG_TEST_RUN, so no packet is sent. Prints how many verdicts allowed and refused, by kind. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/dns.h"
#include "common/file.h"
#include "observer/core/enforcer.h"
#include "observer/core/objects.h"
#include "observer/survey/tables.h"
#include "policy/keys.h"
#include "tests/unit/unit.h"

#define QUESTIONS 100
#define ETHERNET_HEADER_SIZE 14
#define PICK(array) ((array)[random_below(&seed, COUNT_OF(array))])

static const char *const names[] = { "example.com",  "a.example.com",     "b.a.example.com",
	                             "aexample.com", "c.b.a.example.com", "example.com.org",
	                             "com",          "localhost",         "x.localhost" };
static const char *const addresses[] = {
	"203.0.113.7",
	"203.0.113.130",
	"198.51.100.1",
	"10.1.2.3",
	"169.254.169.254",
	"168.63.129.16",
	"100.64.0.1",
	"127.0.0.1",
	"127.0.0.53",
	"0.0.0.0",
	"255.255.255.255",
	"::",
	"::1",
	"2001:db8::7",
	"2001::1",
	"fd00::1",
	"fe80::1",
	"64:ff9b::203.0.113.7",
	"64:ff9b::10.1.2.3",
	"64:ff9b::127.0.0.1",
	"64:ff9b::",
};
static const char own_address[] = "198.51.100.1";
static const uint16_t ports[] = { 1, 2, 22, 80, 443, 8080, 65535 };
static const char *const components[] = { "a", "ab", "b.lock", ".lock" };

static struct bpf_object *object;
static struct error error;
static uint64_t seed;

enum kind {
	PEER,
	LOOKUP,
	LISTEN,
	PATH,
	KINDS
};
static unsigned counts[KINDS][2];

static void check(int result)
{
	if (result >= 0)
		return;
	fprintf(stderr, "%s (%d)\n", error.text, result);
	exit(2);
}

static unsigned run(const char *program, struct bpf_test_run_opts options)
{
	options.sz = sizeof(options);
	check(bpf_prog_test_run_opts(bpf_program__fd(bpf_object__find_program_by_name(object, program)),
	                             &options));
	return options.retval;
}

static unsigned ask(const char *program, uint64_t first, uint64_t second, uint64_t third)
{
	const uint64_t arguments[] = { first, second, third };

	return run(program,
	           (struct bpf_test_run_opts){ .ctx_in = arguments, .ctx_size_in = sizeof(arguments) });
}

static void empty_map(const char *name)
{
	char key[sizeof(struct path_key)];

	while (bpf_map_get_next_key(object_map(name), NULL, key) == 0)
		check(bpf_map_delete_elem(object_map(name), key));
}

static void compare(const struct policy *policy, enum kind kind, const char *what, bool kernel,
                    struct verdict verdict)
{
	counts[kind][kernel]++;
	if (kernel == verdict.allowed)
		return;
	printf("%s: the kernel says %d, the evaluator %s\n", what, kernel, verdict_describe(&verdict));
	for (size_t i = 0; i < policy->count; i++)
		printf("  %s = %s\n", key_table[policy->rules[i]->key].name, policy->rules[i]->value);
	exit(1);
}

/* One of the list, or one that differs from it in a bit. */
static struct address random_address(void)
{
	struct address address;

	address_parse(PICK(addresses), &address);
	if (random_below(&seed, 3) == 0) {
		size_t bit = random_below(&seed, random_below(&seed, 4) ? 32 : 128);

		address.bytes[15 - bit / 8] ^= 1 << bit % 8;
	}
	return address;
}

static char *random_host(void)
{
	struct host_pattern pattern = { .kind = random_below(&seed, HOST_NETWORK + 3) };

	if (pattern.kind >= HOST_NETWORK) {
		pattern.kind = HOST_NETWORK;
		pattern.network = random_address();
		pattern.prefix =
		        128 - random_below(&seed, 2) * random_below(&seed, random_below(&seed, 3) ? 33 : 129);
	}
	strcpy(pattern.name, pattern.kind == HOST_LOCALHOST ? "localhost" : PICK(names));
	pattern.port = random_below(&seed, 3) ? 0 : PICK(ports);
	return host_pattern_format(&pattern);
}

/* Mostly shallow, so that rules and questions meet; at times deeper than any rule may be. */
static char *random_path(const char *folder, size_t depth_max)
{
	struct buffer path = BUFFER_UP_TO(PATH_MAX);

	buffer_append_text(&path, folder);
	for (size_t depth = random_below(&seed, depth_max + 1); depth > 0; depth--)
		buffer_printf(&path, "/%s", PICK(components));
	return path.data;
}

static void add_random_rule(struct policy *policy, const char *folder)
{
	static const enum key keys[] = { KEY_HOST,     KEY_HOST,  KEY_HOST,    KEY_HOST,   KEY_DENY_HOST,
		                         KEY_PROVIDER, KEY_PORT,  KEY_PORT,    KEY_LISTEN, KEY_READ,
		                         KEY_WRITE,    KEY_WRITE, KEY_STATE,   KEY_DEVICE, KEY_MKDIR,
		                         KEY_EXEC,     KEY_HIDE,  KEY_PROTECT, KEY_SOCKET };
	static const enum key switches[] = { KEY_OFFLINE, KEY_READONLY, KEY_ALLOW_PROVIDER,
		                             KEY_ALLOW_PROVIDER };
	enum key key = random_below(&seed, 30) ? PICK(keys) : PICK(switches);
	enum value_type type = key_table[key].type;
	AUTO_FREE char *value = NULL;

	if (type == VALUE_HOST)
		value = random_host();
	else if (type == VALUE_PORT)
		value = random_below(&seed, 4) ? must_format("%u", PICK(ports)) : must_strdup("*");
	else if (type == VALUE_PATH || type == VALUE_SOCKET)
		value = random_below(&seed, 20) ? random_path(folder, 3) : must_strdup("/");
	check(policy_add(policy, key, value ?: "yes", ORIGIN_FLAG, "test", NULL, &error));
}

static void load(const struct policy *policy)
{
	AUTO(buffer_free) struct buffer rows = BUFFER_UP_TO(TABLE_ROWS_SIZE_MAX);
	AUTO(network_facts_free) struct network_facts facts = { 0 };

	strings_add(&facts.own_addresses, own_address);
	for (enum rule_table table = 0; table < RULE_TABLES; table++)
		empty_map(table_shapes[table].map);
	check(tables_compile_network(policy, &facts, &rows, &error));
	check(tables_compile_paths(policy, &rows, &error));
	check(enforcer_fill(CURSOR_OVER(rows.data, rows.length), &error));
}

/* The answer has an alias before the address, and its name in mixed case. */
static void resolve(const struct policy *policy, const char *name, const struct address *address)
{
	static const char alias[] = "\xc0\x0c\0\5\0\1\0\0\0\1\0\4\1x\xc0\x0c";
	bool is_ipv4 = address_is_ipv4(address);
	struct dns_query query = { .type = is_ipv4 ? DNS_TYPE_A : DNS_TYPE_AAAA,
		                   .reply_limit = DNS_DATAGRAM_MAX };
	AUTO(buffer_free) struct buffer reply = BUFFER_UP_TO(DNS_DATAGRAM_MAX);
	char frame[ETHERNET_HEADER_SIZE + DNS_DATAGRAM_MAX] = { 0 };

	for (size_t i = 0; name[i]; i++)
		query.name[i] = name[i] >= 'a' && random_below(&seed, 2) ? name[i] - 'a' + 'A' : name[i];
	dns_reply_begin(&reply, &query, DNS_NO_ERROR);
	buffer_append(&reply, alias, sizeof(alias) - 1);
	reply.data[7]++;
	dns_reply_add(&reply, &query, address->bytes + (is_ipv4 ? 12 : 0), is_ipv4 ? 4 : 16);
	memcpy(frame + ETHERNET_HEADER_SIZE, reply.data, reply.length);
	const struct bpf_test_run_opts packet = { .data_in = frame,
		                                  .data_size_in = ETHERNET_HEADER_SIZE + reply.length };
	compare(policy, LOOKUP, name, run("ask_lookup", packet), policy_judge_lookup(policy, name));
	run("tell_answer", packet);
}

static void hold_peer(const struct policy *policy)
{
	struct address address = random_address(), own;
	char text[INET6_ADDRSTRLEN];
	uint64_t halves[2];

	address_parse(own_address, &own);
	const struct peer peer = { random_below(&seed, 3) ? PICK(names) : NULL, &address, PICK(ports),
		                   address_equals(&address, &own) };
	if (peer.name)
		resolve(policy, peer.name, &address);
	memcpy(halves, address.bytes, sizeof(halves));
	address_format(&address, text);
	AUTO_FREE char *what = must_format("%s at %s, port %u", peer.name ?: "no name", text, peer.port);
	compare(policy, PEER, what, ask("ask_peer", halves[0], halves[1], peer.port),
	        policy_judge_peer(policy, &peer));
	compare(policy, LISTEN, what, ask("ask_listen", peer.port, 0, 0),
	        policy_judge_listen(policy, peer.port));

	struct address_key key = { .prefix = 128 };
	memcpy(key.words, address.bytes, sizeof(key.words));
	(void)bpf_map_delete_elem(object_map("learnt"), &key);
}

static void hold_path(const struct policy *policy, const char *folder)
{
	AUTO_FREE char *path = random_path(folder, random_below(&seed, 200) ? 4 : 3 * RULE_DEPTH_MAX);

	check(make_directories(path, 0700));
	AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
	unsigned rights = ask("ask_path", file, 0, 0);
	compare(policy, PATH, path, rights & MAY_READ, policy_judge_path(policy, ACCESS_READ, path));
	compare(policy, PATH, path, rights & MAY_WRITE, policy_judge_path(policy, ACCESS_WRITE, path));
	compare(policy, PATH, path, rights & MAY_EXEC, policy_judge_path(policy, ACCESS_EXEC, path));
	compare(policy, PATH, path, rights & MAY_MKDIR, policy_judge_path(policy, ACCESS_MKDIR, path));
	compare(policy, PATH, path, rights & MAY_CHANGE_MODE, policy_judge_mode_change(policy, path));
	compare(policy, PATH, path, rights & MAY_CONNECT, policy_judge_socket(policy, path));
}

int main(int argc, char **argv)
{
	struct buffer bytes = BUFFER_UP_TO(16 << 20);

	if (argc != 5)
		return 2;
	check(read_file_at(AT_FDCWD, argv[1], &bytes));
	object = object_open("hold_tables", bytes.data, bytes.data + bytes.length, &error);
	check(object ? object_load(object, &error) : -EINVAL);
	seed = strtoull(argv[3], NULL, 10);
	for (int left = atoi(argv[4]); left > 0; left--) {
		AUTO(policy_free) struct policy policy = { 0 };

		for (size_t rules = random_below(&seed, 32); rules > 0; rules--)
			add_random_rule(&policy, argv[2]);
		load(&policy);
		for (int i = 0; i < QUESTIONS; i++) {
			hold_peer(&policy);
			hold_path(&policy, argv[2]);
		}
	}
	for (enum kind kind = 0; kind < KINDS; kind++)
		printf("%u %u\n", counts[kind][true], counts[kind][false]);
	return 0;
}
