#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/changes.h"
#include "policy/expand.h"
#include "policy/hint.h"
#include "policy/keys.h"
#include "tests/unit/unit.h"

#define PICK(seed, array) ((array)[random_below(seed, COUNT_OF(array))])

static void add(struct policy *policy, enum key key, const char *value)
{
	struct error error;

	assert_int_equal(policy_add(policy, key, value, ORIGIN_FLAG, "test", NULL, &error), 0);
}

static bool reaches(const struct policy *policy, const char *name, const char *address_text, uint16_t port)
{
	struct address address;

	assert_true(!address_text || address_parse(address_text, &address));
	return policy_judge_peer(policy, &(struct peer){ name, address_text ? &address : NULL, port, false })
	        .allowed;
}

static const char *const inward[] = {
	"127.0.0.1",
	"127.9.9.9",
	"0.0.0.0",
	"::",
	"::1",
	"::ffff:127.0.0.1",
	"10.0.0.1",
	"172.31.255.255",
	"192.168.1.1",
	"100.64.0.1",
	"100.100.100.200",
	"169.254.169.254",
	"::ffff:169.254.169.254",
	"168.63.129.16",
	"64:ff9b::a9fe:a9fe",
	"2002:a9fe:a9fe::1",
	"::10.0.0.1",
	"fd00:ec2::254",
	"fe80::1",
	"ff02::1",
	"224.0.0.1",
	"255.255.255.255",
};

static void wildcards_reach_only_public_addresses(void **state)
{
	const char *public[] = { "203.0.113.5", "172.32.0.1", "100.128.0.1", "2001:db8::1",
		                 "64:ff9b::cb00:7105" };
	AUTO(policy_free) struct policy policy = { 0 };
	struct address own;

	add(&policy, KEY_HOST, "*");
	add(&policy, KEY_HOST, "*.example.org");
	add(&policy, KEY_HOST, "exact.test");
	add(&policy, KEY_PORT, "443");
	for (size_t i = 0; i < COUNT_OF(inward); i++) {
		assert_false(reaches(&policy, "a.example.org", inward[i], 443));
		assert_true(reaches(&policy, "exact.test", inward[i], 443));
	}
	for (size_t i = 0; i < COUNT_OF(public); i++) {
		assert_true(reaches(&policy, "a.example.org", public[i], 443));
		assert_false(reaches(&policy, NULL, public[i], 443));
	}
	address_parse(public[0], &own);
	assert_false(policy_judge_peer(&policy, &(struct peer){ "a.example.org", &own, 443, true }).allowed);
}

static void names_ports_and_networks(void **state)
{
	AUTO(policy_free) struct policy policy = { 0 };

	add(&policy, KEY_PORT, "443");
	add(&policy, KEY_HOST, "*.Example.org");
	add(&policy, KEY_HOST, "db.test:5432");
	add(&policy, KEY_HOST, "10.1.0.0/17");
	add(&policy, KEY_HOST, "[::/0]:25");
	add(&policy, KEY_HOST, "localhost:8080");
	add(&policy, KEY_DENY_HOST, "10.1.2.3");
	assert_true(reaches(&policy, "a.b.example.org", NULL, 443));
	assert_false(reaches(&policy, "example.org", NULL, 443) ||
	             reaches(&policy, "badexample.org", NULL, 443));
	assert_false(reaches(&policy, "a.example.org", NULL, 80));
	assert_true(reaches(&policy, "db.test", NULL, 5432));
	assert_false(reaches(&policy, "db.test", NULL, 443));
	assert_true(reaches(&policy, NULL, "::ffff:10.1.127.1", 443));
	assert_false(reaches(&policy, NULL, "10.1.128.1", 443));
	assert_false(reaches(&policy, "db.test", "10.1.2.3", 5432) ||
	             reaches(&policy, "db.test", "64:ff9b::a01:203", 5432));
	assert_true(reaches(&policy, NULL, "2001:db8::1", 25));
	assert_false(reaches(&policy, NULL, "203.0.113.1", 25));
	assert_true(reaches(&policy, NULL, "0.0.0.0", 8080) && reaches(&policy, NULL, "::1", 8080));
	assert_false(reaches(&policy, NULL, "127.0.0.1", 443) ||
	             reaches(&policy, NULL, "64:ff9b::7f00:1", 8080));
}

