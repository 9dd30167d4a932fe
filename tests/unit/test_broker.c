#include <sys/param.h>

#include "broker/credentials.h"
#include "common/cleanup.h"
#include "tests/unit/unit.h"

static void patterns_match_by_segment(void **state)
{
	static const struct {
		const char *pattern, *path;
		bool matches;
	} cases[] = {
		{ "/a/**", "/a", true },
		{ "/a/**", "/a/", true },
		{ "/a/**", "/a/b/c", true },
		{ "/a/**", "/ab", false },
		{ "/a/*", "/a/b", true },
		{ "/a/*", "/a/b/c", false },
		{ "/a/*", "/a", false },
		{ "/a", "/a/", false },
		{ "/", "/", true },
		{ "/**/z", "/z/y/z", true },
		{ "/**/z", "/z/y", false },
		{ "/a/**/b/*.c", "/a/b/x/b/.c", true },
		{ "/*a*b", "/aaab", true },
		{ "/*a*b", "/aaba", false },
		{ "/a/*", "/a/b%2Fc", false },
		{ "/a/**", "/a/b%2fc", false },
		{ "/a%2Fb/*", "/a%2fb/c", true },
		{ "/a/b", "/a%2Fb", false },
		{ "/**", "/@scope%2fname", true },
		{ "/@a", "/%40%61", true },
		{ "/a", "/A", false },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(request_path_free) struct request_path pattern = { 0 }, path = { 0 };

		assert_null(request_path_parse(cases[i].pattern, &pattern));
		assert_null(request_path_parse(cases[i].path, &path));
		if (request_path_matches(pattern.decoded, path.decoded) != cases[i].matches)
			fail_msg("%s against %s", cases[i].path, cases[i].pattern);
	}
}

static void base64_goes_there_and_back(void **state)
{
	for (const char *text = "a:?>~?>~b"; *text; text++) {
		AUTO_FREE char *encoded = base64_encode(text),
		               *padded = base64_decode(encoded, strlen(encoded));
		AUTO_FREE char *bare = base64_decode(encoded, strcspn(encoded, "="));

		assert_string_equal(padded, text);
		assert_string_equal(bare, text);
	}
	assert_null(base64_decode("YQBi", 4));
	assert_null(base64_decode("Y*Bi", 4));
}

/* The obvious way: at each place, the longest secret that starts there. */
static void scrub_slowly(const char *text, const char *const secrets[2], struct buffer *out)
{
	while (*text) {
		const char *rest = text_after(text, secrets[0]) ?: text_after(text, secrets[1]);

		buffer_append(out, rest ? "#" : text, 1);
		text = rest ?: text + 1;
	}
}

static void scrubbing_does_not_depend_on_where_a_text_is_split(void **state)
{
	/* One starts with the other, and each overlaps itself. */
	static const char *const secrets[] = { "aabaababba", "aabaab" };
	static struct scrub_list list;
	unsigned seed = 1;

	scrub_list_add(&list, secrets[0], "#");
	scrub_list_add(&list, secrets[1], "#");
	for (int round = 0; round < 3000; round++) {
		AUTO(buffer_free) struct buffer wanted = BUFFER_UP_TO(256), got = BUFFER_UP_TO(256);
		struct scrubber scrubber = { .list = &list };
		char text[80] = "";

		for (size_t i = 0; i < sizeof(text) - 1; i++)
			text[i] = "aaabb"[rand_r(&seed) % 5];
		scrub_slowly(text, secrets, &wanted);
		for (size_t at = 0, size; at < strlen(text); at += size) {
			size = 1 + rand_r(&seed) % MIN(strlen(text) - at, 30);
			scrub(&scrubber, text + at, size, &got);
		}
		scrub_finish(&scrubber, &got);
		assert_string_equal(got.data, wanted.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_match_by_segment),
		cmocka_unit_test(base64_goes_there_and_back),
		cmocka_unit_test(scrubbing_does_not_depend_on_where_a_text_is_split),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
