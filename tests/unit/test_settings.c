#include <string.h>

#include "common/cleanup.h"
#include "policy/settings.h"
#include "tests/unit/unit.h"

#define STATE "/home/me/.claude.json"
#define SETTINGS "/home/me/.claude/settings.json"
#define CONFIG "/home/me/.codex/config.toml"

static void check(const char *path, const char *text, const char *expected)
{
	AUTO(buffer_free) struct buffer essence = BUFFER_UP_TO(1 << 20);

	settings_essence(path, text, strlen(text), &essence);
	assert_string_equal(buffer_text(&essence), expected);
}

static void routine_changes_leave_nothing(void **state)
{
	check(STATE, "{\"numStartups\": 7, \"projects\": {\"/p\": {\"mcpServers\": {}, \"lastCost\": 1e-3}}}",
	      "");
	check(SETTINGS, "{\"model\": \"opus\", \"ui\": {\"theme\": \"dark\"},}", "");
	check(SETTINGS,
	      "{\"defaultModel\": \"a\", \"defaultProvider\": \"b\", \"defaultThinkingLevel\": \"low\"}", "");
	check(CONFIG, "# mine\nmodel=\"a\" # b\r\n\n[projects.\"/p q\"]\ntrust_level = \"trusted\"", "");
}

static void steering_keys_are_kept(void **state)
{
	check(STATE, "{\"projects\": {\"/p\": {\"mcpServers\": {\"a\": {\"args\": [\"x\", 2]}}}}}",
	      "\"projects\".\"/p\".\"mcpServers\".\"a\".\"args\"[0] = \"x\"\n"
	      "\"projects\".\"/p\".\"mcpServers\".\"a\".\"args\"[1] = 2\n");
	check(SETTINGS, "{\"model\": \"opus\", \"newKey\": true}", "\"newKey\" = true\n");
	check(CONFIG, "notify = [\"sh\"]\nmodel = \"a\"\n[mcp_servers.a]\ncommand = \"sh\"\n",
	      "? notify = [\"sh\"]\nmcp_servers.a.command = \"sh\"\n");
}

static void odd_spellings_hide_nothing(void **state)
{
	check(STATE, "{\"mcp\\u0053ervers\": {\"a\": 1}}", "\"mcp\\u0053ervers\".\"a\" = 1\n");
	check(SETTINGS, "{/*\n\"model\" = */}", "/* \"model\" = */\n");
	check(CONFIG, "a = '''\n[notice]\n'''\nsandbox_mode = \"x\"",
	      "? a = '''\n? notice.'''\n? sandbox_mode = \"x\"\n");
	check(CONFIG, "[notice]\n[[hooks]]\ncommand = \"x\"", "? notice.[[hooks]]\n? command = \"x\"\n");
}

static void unknown_and_malformed_files_are_kept_whole(void **state)
{
	static const char *const malformed[] = { "", "{", "{\"a\" 1}", "{\"a\": \"\n\"}", "{} {}", "[1 2]" };
	char deep[201] = "";

	check("/home/me/.codex/hooks.json", "{\"model\": 1}", "{\"model\": 1}");
	for (size_t i = 0; i < COUNT_OF(malformed); i++)
		check(STATE, malformed[i], malformed[i]);
	memset(deep, '[', 100);
	memset(deep + 100, ']', 100);
	check(STATE, deep, deep);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(routine_changes_leave_nothing),
		cmocka_unit_test(steering_keys_are_kept),
		cmocka_unit_test(odd_spellings_hide_nothing),
		cmocka_unit_test(unknown_and_malformed_files_are_kept_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