static void bad_patterns_are_refused(void **state)
{
	const char *bad[] = { "a..b",       ".a",          "a b",    "*a.org",  "*.",        "a.*",
		              "a:0",        "a:65536",     "a:",     "[::1",    "[::1]x",    "127.1",
		              "0x7f000001", "10.0.0.0/33", "::/129", "a.org/8", "*.1.2.3.4", "bücher.de" };
	struct host_pattern pattern;
	struct error error;

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		if (host_pattern_parse(bad[i], &pattern, &error) == 0)
			fail_msg("accepted %s", bad[i]);
	assert_int_equal(host_pattern_parse_url("http://me:p@ss@Proxy.test:3128/x", &pattern, &error), 0);
	assert_true(text_equals(pattern.name, "proxy.test") && pattern.port == 3128);
}

static const struct {
	enum key key;
	const char *value;
} stock[] = {
	{ KEY_HOST, "*" },
	{ KEY_HOST, "*.a.test" },
	{ KEY_HOST, "b.a.test" },
	{ KEY_HOST, "c.test:22" },
	{ KEY_HOST, "10.0.0.0/8" },
	{ KEY_HOST, "[2001:db8::/32]:80" },
	{ KEY_HOST, "localhost:80" },
	{ KEY_PORT, "443" },
	{ KEY_PORT, "80" },
	{ KEY_PORT, "*" },
	{ KEY_PROVIDER, "c.test" },
	{ KEY_ALLOW_PROVIDER, "yes" },
	{ KEY_DENY_HOST, "*.a.test" },
	{ KEY_DENY_HOST, "c.test:443" },
	{ KEY_DENY_HOST, "203.0.113.0/24" },
	{ KEY_OFFLINE, "yes" },
	{ KEY_OFFLINE, "no" },
	{ KEY_READ, "/a" },
	{ KEY_WRITE, "/a/b" },
	{ KEY_WRITE, "/" },
	{ KEY_STATE, "/c" },
	{ KEY_HIDE, "/a/b/c" },
	{ KEY_PROTECT, "/a/b" },
	{ KEY_READONLY, "yes" },
};

/* The verdicts on a fixed set of questions. */
static void ask_everything(const struct policy *policy, bool answers[256])
{
	const char *names[] = { NULL, "a.test", "b.a.test", "c.test" },
	           *paths[] = { "/a", "/ab", "/a/b/c/d", "/a/b/x", "/c" };
	const char *addresses[] = { "203.0.113.1", "10.0.0.1", "127.0.0.1", "2001:db8::1" };
	uint16_t ports[] = { 22, 80, 443 };
	size_t n = 0;

	memset(answers, 0, 256);
	for (size_t i = 0; i < COUNT_OF(names) * COUNT_OF(addresses) * COUNT_OF(ports); i++) {
		const char *name = names[i % 4];

		answers[n++] = reaches(policy, name, addresses[i / 4 % 4], ports[i / 16]);
		if (name && reaches(policy, name, NULL, ports[i / 16]))
			assert_true(policy_judge_lookup(policy, name).allowed);
	}
	for (size_t i = 0; i < COUNT_OF(paths) * 3; i++)
		answers[n++] = policy_judge_path(policy, i % 3, paths[i / 3]).allowed;
}

static void order_never_matters_and_rules_act_one_way(void **state)
{
	uint64_t seed = 7;

	for (int round = 0; round < 1000; round++) {
		AUTO(policy_free) struct policy forward = { 0 }, backward = { 0 };
		size_t chosen[8], extra = random_below(&seed, COUNT_OF(stock));
		bool first[256], second[256];

		for (size_t i = 0; i < 8; i++) {
			chosen[i] = random_below(&seed, COUNT_OF(stock));
			add(&forward, stock[chosen[i]].key, stock[chosen[i]].value);
		}
		for (size_t i = 8; i-- > 0;)
			add(&backward, stock[chosen[i]].key, stock[chosen[i]].value);
		ask_everything(&forward, first);
		ask_everything(&backward, second);
		assert_memory_equal(first, second, sizeof(first));

		add(&backward, stock[extra].key, stock[extra].value);
		ask_everything(&backward, second);
		for (size_t i = 0; i < sizeof(first); i++)
			assert_true(key_table[stock[extra].key].restricts ? second[i] <= first[i]
			                                                  : second[i] >= first[i]);
	}
}

