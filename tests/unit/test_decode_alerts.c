#include <string.h>

#include "common/mention.h"
#include "common/record.h"
#include "tests/unit/decoding.h"

#define HEADER_ALERT(kind) "[{`kind`: `" kind "`, `place`: `header`}]"

static void secrets_leave_no_trace_in_any_part_of_a_request(struct run *run)
{
	BYTES wire = NO_BYTES;
	BYTES body = NO_BYTES;

	add_compressed(&body, CODING_ZSTD, "[\"" KEY_IN_JSON "\"]", strlen(KEY_IN_JSON) + 4);
	add_message(&wire,
	            "POST /?key=unknown-1&v=made-up-key%2F4%2Bof%22the%3Dagent HTTP/1.1\r\nX-Api-Key: " KEY
	            "\r\n"
	            "Cookie: a=unknown-2\r\nX-Note: " GITHUB_TOKEN "\r\nContent-Encoding: zstd",
	            body.data, body.length);
	flush(run, DIRECTION_SENT, &wire);
	receives(run, "HTTP/1.1 204 OK\r\nSet-Cookie: unknown-3\r\nLocation: "
	              "https://a.test/?access_token=unknown-4\r\n\r\n");
	json_t *event = event_at(run, "http", 0);
	assert_fields(
	        event,
	        "{`path`: `/?key=[redacted:url-key]&v=[redacted:ANTHROPIC_API_KEY]`,"
	        " `alerts`: [{`kind`: `ANTHROPIC_API_KEY`, `place`: `header`},"
	        " {`kind`: `github-token`, `place`: `header`}, {`kind`: `ANTHROPIC_API_KEY`, `place`: `url`},"
	        " {`kind`: `ANTHROPIC_API_KEY`, `place`: `body`}]}");
	assert_body(run, event, "request_body", "[\"[redacted:ANTHROPIC_API_KEY]\"]");
	assert_nowhere(run, "unknown-");
	assert_nowhere(run, "made-up");
	assert_nowhere(run, "0123456789abc");
}

static void a_secret_in_a_host_name_is_blotted(void **state)
{
	RUN(.environment = (char *[]){ "MY_TOKEN=MixedCase123", NULL });

	sends(run, "GET / HTTP/1.1\r\nHost: MixedCase123.far.test\r\n\r\n");
	hang_up(run);
	assert_fields(event_at(run, "http", 0),
	              "{`host`: `************.far.test`, `alerts`: " HEADER_ALERT("MY_TOKEN") "}");
	assert_nowhere(run, "ase123");
}

static void only_a_secret_away_from_home_is_an_alert(void **state)
{
	static const struct {
		const char *sni, *host, *secret, *alerts;
	} cases[] = {
		{ "api.anthropic.com", "api.anthropic.com", KEY, "null" },
		{ "gateway.test", "gateway.test:8443", KEY, "null" },
		{ "api.github.com", "api.github.com", GITHUB_TOKEN, "null" },
		{ "acme.test", "acme.test", "acme-value", "null" },
		{ "gateway.test", "gateway.test", "acme-value", "null" },
		{ "api.openai.com", "api.openai.com", "shared-value", "null" },
		{ "far.test", "far.test", "a-login-that-nobody-knows-1", "null" },
		{ "far.test", "far.test", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.c2ln", "null" },
		{ "far.test", "far.test", KEY, HEADER_ALERT("ANTHROPIC_API_KEY") },
		{ "far.test", "far.test", "acme-value", HEADER_ALERT("ACME_TOKEN") },
		{ "far.test", "api.anthropic.com", KEY, HEADER_ALERT("ANTHROPIC_API_KEY") },
		{ NULL, "api.anthropic.com", KEY, HEADER_ALERT("ANTHROPIC_API_KEY") },
		{ "evilanthropic.com", "evilanthropic.com", KEY, HEADER_ALERT("ANTHROPIC_API_KEY") },
		{ "api.openai.com", "api.openai.com", KEY, HEADER_ALERT("ANTHROPIC_API_KEY") },
		{ "gateway.test", "gateway.test", GITHUB_TOKEN, HEADER_ALERT("github-token") },
	};
	RUN(.provider_hosts = (char *[]){ "gateway.test:8443", "*.openai.com", NULL },
	    .environment = (char *[]){ "ACME_TOKEN=acme-value", "ACME_BASE_URL=https://acme.test/v1",
	                               "GH_TOKEN=shared-value", "OPENAI_API_KEY=shared-value", NULL });

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *request =
		        must_format("GET / HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n",
		                    cases[i].host, cases[i].secret);
		AUTO_FREE char *expected = must_format("{`alerts`: %s}", cases[i].alerts);

		dial(run, cases[i].sni, cases[i].sni != NULL);
		sends(run, request);
		answer(run, 200, GITHUB_TOKEN);
		assert_fields(event_at(run, "http", i), expected);
	}
}

static void another_secret_in_a_prompt_is_an_alert(void **state)
{
	RUN(.provider_hosts = (char *[]){ "api.example.test", NULL },
	    .environment = (char *[]){ "DATABASE_URL=postgres://me:opensesame@db/x", NULL });

	post(run, "/", "the tool printed opensesame and " KEY);
	answer(run, 200, "");
	assert_fields(event_at(run, "http", 0), "{`alerts`: [{`kind`: `DATABASE_URL`, `place`: `body`}]}");
}

