#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/redact.h"
#include "common/secret_shapes.h"
#include "tests/unit/unit.h"

#define RANDOM_36 "0123456789abcdefghijklmnopqrstuvwxyz"
#define PEM_LINE "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC+/made/up"
#define PEM_TITLE "RSA PRIVATE KEY-----"

static void assert_redacted(const struct redactor *redactor, const char *text, const char *expected)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(4096);
	AUTO(buffer_free) struct buffer again = BUFFER_UP_TO(4096);

	assert_int_equal(redact(redactor, text, strlen(text), &out) > 0, expected != NULL);
	assert_string_equal(buffer_text(&out), expected ? expected : "");
	assert_int_equal(redact(redactor, out.data, out.length, &again), 0);
}

static void assert_each(bool (*judge)(const char *), bool expected, const char *names)
{
	AUTO_FREE char *copy = must_strdup(names);

	for (char *rest = copy, *name; (name = strsep(&rest, " "));)
		if (judge(name) != expected)
			fail_msg("%s", name);
}

static void names_are_judged_by_their_words(void **state)
{
	assert_each(variable_is_secret, true,
	            "ANTHROPIC_API_KEY NPM_AUTH GH_PAT PGPASSWORD MYSQL_PWD DB_PASS AWS_SECRET_ACCESS_KEY "
	            "SENTRY_DSN "
	            "CLAUDE_CODE_OAUTH_TOKEN npm_config__authToken SLACK_WEBHOOK_URL SECRET_KEY_BASE "
	            "GITHUB_TOKEN_2 "
	            "ANTHROPIC_CUSTOM_HEADERS AWS_BEARER_TOKEN_BEDROCK APIKEY");
	assert_each(
	        variable_is_secret, false,
	        "GIT_AUTHOR_NAME SSH_AUTH_SOCK MAX_THINKING_TOKENS CLAUDE_CODE_MAX_OUTPUT_TOKENS PATH PWD "
	        "OLDPWD "
	        "XAUTHORITY GIT_ASKPASS KEYMAP GITHUB_TOKEN_FILE PASSWORD_STORE_DIR TOKENIZERS_PARALLELISM "
	        "GOOGLE_APPLICATION_CREDENTIALS GIT_CONFIG_KEY_0 CLAUDE_CODE_API_KEY_HELPER_TTL_MS "
	        "XDG_SESSION_ID ");
	assert_each(header_is_secret, true,
	            "Authorization proxy-authorization Cookie Set-Cookie x-api-key api-key X-Goog-Api-Key "
	            "Private-Token "
	            "x-amz-security-token Ocp-Apim-Subscription-Key cf-aig-authorization Helicone-Auth "
	            "X-Hub-Signature-256");
	assert_each(header_is_secret, false,
	            "Host Idempotency-Key Sec-WebSocket-Key WWW-Authenticate Access-Control-Allow-Headers "
	            "Keep-Alive "
	            "anthropic-ratelimit-tokens-remaining");
}

static void a_value_is_found_however_it_is_spelled(void **state)
{
	static const char *const spellings[] = {
		"p\"a/s s&\xc3\xa9\n!",          "p\\\"a/s s&\xc3\xa9\\n!",
		"p\\\"a\\/s s&\\u00e9\\n!",      "p\\\"a/s s\\u0026\xc3\xa9\\n!",
		"p\\\\\\\"a/s s&\xc3\xa9\\\\n!", "p%22a%2Fs%20s%26%C3%A9%0A%21",
		"p%22a%2fs%20s%26%c3%a9%0a%21",  "p%22a%2Fs+s%26%C3%A9%0A%21",
		"p%22a%2Fs%20s%26%C3%A9%0A!",    "cCJhL3MgcybDqQoh",
	};
	AUTO(redactor_free) struct redactor redactor = { 0 };

	redactor_add_secret(&redactor, "V", spellings[0]);
	for (size_t i = 0; i < COUNT_OF(spellings); i++)
		assert_redacted(&redactor, spellings[i], "[redacted:V]");
	/* "me:" and "you:" before it, in base64. */
	assert_redacted(&redactor, "bWU6cCJhL3MgcybDqQoh", "bWU6[redacted:V]");
	assert_redacted(&redactor, "eW91OnAiYS9zIHMmw6kKIQ==", "eW91On[redacted:V]Q==");
}

