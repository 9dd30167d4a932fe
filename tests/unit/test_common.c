#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/text.h"
#include "common/units.h"
#include "tests/unit/unit.h"

static void buffer_stops_at_its_limit(void **state)
{
	AUTO(buffer_free) struct buffer buffer = BUFFER_UP_TO(5);

	assert_true(buffer_append_text(&buffer, "abc"));
	assert_false(buffer_append_text(&buffer, "def"));
	assert_false(buffer_append_char(&buffer, 'd'));
	assert_string_equal(buffer_text(&buffer), "abc");
	buffer_truncate(&buffer, 2);
	assert_true(buffer_printf(&buffer, "%d", 123));
	buffer_consume(&buffer, 1);
	assert_string_equal(buffer_text(&buffer), "b123");
}

static void cursor_never_reads_past_the_end(void **state)
{
	struct cursor cursor = CURSOR_OVER("\x01\x02\x03", 3);

	assert_int_equal(cursor_big_endian(&cursor, 2), 0x0102);
	assert_true(cursor_slice(&cursor, 2).overrun);
	assert_int_equal(cursor_little_endian(&cursor, 1), 0);
	assert_true(cursor.overrun);
}

static void any_bytes_become_one_line_of_plain_utf8(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(1024);
		char bytes[24];

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = random_next(&seed);
		json_put_bytes(&json, NULL, bytes, sizeof(bytes));
		text_append_visible(&json.out, bytes, sizeof(bytes));
		for (size_t at = 0, width; at < json.out.length; at += width) {
			uint32_t code;

			width = utf8_decode(json.out.data + at, json.out.length - at, &code);
			assert_true(width > 0 && !unicode_is_deceptive(code));
		}
	}
}

static void events_are_redacted_lines(void **state)
{
	AUTO(redactor_free) struct redactor redactor = { 0 };

	redactor_add_variable(&redactor, "API_KEY=hunter22");
	redactor_add_variable(&redactor, "DB=postgres://me:opensesame@db/x");
	redactor_add_variable(&redactor, "EDITOR=emacsclient");
	AUTO(json_writer_free)
	struct json_writer event = event_begin(&redactor, 86400000001, "exec", "kernel");
	json_put_strings(&event, "argv", (char *[]){ "a\"hunter22", "opensesame emacsclient", NULL });
	event_put_conn(&event, UINT64_MAX);
	assert_true(event_finish(&event));
	assert_string_equal(
	        event.out.data,
	        "{\"time\":\"1970-01-02T00:00:00.000001Z\",\"type\":\"exec\",\"source\":\"kernel\","
	        "\"argv\":[\"a\\\"[redacted:API_KEY]\",\"[redacted:DB] emacsclient\"],"
	        "\"conn\":\"18446744073709551615\"}\n");
}

static void times_are_written_as_the_c_library_would(void **state)
{
	uint64_t seed = 1;

	/* Each day until 2517, which passes the leap days that centuries keep and drop. */
	for (time_t day = 0; day < 200000; day++) {
		time_t seconds = day * 86400 + (time_t)random_below(&seed, 86400);
		char expected[TIME_TEXT_SIZE], text[TIME_TEXT_SIZE];
		struct tm utc;

		strftime(expected, sizeof(expected), "%Y-%m-%dT%H:%M:%S.000042Z", gmtime_r(&seconds, &utc));
		time_format((int64_t)seconds * 1000000 + 42, text);
		assert_string_equal(text, expected);
	}
}

static void a_long_name_does_not_push_the_reason_out_of_an_error(void **state)
{
	static char name[5000];
	struct error error;

	for (size_t length = 0; length < sizeof(name) - 1; name[length++] = 'x') {
		error_set(&error, "cannot read %s at all", name);
		error_prefix(&error, "%s:7", name);
		assert_non_null(strstr(error.text, ":7: cannot read "));
		assert_true(text_ends_with(error.text, " at all"));
	}
}

static void lost_events_become_a_gap(void **state)
{
	AUTO_CLOSE int full = open("/dev/full", O_WRONLY), file = memfd_create("events", 0);
	AUTO(buffer_free) struct buffer written = BUFFER_UP_TO(4096);
	struct record record = { .fd = full, .source = "gate" };

	assert_int_equal(record_write_lines(&record, "{}\n{}\n", 6), -ENOSPC);
	assert_int_equal(record_write_lines(&record, "{}\n", 3), -ENOSPC);
	record.fd = file;
	assert_int_equal(record_write_lines(&record, "{}\n", 3), 0);
	assert_int_equal(read_file_at(AT_FDCWD, path_of_fd(file).text, &written), 0);
	assert_non_null(
	        strstr(written.data, "\"type\":\"gap\",\"source\":\"gate\",\"what\":\"events\",\"count\":3"));
	assert_true(text_ends_with(written.data, "}\n{}\n"));
}

static void units_are_read_or_refused(void **state)
{
	const char *bad[] = { "",           "-1", "1x", "1.", ".5", "1h30", "1,5G", "99999999999999999999",
		              "9999999999T" };
	uint64_t value;

	assert_true(parse_size("1.5G", &value) && value == 3ULL << 29);
	assert_true(parse_size("512 MiB", &value) && value == 512 << 20);
	assert_true(parse_duration("1h30m", &value) && value == 5400000000);
	assert_true(parse_duration("0.25", &value) && value == 250000);
	assert_true(parse_thousandths("0.5", &value) && value == 500);
	assert_false(parse_number("65536", 65535, &value));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(parse_size(bad[i], &value) || parse_duration(bad[i], &value));
}

static void trees_end_at_a_slash(void **state)
{
	assert_true(path_is_within("/a/b", "/a") && path_is_within("/a", "/a") && path_is_within("/a", "/"));
	assert_false(path_is_within("/ab", "/a") || path_is_beneath("/a", "/a"));
}

static void deep_trees_are_removed_without_following_links(void **state)
{
	char top[] = "/tmp/agentjail-unit-XXXXXX", kept[] = "/tmp/agentjail-unit-XXXXXX";
	int directory = open(mkdtemp(top), O_RDONLY);

	assert_int_equal(symlinkat(mkdtemp(kept), directory, "link"), 0);
	for (int depth = 0; depth < 300; depth++) {
		AUTO_CLOSE int parent = directory;

		assert_int_equal(mkdirat(parent, "d", 0700), 0);
		directory = openat(parent, "d", O_RDONLY);
		fchmod(parent, 0);
	}
	close(directory);
	assert_int_equal(remove_tree_at(AT_FDCWD, top), 0);
	assert_int_equal(access(top, F_OK), -1);
	assert_int_equal(rmdir(kept), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buffer_stops_at_its_limit),
		cmocka_unit_test(cursor_never_reads_past_the_end),
		cmocka_unit_test(any_bytes_become_one_line_of_plain_utf8),
		cmocka_unit_test(events_are_redacted_lines),
		cmocka_unit_test(times_are_written_as_the_c_library_would),
		cmocka_unit_test(a_long_name_does_not_push_the_reason_out_of_an_error),
		cmocka_unit_test(lost_events_become_a_gap),
		cmocka_unit_test(units_are_read_or_refused),
		cmocka_unit_test(trees_end_at_a_slash),
		cmocka_unit_test(deep_trees_are_removed_without_following_links),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
