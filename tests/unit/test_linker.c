#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "decode/linker.h"
#include "tests/unit/unit.h"

enum {
	AGENT = 10,
	STRANGER = 11,
};

static struct linker *linker;
static uint64_t turn;
static int64_t now_us;

static int start(void **state)
{
	linker_free(linker);
	linker = linker_new();
	return 0;
}

static void asks_as(int32_t caller, const char *id, const char *command)
{
	linker_add_call(linker, &(struct linker_call){ id, command, { caller, 1 }, turn, now_us });
}

static void asks(const char *id, const char *command)
{
	asks_as(AGENT, id, command);
}

/* `pids` is the lineage, ending with 0. `expected` is "ID LINK", or empty. */
static void assert_link(const int32_t *pids, char *const *argv, bool truncated, const char *expected)
{
	AUTO(json_writer_free) struct json_writer event = JSON_WRITER_UP_TO(1024);
	struct process_key lineage[8];
	char id[32] = "", link[32] = "";
	size_t length = 0;

	for (; pids[length]; length++)
		lineage[length] = (struct process_key){ pids[length], 1 };
	bool linked = linker_explain(
	        linker, &(struct linker_exec){ lineage, length, argv, truncated, now_us }, &event);
	sscanf(buffer_text(&event.out), "\"tool_call\":\"%31[^\"]\",\"link\":\"%31[^\"]", id, link);
	AUTO_FREE char *actual = linked ? must_format("%s %s", id, link) : must_strdup("");
	assert_string_equal(actual, expected);
}

#define LINEAGE(...) ((int32_t[]){ __VA_ARGS__, 0 })
#define RUNS(lineage, expected, ...) assert_link(lineage, (char *[]){ __VA_ARGS__, NULL }, false, expected)

static void each_agents_wrapper_is_seen_through(void **state)
{
	static char *const wrappers[][6] = {
		{ "/bin/bash", "-lc", "echo 'a b' \"$c\" | wc" },
		{ "/bin/bash", "-c", "-l",
		  "source /s.sh && eval 'echo '\"'\"'a b'\"'\"' \"$c\" | wc' < /dev/null && pwd -P >| /f" },
		{ "/bin/zsh", "-l", "-c", ". ~/.zshrc\neval \"echo 'a b' \\\"\\$c\\\" | wc\"" },
		{ "bash", "-c", "shopt -u extglob; { echo 'a b' \"$c\" | wc\n}; __code=$?; exit $__code;" },
		{ "bash", "-c",
		  "shopt -u extglob; (\n  trap 'jobs -p' EXIT\necho 'a b' \"$c\" | wc\n)\nexit $?" },
		{ "sandbox", "--", "sh", "-c",
		  ". /snapshot; exec '/bin/bash' -c 'echo '\\''a b'\\'' \"$c\" | wc'" },
	};

	for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
		asks("call", "echo 'a b' \"$c\" | wc\n");
		assert_link(LINEAGE(100 + i, 50, AGENT), wrappers[i], false, "call exact");
	}
}

static void parallel_calls_stay_apart(void **state)
{
	asks("short", "ls");
	asks("long", "ls; pwd");
	asks("other", "ls -l");
	RUNS(LINEAGE(100, AGENT), "long exact", "bash", "-c", "x; { ls; pwd; }; y");
	RUNS(LINEAGE(101, AGENT), "other exact", "bash", "-c", "ls -l");
	RUNS(LINEAGE(102, 100, AGENT), "", "sh", "-c", "ls");
	RUNS(LINEAGE(100, AGENT), "", "ls");
	RUNS(LINEAGE(103, AGENT), "short exact", "bash", "-c", "ls");
	RUNS(LINEAGE(104, AGENT), "", "bash", "-c", "ls");
}

static void equal_calls_are_told_apart_only_by_order(void **state)
{
	asks("refused", "make");
	turn++;
	asks("first", "make");
	asks("second", "make");
	RUNS(LINEAGE(100, AGENT), "first inferred", "bash", "-c", "make");
	RUNS(LINEAGE(101, AGENT), "second inferred", "bash", "-c", "make");
}

static void hooks_and_the_agents_own_processes_are_unexplained(void **state)
{
	asks("call", "ls");
	RUNS(LINEAGE(100, AGENT), "", "git", "ls");
	RUNS(LINEAGE(101, AGENT), "", "sh", "-c", "~/hooks/check ls");
	RUNS(LINEAGE(102, AGENT), "", "sh", "-c", "ls /proc && true");
	assert_link(LINEAGE(103, AGENT), (char *[]){ NULL }, false, "");
	RUNS(LINEAGE(104, AGENT), "call exact", "sh", "-c", "ls");
}

static void a_likeness_is_inferred_and_yields_to_the_real_thing(void **state)
{
	asks("call", "cat notes.txt | wc -l");
	RUNS(LINEAGE(100, AGENT), "call inferred", "bash", "-c",
	     "eval cat notes.txt \\< /dev/null \\| wc -l");
	RUNS(LINEAGE(101, AGENT), "call exact", "bash", "-c", "cat notes.txt | wc -l");
	asks("direct", "git status");
	RUNS(LINEAGE(102, AGENT), "direct inferred", "git", "status");
	asks("stale", "git log");
	now_us += 3600000000;
	RUNS(LINEAGE(103, AGENT), "", "git", "log");
	RUNS(LINEAGE(104, AGENT), "stale exact", "sh", "-c", "git log");
}

static void an_argv_that_was_cut_is_inferred(void **state)
{
	AUTO_FREE char *command = must_format("echo %02000d", 1);

	asks("call", command);
	command[1000] = '\0';
	assert_link(LINEAGE(100, AGENT), (char *[]){ "sh", "-c", command, NULL }, false, "");
	assert_link(LINEAGE(101, AGENT), (char *[]){ "sh", "-c", command, NULL }, true, "call inferred");
}

static void lineage_tells_agents_apart(void **state)
{
	asks("ours", "make");
	asks_as(STRANGER, "theirs", "make");
	RUNS(LINEAGE(100, STRANGER), "theirs exact", "sh", "-c", "make");
	RUNS(LINEAGE(101, 50), "ours inferred", "sh", "-c", "make");

	asks("outer", "agent --run");
	RUNS(LINEAGE(200, AGENT), "outer exact", "sh", "-c", "agent --run");
	asks_as(201, "inner", "pwd");
	RUNS(LINEAGE(202, 201, 200, AGENT), "inner exact", "sh", "-c", "pwd");
}

static void old_calls_give_way(void **state)
{
	asks("old", "true");
	for (int i = 0; i < 1000; i++)
		asks("filler", "false");
	asks("new", "pwd");
	RUNS(LINEAGE(100, AGENT), "", "sh", "-c", "true");
	RUNS(LINEAGE(101, AGENT), "new exact", "sh", "-c", "pwd");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_agents_wrapper_is_seen_through, start),
		cmocka_unit_test_setup(parallel_calls_stay_apart, start),
		cmocka_unit_test_setup(equal_calls_are_told_apart_only_by_order, start),
		cmocka_unit_test_setup(hooks_and_the_agents_own_processes_are_unexplained, start),
		cmocka_unit_test_setup(a_likeness_is_inferred_and_yields_to_the_real_thing, start),
		cmocka_unit_test_setup(an_argv_that_was_cut_is_inferred, start),
		cmocka_unit_test_setup(lineage_tells_agents_apart, start),
		cmocka_unit_test_setup(old_calls_give_way, start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