static void an_encoded_value_is_found_wherever_its_lines_end(void **state)
{
	/* "?>~pass>?~word12", whose base64 has both a plus and a slash. */
	static const char *const encoded[] = { "Pz5+cGFzcz4/fndvcmQxMg", "Pz5-cGFzcz4_fndvcmQxMg",
		                               "3f3e7e706173733e3f7e776f72643132",
		                               "3F3E7E706173733E3F7E776F72643132" };
	static const char *const breaks[] = { "\n", "\r\n", "\\n", "%0A" };
	AUTO(redactor_free) struct redactor redactor = { 0 };

	redactor_add_secret(&redactor, "V", "?>~pass>?~word12");
	for (size_t i = 0; i < COUNT_OF(encoded) * COUNT_OF(breaks); i++) {
		const char *digits = encoded[i / COUNT_OF(breaks)];

		for (int at = 0; digits[at]; at++) {
			AUTO_FREE char *text = must_format("%.*s%s%s", at, digits,
			                                   breaks[i % COUNT_OF(breaks)], digits + at);

			if (redact(&redactor, text, strlen(text), NULL) != 1)
				fail_msg("%s", text);
		}
	}
}

static void a_packed_redactor_knows_the_same(void **state)
{
	AUTO(redactor_free) struct redactor redactor = { 0 };
	AUTO(redactor_free) struct redactor copy = { 0 };
	AUTO(buffer_free) struct buffer packed = BUFFER_UP_TO(4096);

	redactor_add_variable(&redactor, "DB_PASSWORD=hunter2");
	redactor_add(&redactor, &(struct known_secret){ "PASS", "hunter2", ".env", "a.test", true });
	redactor_add_variable(&redactor, "AUTH_SERVER=login.a.test");
	redactor_add_fixture(&redactor, 7);
	redactor_pack(&redactor, &packed);
	struct cursor rest = CURSOR_OVER(packed.data, packed.length);
	redactor_unpack(&copy, &rest);
	assert_true(rest.left == 0 && !rest.overrun && copy.known_count == 2);
	assert_true(!copy.known[0]->is_public && copy.known[1]->is_public && !copy.known[1]->file);
	assert_string_equal(copy.known[0]->file, ".env");
	assert_string_equal(copy.known[0]->hosts, "a.test");
	assert_true(redactor_has_fixture(&copy, 7) && !redactor_has_fixture(&copy, 8));
}

static void overlapping_secrets_share_a_mark(void **state)
{
	AUTO(redactor_free) struct redactor redactor = { 0 };

	redactor_add_variable(&redactor, "A_KEY=abcdefgh");
	redactor_add_variable(&redactor, "B_KEY=efghijkl");
	redactor_add_variable(&redactor, "C_KEY=short");
	redactor_add_variable(&redactor, "PROXY=http://me:open%20sesame@proxy:3128");
	assert_redacted(&redactor, "<abcdefghijkl> short", "<[redacted:A_KEY]> short");
	assert_redacted(&redactor, "abcdefghabcdefgh", "[redacted:A_KEY][redacted:A_KEY]");
	assert_redacted(&redactor, "/?key=abcdefgh&a", "/?key=[redacted:A_KEY]&a");
	assert_redacted(&redactor, "open sesame", "[redacted:PROXY]");
}

static const char *const shaped[][2] = {
	{ "a sk-ant"
	  "-api03-" RANDOM_36 ".",
	  "a [redacted:anthropic-key]." },
	{ "\\nghp"
	  "_" RANDOM_36 "\\n",
	  "\\n[redacted:github-token]\\n" },
	{ "x%3Dnpm"
	  "_" RANDOM_36,
	  "x%3D[redacted:npm-token]" },
	{ "\033[31mAKIA"
	  "0123456789ABCDEF",
	  "\033[31m[redacted:aws-key]" },
	{ "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.c2ln,", "[redacted:jwt]," },
	{ "-----BEGIN " PEM_TITLE "\\n" PEM_LINE "\\nQ==\\\"",
	  "-----BEGIN " PEM_TITLE "[redacted:private-key]\\\"" },
	{ "-----BEGIN " PEM_TITLE "\n 2\xe2\x86\x92" PEM_LINE "\n-----END",
	  "-----BEGIN " PEM_TITLE "[redacted:private-key]\n-----END" },
	{ "a.pem:1:-----BEGIN " PEM_TITLE "\nmy_keys/a.pem-2-" PEM_LINE,
	  "a.pem:1:-----BEGIN " PEM_TITLE "[redacted:private-key]" },
	{ "https://me:hunter2@host/", "https://me:[redacted:url-password]@host/" },
	{ "/a?api_key=abcdef&X-Amz-Signature=abc123\"",
	  "/a?api_key=[redacted:url-key]&X-Amz-Signature=[redacted:url-key]\"" },
	{ "{\"refresh_token\": \"1//" RANDOM_36 "\"}", "{\"refresh_token\": \"[redacted:credential]\"}" },
	{ "{\\\"accessToken\\\":\\\"" RANDOM_36 "\\\"}",
	  "{\\\"accessToken\\\":\\\"[redacted:credential]\\\"}" },
	{ "{\"access_token\":\"made-up-access\"}", "{\"access_token\":\"[redacted:credential]\"}" },
	{ "refresh_token=made-up-refresh&a=b", "refresh_token=[redacted:credential]&a=b" },
	{ "STRIPE_SECRET=" RANDOM_36 "\n", "STRIPE_SECRET=[redacted:credential]\n" },
	{ "-H 'Authorization: Bearer " RANDOM_36 "'", "-H 'Authorization: Bearer [redacted:credential]'" },
	{ "-H 'Cookie: id=opaque; theme=dark' -v", "-H 'Cookie: [redacted:credential]' -v" },
	{ "Set-Cookie: session=opaque; Secure", "Set-Cookie: [redacted:credential]; Secure" },
	{ "X-Auth-Token: " RANDOM_36, "X-Auth-Token: [redacted:credential]" },
	{ "Cookie: three cups of flour; cookie: document.cookie", NULL },
	{ "task-" RANDOM_36 " sk-learn npm_config_registry ASIAN hf_hub_download", NULL },
	{ "login(access_token=saved_value, client_secret=client_secret)", NULL },
	{ "Bearer YOUR_TOKEN_GOES_HERE, Bearer authentication", NULL },
	{ "password = read_password2(); access_token = response.data.access_token", NULL },
	{ "https://host:8443/a@b ?key=${key} ?monkey=capuchin SSH_KEY=/home/me/.ssh/id_ed25519", NULL },
	{ "\"prompt_cache_key\":\"" RANDOM_36 "\",\"input_tokens\":12345678901234567", NULL },
	{ "if (line == \"-----BEGIN " PEM_TITLE "\") and -----BEGIN CERTIFICATE-----\n" PEM_LINE, NULL },
};