static void a_network_holds_exactly_its_prefix(void **state)
{
	uint64_t seed = 11;

	for (int round = 0; round < 5000; round++) {
		uint32_t base = random_next(&seed) | 0x01000000, other = base ^ 1U << random_below(&seed, 24);
		unsigned bits = random_below(&seed, 33);
		struct host_pattern pattern, again;
		struct error error;
		char text[64];

		snprintf(text, sizeof(text), "%u.%u.%u.%u/%u:8", base >> 24, base >> 16 & 255,
		         base >> 8 & 255, base & 255, bits);
		assert_int_equal(host_pattern_parse(text, &pattern, &error), 0);
		struct address address = address_from_ipv4(&(uint32_t){ htonl(other) });
		assert_int_equal(host_pattern_matches_address(&pattern, &address),
		                 (uint64_t)(base ^ other) >> (32 - bits) == 0);

		AUTO_FREE char *formatted = host_pattern_format(&pattern);
		assert_int_equal(host_pattern_parse(formatted, &again, &error), 0);
		assert_true(again.prefix == pattern.prefix && again.port == 8 &&
		            address_equals(&again.network, &pattern.network));
	}
}

static void a_hint_allows_what_was_refused(void **state)
{
	const char *names[] = { NULL, "a.test" };
	uint16_t ports[] = { 22, 80, 443 };
	uint64_t seed = 3;

	for (int round = 0; round < 300; round++) {
		AUTO(policy_free) struct policy policy = { 0 };
		struct address address;

		address_parse(PICK(&seed, inward), &address);
		struct peer peer = { PICK(&seed, names), &address, PICK(&seed, ports), false };
		if (random_below(&seed, 2))
			add(&policy, KEY_PORT, "80");
		if (random_below(&seed, 2))
			add(&policy, KEY_PORT, "443");
		AUTO_FREE char *hint = hint_for_peer(&policy, &peer);
		add(&policy, KEY_HOST, strtok(hint + strlen("--allow-host "), "'"));
		assert_true(policy_judge_peer(&policy, &peer).allowed);
	}
	AUTO_FREE char *quoted = hint_for_path(ACCESS_READ, "/x/$(id) 'y", "/home/me");
	assert_string_equal(quoted, "--read '/x/$(id) '\\''y'");
	assert_null(hint_for_path(ACCESS_READ, "/home/me/.aws/config", "/home/me"));
	assert_null(hint_for_path(ACCESS_WRITE, "/home", "/home/me"));
}

static void variables_expand_or_fail(void **state)
{
	struct variables variables = { (char *[]){ "HOME=/h[1]", "OWN=", NULL },
		                       (char *[]){ "A=*", "OWN=x", NULL } };
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(64);
	struct error error;

	assert_int_equal(expand_variables("${NO:-${OWN:-~/x}}/$A/*$$", &variables, true, &out, &error), 0);
	assert_string_equal(out.data, "/h\\[1]/x/\\*/*$");
	assert_int_equal(expand_variables("$OWN/x", &variables, false, &out, &error), -ENOENT);
	assert_int_equal(expand_variables("${A", &variables, false, &out, &error), -EINVAL);
}

static void git_config_hides_nothing_that_runs(void **state)
{
	const char *routine =
	        "[core]\n\tbare = false\n[branch \"a\"]\n\tremote = .\n\tmerge = refs/heads/a\n";
	const char *steering[] = {
		"[core]\nfsmonitor = payload\n",
		"[user] name = a\n[core] pager = payload\n",
		"[include]\npath = payload",
		"[core]\nbare = a\\\n[user]\nname = payload\n",
		"[branch \"a\"] [core] editor = payload\n",
		"[CORE]\nHooksPath=payload\n",
		"[branch \"a\"]\nremote = payload\n",
		"[alias]\nname = !payload\n",
	};

	for (size_t i = 0; i <= COUNT_OF(steering); i++) {
		AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(1024);
		const char *text = i < COUNT_OF(steering) ? steering[i] : routine;

		assert_true(changes_extract_git_config(WATCHED_GIT_CONFIG, text, strlen(text), &out));
		assert_true(text == routine ? out.length == 0 : strstr(buffer_text(&out), "payload") != NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wildcards_reach_only_public_addresses),
		cmocka_unit_test(names_ports_and_networks),
		cmocka_unit_test(bad_patterns_are_refused),
		cmocka_unit_test(order_never_matters_and_rules_act_one_way),
		cmocka_unit_test(a_network_holds_exactly_its_prefix),
		cmocka_unit_test(a_hint_allows_what_was_refused),
		cmocka_unit_test(variables_expand_or_fail),
		cmocka_unit_test(git_config_hides_nothing_that_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