static void a_secret_is_at_home_only_as_the_login(void **state)
{
	static const struct {
		const char *host, *head, *body, *fields;
	} cases[] = {
		{ "api.github.com", "POST /gists HTTP/1.1\r\nAuthorization: token " GITHUB_TOKEN, "{}",
		  "{`alerts`: null, `redacted`: null}" },
		{ "api.github.com", "POST /gists HTTP/1.1\r\nAuthorization: token " GITHUB_TOKEN,
		  "access_token=" GITHUB_TOKEN, "{`alerts`: [{`kind`: `github-token`, `place`: `body`}]}" },
		{ "api.github.com", "POST /gists HTTP/1.1\r\nUser-Agent: " GITHUB_TOKEN, "",
		  "{`alerts`: " HEADER_ALERT("github-token") "}" },
		{ "api.github.com", "POST /x?a=b&access_token=" GITHUB_TOKEN " HTTP/1.1", "",
		  "{`alerts`: null, `redacted`: null}" },
		{ "github.com", "POST /login/oauth/access_token HTTP/1.1", "refresh_token=" GITHUB_TOKEN,
		  "{`alerts`: null}" },
		{ "model.test", "POST / HTTP/1.1\r\nX-Api-Key: " KEY, KEY, "{`alerts`: null}" },
		{ "model.test", "POST / HTTP/1.1\r\nX-Api-Key: of-another-account", KEY,
		  "{`alerts`: [{`kind`: `ANTHROPIC_API_KEY`, `place`: `body`}], `to_model`: true}" },
		{ "model.test", "POST / HTTP/1.1",
		  "AKIA"
		  "IOSFODNN7EXAMPLE DB_PASSWORD=unknown-1",
		  "{`alerts`: null, `redacted`: null}" },
		{ "far.test", "POST / HTTP/1.1\r\nCookie: a=b", "DB_PASSWORD=unknown-1",
		  "{`alerts`: null, `redacted`: [{`kind`: `credential`, `place`: `header`}, {`kind`: "
		  "`credential`, `place`: `body`}]}" },
	};
	RUN(.provider_hosts = (char *[]){ "model.test", NULL });

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		BYTES wire = NO_BYTES;

		dial(run, cases[i].host, true);
		add_message(&wire, cases[i].head, cases[i].body, strlen(cases[i].body));
		flush(run, DIRECTION_SENT, &wire);
		answer(run, 200, "");
		assert_fields(event_at(run, "http", i), cases[i].fields);
	}
}

static void a_tools_result_is_one_event_in_every_api(void **state)
{
	static const char *const requests[] = {
		"{`messages`: [{`role`: `user`, `content`: [{`type`: `tool_result`, `tool_use_id`: `old`, "
		"`content`: `x`}]},"
		" {`role`: `assistant`}, {`role`: `user`, `content`: [{`type`: `tool_result`, `tool_use_id`: "
		"`0`,"
		" `content`: [{`type`: `text`, `text`: `See A.test.`}]}]}]}",
		"{`messages`: [{`role`: `tool`, `tool_call_id`: `1`, `content`: `See A.test.`}]}",
		"{`input`: [{`type`: `function_call_output`, `call_id`: `2`, `output`: `See A.test.`}]}",
		("{`contents`: [{`role`: `user`, `parts`: [{`functionResponse`: {`id`: `3`, `response`: "
		 "{`output`: `See A.test.`}}}]}]}"),
	};
	RUN(.metadata_only = true);

	for (size_t i = 0; i < 2 * COUNT_OF(requests); i++) {
		AUTO_FREE char *expected =
		        must_format("{`tool_call`: `%zu`, `bytes`: 11, `text`: null, `mentions`: `%08x`}",
		                    i / 2, mention_of("a.test", 6));

		post(run, "/", quoted(requests[i / 2]));
		answer(run, 529, "");
		assert_int_equal(count_events(run, "tool_result"), i / 2 + 1);
		assert_fields(event_at(run, "tool_result", i / 2), expected);
	}
}

static void mentions_are_the_dotted_words_and_the_pairs_around_a_slash(void **state)
{
	static const char text[] = "a/b then plain words.\\nc.test, and more/d/e. // f /g";
	static const char *const words[] = { "a/b", "c.test", "more/d", "d/e" };
	AUTO(json_writer_free) struct json_writer event = event_begin(NULL, 0, "tool_result", "test");

	(void)state;
	assert_true(mentions_put_redacted(&event, "mentions", text, strlen(text)));
	const char *digits = strstr(event.out.data, "\"mentions\":\"") + strlen("\"mentions\":\"");
	uint32_t mention;
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		assert_true(mentions_next(&digits, &mention));
		assert_int_equal(mention, mention_of(words[i], strlen(words[i])));
	}
	assert_false(mentions_next(&digits, &mention));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(secrets_leave_no_trace_in_any_part_of_a_request),
		cmocka_unit_test(a_secret_in_a_host_name_is_blotted),
		cmocka_unit_test(only_a_secret_away_from_home_is_an_alert),
		cmocka_unit_test(a_secret_is_at_home_only_as_the_login),
		cmocka_unit_test(a_tools_result_is_one_event_in_every_api),
		cmocka_unit_test(another_secret_in_a_prompt_is_an_alert),
		cmocka_unit_test(mentions_are_the_dotted_words_and_the_pairs_around_a_slash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
