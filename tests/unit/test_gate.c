/* The gate's parsers, its queue and the sandbox of helper processes. tests/gate has the rest. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/client_hello.h"
#include "common/dns.h"
#include "common/memory.h"
#include "common/sandbox.h"
#include "common/table.h"
#include "launcher/gate/core/event_queue.h"
#include "launcher/gate/core/thread.h"
#include "launcher/gate/parser/request_head.h"
#include "unit.h"

static int parse_head(const char *text, struct request_head *head)
{
	return request_head_parse(text, strlen(text), head);
}

static void heads_name_their_host(void **state)
{
	static const struct {
		const char *text, *host;
		uint16_t port;
	} cases[] = {
		{ "GET / HTTP/1.1\r\nhOsT: \tA.Test:8080 \r\n\r\n", "a.test", 0 },
		{ "OPTIONS * HTTP/1.1\r\nHost: [::1]\r\n\r\n", "::1", 0 },
		{ "GET HTTP://a.test/x@b.test HTTP/1.0\r\n\r\n", "a.test", 80 },
		{ "CONNECT a.test:22 HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test", 22 },
		{ "GET / HTTP/1.0\r\nX-Host: a.test\r\n\r\n", "", 0 },
	};
	struct request_head head;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(parse_head(cases[i].text, &head), strlen(cases[i].text));
		assert_string_equal(head.host, cases[i].host);
		assert_int_equal(head.port, cases[i].port);
	}
}

static void ambiguous_heads_are_refused(void **state)
{
	static const char *const lines[] = {
		"GET http://a.test@b.test/ HTTP/1.1",
		"GET http://a.test\\@b.test/ HTTP/1.1",
		"GET http://a.test#b/ HTTP/1.1",
		"GET ftp://a.test/ HTTP/1.1",
		"GET  / HTTP/1.1",
		"GET / HTTP/1.1 ",
		"GET /",
		"PRI * HTTP/2.0",
		"CONNECT a.test HTTP/1.1",
		"CONNECT a.test:65979 HTTP/1.1",
		"GET http://b.test/ HTTP/1.1",
	};
	static const char *const headers[] = {
		"Host: b.test",
		"Host : b.test",
		" folded",
		"X: 1\nHost: b.test",
		"X: 1\rHost: b.test",
		"Content-Length: 1\r\nContent-Length: 1",
		"Content-Length: +1",
		"Content-Length: 1, 1",
		"Content-Length: 1\r\nTransfer-Encoding: chunked",
		"Transfer-Encoding: gzip, chunked",
	};
	struct request_head head;

	for (size_t i = 0; i < COUNT_OF(lines) + COUNT_OF(headers); i++) {
		bool is_line = i < COUNT_OF(lines);
		AUTO_FREE char *text =
		        must_format("%s\r\nHost: a.test\r\n%s\r\n\r\n", is_line ? lines[i] : "GET / HTTP/1.1",
		                    is_line ? "X: 1" : headers[i - COUNT_OF(lines)]);

		if (parse_head(text, &head) != -EBADMSG)
			fail_msg("accepted: %s", text);
	}
}

static void a_head_has_a_limit(void **state)
{
	struct request_head head;

	for (int extra = 0; extra < 2; extra++) {
		AUTO_FREE char *text =
		        must_format("GET /%0*d HTTP/1.0\r\n\r\n", REQUEST_HEAD_MAX - 18 + extra, 0);

		assert_int_equal(parse_head(text, &head), extra ? -EBADMSG : REQUEST_HEAD_MAX);
	}
}

static void chunk_sizes_are_plain_hexadecimal(void **state)
{
	static const char *const bad[] = {
		"\r\n", "0x1\r\n", "-1\r\n", "1 \r\n", "1\n", "1;a=\"\r\n", "10000000000000001\r\n"
	};
	uint64_t size = 0;

	assert_int_equal(request_chunk_line_parse("aF;x=y\r\nrest", 12, &size), 8);
	assert_int_equal(size, 0xaf);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(request_chunk_line_parse(bad[i], strlen(bad[i]), &size), -EBADMSG);
}

static int parse_hello_with(const char *extensions, uint8_t length, char name[SERVER_NAME_SIZE])
{
	uint8_t hello[256] = { 0x16, 3, 1, 0, 44 + length, 1, 0, 0, 40 + length, [48] = length };

	memcpy(hello + 49, extensions, length);
	return client_hello_parse(hello, 49 + length, name);
}

static void a_hello_has_one_name_at_most(void **state)
{
#define NAME_A "\0\0\0\6\0\4\0\0\1a"
	char name[SERVER_NAME_SIZE];

	assert_int_equal(parse_hello_with(NAME_A, 10, name), 59);
	assert_string_equal(name, "a");
	assert_int_equal(parse_hello_with("", 0, name), 49);
	assert_string_equal(name, "");
	assert_int_equal(parse_hello_with(NAME_A NAME_A, 20, name), -EBADMSG);
	assert_int_equal(parse_hello_with("\0\0\0\12\0\10\0\0\1a\0\0\1b", 14, name), -EBADMSG);
	assert_int_equal(parse_hello_with("\0\0\0\10\0\6\0\0\3a\0b", 12, name), -EBADMSG);
}

static void a_query_spells_its_name_one_way(void **state)
{
#define QUERY(name) "\0\7\1\0\0\1\0\0\0\0\0\0" name "\0\0\1\0\1"
#define PARSES(bytes) dns_query_parse(bytes, sizeof(bytes) - 1, &query)
	struct dns_query query;

	assert_true(PARSES(QUERY("\1a\4Test") "\0\0\51\4\320"));
	assert_string_equal(query.name, "a.Test");
	assert_int_equal(query.reply_limit, 1232);
	assert_false(PARSES(QUERY("\6a.test")));
	assert_false(PARSES(QUERY("\3a\0b")));
	assert_false(PARSES(QUERY("\300\14")));
}

static void a_table_agrees_with_an_array(void **state)
{
	static struct entry entries[1000];
	bool present[COUNT_OF(entries)] = { false };
	struct table table = { 0 };
	uint64_t seed = 1;

	for (int turn = 0; turn < 20000; turn++) {
		size_t i = random_below(&seed, COUNT_OF(entries));

		entries[i].key = i << 20;
		assert_ptr_equal(table_find(&table, entries[i].key), present[i] ? &entries[i] : NULL);
		(present[i] ? table_remove : table_add)(&table, &entries[i]);
		present[i] = !present[i];
	}
	FOR_EACH_ENTRY(entry, &table) {
		assert_true(present[entry - entries]);
		table_remove(&table, entry);
	}
	assert_int_equal(table.count, 0);
	table_free(&table);
}

struct tally {
	FILE *lines;
	long kept, lost;
};

static void *count_events(void *argument)
{
	struct tally *tally = argument;

	for (char line[256]; fgets(line, sizeof(line), tally->lines);) {
		const char *count = strstr(line, "\"count\":");

		tally->kept += !count;
		tally->lost += count ? strtol(strchr(count, ':') + 1, NULL, 10) : 0;
	}
	return NULL;
}

/* A pipe that nobody reads yet stands for a disk that hangs. */
static void a_flood_onto_a_hung_disk_is_dropped_and_counted(void **state)
{
	static const char line[] = "{\"type\":\"connect\",\"source\":\"gate\"}\n";
	const long flood = 3 * EVENT_QUEUE_BYTES_MAX / strlen(line);
	pthread_t reader;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	struct record record = { .fd = ends[1], .source = "launcher" };
	struct tally tally = { .lines = fdopen(ends[0], "r") };
	struct event_queue *queue = event_queue_open(&record);
	for (long i = 0; i < flood; i++)
		event_queue_add(queue, line, strlen(line));

	assert_int_equal(thread_start(&reader, count_events, &tally), 0);
	event_queue_close(&queue);
	close(ends[1]);
	pthread_join(reader, NULL);
	fclose(tally.lines);
	assert_true(tally.kept > 0 && tally.lost > 0);
	assert_int_equal(tally.kept + tally.lost, flood);
}