static void shapes_are_known_without_any_variable(void **state)
{
	for (size_t i = 0; i < COUNT_OF(shaped); i++)
		assert_redacted(&(struct redactor){ 0 }, shaped[i][0], shaped[i][1]);
}

static void every_token_row_matches_its_own_shape(void **state)
{
	for (size_t i = 0; i < secret_shape_count; i++) {
		const struct secret_shape *shape = &secret_shapes[i];
		AUTO_FREE char *token = must_format("%s%0*d", shape->prefix, shape->min, 7);
		AUTO_FREE char *mark = must_format("[redacted:%s]", shape->kind);

		assert_true(strlen(shape->prefix) >= 3);
		if (shape->form == SECRET_TOKEN)
			assert_redacted(NULL, token, mark);
	}
}

static void pieces_give_what_the_whole_gives(void **state)
{
	AUTO(redactor_free) struct redactor redactor = { 0 };
	AUTO_FREE char *long_value = must_format("start%020000dend", 1);

	redactor_add_secret(&redactor, "LONG", long_value);
	redactor_add_secret(&redactor, "SHORT", "abcdefghij");
	for (uint64_t round = 0; round < 40; round++) {
		AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(1 << 20);
		AUTO(buffer_free) struct buffer whole = BUFFER_UP_TO(1 << 22);
		AUTO(buffer_free) struct buffer pieces = BUFFER_UP_TO(1 << 22);
		AUTO(buffer_free) struct buffer window = BUFFER_UP_TO(1 << 20);
		struct redaction pass = { .redactor = round % 2 ? &redactor : NULL };
		uint64_t seed = round;

		while (text.length < 100000) {
			const char *part = random_below(&seed, 1000)
			                           ? shaped[random_below(&seed, COUNT_OF(shaped))][0]
			                           : long_value;

			buffer_printf(&text, "%s%s", part, random_below(&seed, 2) ? " " : "");
		}
		size_t marks = redact(pass.redactor, text.data, text.length, &whole);
		for (size_t at = 0, size; at < text.length; at += size) {
			size = 1 + random_below(&seed, 200);
			size = MIN(size, text.length - at);
			buffer_append(&window, text.data + at, size);
			redaction_advance(&pass, &window, &pieces);
		}
		redaction_finish(&pass, window.data, window.length, &pieces);
		assert_int_equal(pass.marks, marks);
		assert_string_equal(pieces.data, whole.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_judged_by_their_words),
		cmocka_unit_test(a_value_is_found_however_it_is_spelled),
		cmocka_unit_test(an_encoded_value_is_found_wherever_its_lines_end),
		cmocka_unit_test(a_packed_redactor_knows_the_same),
		cmocka_unit_test(overlapping_secrets_share_a_mark),
		cmocka_unit_test(shapes_are_known_without_any_variable),
		cmocka_unit_test(every_token_row_matches_its_own_shape),
		cmocka_unit_test(pieces_give_what_the_whole_gives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
