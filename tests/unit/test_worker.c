#include "tests/unit/unit.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/message.h"
#include "observer/worker/output.h"
#include "observer/worker/texts.h"

static void assert_new_string(char *found, const char *expected)
{
	assert_string_equal(found, expected);
	free(found);
}

static char *turned(const char *reversed)
{
	return take_path(&CURSOR_OVER(reversed, strlen(reversed) + 1));
}

static void paths_are_turned_around(void **state)
{
	assert_new_string(turned("c/b/a//"), "/a/b/c");
	assert_new_string(turned("/"), "/");
	assert_new_string(turned("c/b/"), ".../b/c");
	assert_new_string(turned(""), "...");
}

static void any_path_survives_being_turned_around(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 1000; round++) {
		AUTO_FREE char *path = must_strdup("");
		AUTO_FREE char *reversed = must_strdup("/");

		for (size_t depth = 1 + random_below(&seed, 8); depth > 0; depth--) {
			char name[8] = { 0 };

			for (size_t i = 0, length = 1 + random_below(&seed, 7); i < length; i++)
				name[i] = "a. \n\xff"[random_below(&seed, 5)];
			AUTO_FREE char *shorter = path;
			AUTO_FREE char *shorter_reversed = reversed;
			path = must_format("%s/%s", shorter, name);
			reversed = must_format("%s/%s", name, shorter_reversed);
		}
		assert_new_string(turned(reversed), path);
	}
}

static void names_are_resolved_only_as_far_as_is_certain(void **state)
{
	assert_new_string(path_from("/a/b", "./c//d/"), "/a/b/c/d");
	assert_new_string(path_from("/a/b", "/c"), "/c");
	assert_new_string(path_from("/a/b", "../../../c"), "/c");
	assert_new_string(path_from("/a", "maybe-a-link/../c"), "/a/maybe-a-link/../c");
	assert_new_string(path_from("/", ""), "/");
	assert_new_string(entry_in("/a", "x/y/"), "/a/y");
	assert_new_string(entry_in("/a", ""), "/a");
}

static void a_unix_address_ends_at_its_length(void **state)
{
	struct socket_address abstract = { .length = 6, .bytes = { AF_UNIX, 0, 0, 'a', 0, 'b', 'x' } };
	struct socket_address named = { .length = 4, .bytes = { AF_UNIX, 0, '/', 's', 'x' } };

	assert_new_string(read_unix_address(&abstract), "@a@b");
	assert_new_string(read_unix_address(&named), "/s");
}

static void a_message_of_the_wrong_shape_leaves_no_descriptor(void **state)
{
	int pair[2], fd;
	char bytes[4];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	int lowest_free = dup(pair[0]);
	close(lowest_free);
	message_send(pair[0], "abcde", 5, pair, 1);
	message_send(pair[0], "abcd", 4, pair, 2);
	message_send(pair[0], "abcd", 4, pair, 1);
	assert_int_equal(message_receive(pair[1], bytes, 4, &fd, 1), -EBADMSG);
	assert_int_equal(message_receive(pair[1], bytes, 4, &fd, 1), -EBADMSG);
	assert_int_equal(message_receive(pair[1], bytes, 4, &fd, 1), 0);
	assert_int_equal(fd, lowest_free);
	close(fd);
	close(pair[0]);
	assert_int_equal(message_receive(pair[1], bytes, 4, &fd, 1), -EPIPE);
	close(pair[1]);
}

static void events_past_the_limit_are_only_counted(void **state)
{
	AUTO(buffer_free) struct buffer lines = BUFFER_UP_TO(4096);
	AUTO_CLOSE int events = memfd_create("events", MFD_CLOEXEC);
	struct output output;

	output_open(&output, -1, events, NULL);
	output.event_bytes = EVENT_BYTES_MAX - 1;
	for (int i = 0; i < 4; i++) {
		struct json_writer event = event_begin(NULL, 0, i == 0 ? "last" : "beyond", "kernel");

		output_event(&output, &event);
	}
	output_close(&output);
	lseek(events, 0, SEEK_SET);
	assert_int_equal(read_all(events, &lines), 0);
	assert_non_null(strstr(lines.data, "\"last\""));
	assert_null(strstr(lines.data, "\"beyond\""));
	assert_non_null(strstr(lines.data, "reached 1 GiB\",\"count\":3"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_turned_around),
		cmocka_unit_test(any_path_survives_being_turned_around),
		cmocka_unit_test(names_are_resolved_only_as_far_as_is_certain),
		cmocka_unit_test(a_unix_address_ends_at_its_length),
		cmocka_unit_test(a_message_of_the_wrong_shape_leaves_no_descriptor),
		cmocka_unit_test(events_past_the_limit_are_only_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