static int error_of(int result)
{
	return result < 0 ? errno : 0;
}

static int try_granted_file(void)
{
	return error_of(open("/etc/passwd", O_RDONLY));
}

static int try_other_file(void)
{
	return error_of(open("/etc/group", O_RDONLY));
}

static int try_socket(void)
{
	return error_of(socket(AF_INET, SOCK_STREAM, 0));
}

static int try_program(void)
{
	return error_of(execl("/bin/true", "true", NULL));
}

static void a_sandbox_allows_only_what_it_names(void **state)
{
	static const struct sandbox_path paths[] = { { "/etc/passwd", .rights = SANDBOX_READ },
		                                     { "/no/such/file", .rights = SANDBOX_READ } };
	static const struct {
		unsigned groups;
		int (*attempt)(void);
		int error;
	} cases[] = {
		{ 0, try_granted_file, EPERM },           { SANDBOX_OPEN, try_granted_file, 0 },
		{ SANDBOX_OPEN, try_other_file, EACCES }, { SANDBOX_OPEN, try_socket, EPERM },
		{ SANDBOX_NETWORK, try_socket, 0 },       { ~0U, try_program, EPERM },
	};

	assert_int_equal(access("/etc/group", R_OK), 0);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct sandbox sandbox = { paths, COUNT_OF(paths), .groups = cases[i].groups };
		struct error error;
		int status = 0;

		if (fork() == 0)
			_exit(sandbox_enter(&sandbox, &error) < 0 ? 255 : cases[i].attempt());
		wait(&status);
		assert_int_equal(status, W_EXITCODE(cases[i].error, 0));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(heads_name_their_host),
		cmocka_unit_test(ambiguous_heads_are_refused),
		cmocka_unit_test(a_head_has_a_limit),
		cmocka_unit_test(chunk_sizes_are_plain_hexadecimal),
		cmocka_unit_test(a_hello_has_one_name_at_most),
		cmocka_unit_test(a_query_spells_its_name_one_way),
		cmocka_unit_test(a_table_agrees_with_an_array),
		cmocka_unit_test(a_flood_onto_a_hung_disk_is_dropped_and_counted),
		cmocka_unit_test(a_sandbox_allows_only_what_it_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
