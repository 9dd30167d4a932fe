#include <string.h>

#include "common/cleanup.h"
#include "reader/secrets/learn.h"
#include "tests/unit/unit.h"

#define RANDOM "q8Zr2LmX5vBn7TcY1wKd4HsJ"

typedef void (*learner)(struct learning *learning, const char *text, size_t length);

static void learn_git(struct learning *learning, const char *text, size_t length)
{
	AUTO(git_config_free) struct git_config config;

	assert_int_equal(git_config_parse(&config, text, length), 0);
	learn_git_config(learning, &config);
}

/* Each case is a text, and what is learnt from it, as NAME<VALUE>HOSTS with a comma after each. */
static void assert_learnt(learner learn, const char *const cases[][2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO(redactor_free) struct redactor redactor = { 0 };
		AUTO(buffer_free) struct buffer learnt = BUFFER_UP_TO(4096);

		learn(&(struct learning){ .redactor = &redactor, .file = "file" }, cases[i][0],
		      strlen(cases[i][0]));
		for (size_t j = 0; j < redactor.known_count; j++)
			buffer_printf(&learnt, "%s<%s>%s,", redactor.known[j]->name, redactor.known[j]->value,
			              redactor.known[j]->hosts ?: "");
		if (strcmp(buffer_text(&learnt), cases[i][1]) != 0)
			fail_msg("%s gave %s", cases[i][0], buffer_text(&learnt));
	}
}

static void an_env_file_gives_its_secrets_however_it_is_written(void **state)
{
	static const char *const cases[][2] = {
		{ "DB_PASSWORD=hunter2", "DB_PASSWORD<hunter2>," },
		{ "\xef\xbb\xbf"
		  "DB_PASSWORD=hunter2\r\n",
		  "DB_PASSWORD<hunter2>," },
		{ "A=1\r\texport  db_password = hunter2 # why\r", "db_password<hunter2>," },
		{ "EMPTY=\nDB_PASSWORD: 'hun#ter 2'\n", "DB_PASSWORD<hun#ter 2>," },
		{ "# OLD_TOKEN=hunter2", "OLD_TOKEN<hunter2>," },
		{ "JWT_SECRET=\"one\\ntwo2\"", "JWT_SECRET<one\\ntwo2>,JWT_SECRET<one\ntwo2>," },
		{ "PRIVATE_KEY=\"line 1\nA=2\"\nB_TOKEN=hunter2",
		  "PRIVATE_KEY<line 1\nA=2>,B_TOKEN<hunter2>," },
		{ "DB_PASSWORD=swordfish", "DB_PASSWORD<DB_PASSWORD=swordfish>," },
		{ "DATABASE_URL=postgres://me:open%20up1@db.test:5432/x",
		  "DATABASE_URL<open%20up1>db.test:5432,DATABASE_URL<open up1>db.test:5432," },
		{ "NEXT_ACME_URL=https://api.acme.test/v1\nACME_KEY=abc123def",
		  "ACME_KEY<abc123def>api.acme.test ," },
		{ "DATABASE_URL=postgres://shop:webshop@db/webshop", "DATABASE_URL<shop:webshop>db," },
		{ "# Note: \"ask\nA_TOKEN=hunter2\nB_TOKEN=\"hunter3\"",
		  "A_TOKEN<hunter2>,B_TOKEN<hunter3>," },
		{ "A_SECRET='line 1\r\nline 2' # why\r\n",
		  "A_SECRET<line 1\r\nline 2>,A_SECRET<line 1\nline 2>," },
		{ "export DB_PASSWORD=\"${DB_PASSWORD:-hunter2}\"", "DB_PASSWORD<hunter2>," },
		{ "DB_URL=jdbc:mysql://db.test/x?user=me&password=hunter2&ssl=1",
		  "DB_URL<hunter2>db.test ," },
		{ "Main=\"Server=db;User Id=me;Pwd=hunter2;\"", "Main<hunter2>," },
		{ "PG='host=db password=webshop'", "PG<password=webshop>," },
		{ "DB_PASSWORD_PROD=Correct-Horse\nDB_PASS2=Battery-Staple\nADMIN_PW=hunter2",
		  "DB_PASSWORD_PROD<Correct-Horse>,DB_PASS2<Battery-Staple>,ADMIN_PW<hunter2>," },
		{ "VAULT_SECRET_ID=6a174c20-f6de", "VAULT_SECRET_ID<6a174c20-f6de>," },
		{ "SALT=" RANDOM, "SALT<" RANDOM ">," },
		{ "PORT=300000\nDEBUG=enabled\nNODE_ENV=production\nAUTH_SERVER=auth1.corp.test\nCACHE_KEY="
		  "sessions\n"
		  "JWT_ALGORITHM=HS256\nDB_PASSWORD=postgres\nAPI_KEY=your-key-here\nGH_TOKEN=${OTHER}\nA_"
		  "TOKEN=$B_TOKEN\n"
		  "SSL_KEY=/etc/ssl/key1.pem\nNEXT_PUBLIC_KEY=" RANDOM "\nCLIENT_ID=" RANDOM
		  "\nTOKEN_TTL=3600s\n"
		  "COMMIT=0123456789abcdef0123456789abcdef\nREDIS_URL=redis://me:${PASS}@host\nGIT=ssh://"
		  "deployer@host/x",
		  "" },
	};

	assert_learnt(learn_env_file, cases, COUNT_OF(cases));
}

static void a_secret_file_may_have_any_format(void **state)
{
	static const char *const cases[][2] = {
		{ RANDOM "\n", "line 1<" RANDOM ">," },
		{ "\r\n" RANDOM "==\r\n", "line 2<" RANDOM "==>," },
		{ "[default]\nregion = eu-west-1\naws_secret_access_key = " RANDOM,
		  "aws_secret_access_key<" RANDOM ">," },
		{ "{\"user\": \"me\", \"login\": {\"password\": \"hunter2\"}}", "password<hunter2>," },
		{ "machine a.test password s3cr3t-w0rd",
		  "line 1<machine a.test password s3cr3t-w0rd>,line 1<s3cr3t-w0rd>," },
		{ "-----BEGIN KEY-----\n" RANDOM "\n-----END KEY-----", "line 2<" RANDOM ">," },
		{ "colour=magenta", "colour<colour=magenta>," },
	};

	assert_learnt(learn_secret_file, cases, COUNT_OF(cases));
}

static void gits_settings_give_tokens_with_their_hosts(void **state)
{
	static const char *const cases[][2] = {
		{ "[http \"https://a.test/\"]\nextraheader = AUTHORIZATION: basic bWU6aHVudGVyMg==",
		  "http.extraheader<bWU6aHVudGVyMg==>https://a.test/,http.extraheader<hunter2>https://a.test/"
		  "," },
		{ "[remote \"o\"]\nurl = https://a.test/x\n[http]\nextraHeader = \"Authorization: Bearer "
		  "hunter2\"",
		  "http.extraHeader<hunter2>a.test ," },
		{ "[remote \"o\"]\nurl = https://ci:hunter2@a.test/x", "remote.url<hunter2>a.test," },
		{ "[url \"https://" RANDOM "@a.test/\"]\ninsteadOf = a:",
		  "url.insteadOf<" RANDOM ">a.test," },
		{ "[github]\ntoken = hunter2", "github.token<hunter2>," },
		{ "[user]\nemail = dev@compass.test\n[core]\naskPass = ask-for-it\n[http]\nextraheader = "
		  "Accept: anything1\n"
		  "[remote \"o\"]\nurl = ssh://deployer@a.test/x",
		  "" },
	};

	assert_learnt(learn_git, cases, COUNT_OF(cases));
}

static void secrets_past_the_limit_are_counted(void **state)
{
	AUTO(redactor_free) struct redactor redactor = { 0 };
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(1 << 20);
	struct learning learning = { .redactor = &redactor, .file = "file" };

	for (int i = 0; i < LEARNT_COUNT_MAX + 5; i++)
		buffer_printf(&text, "S%d_TOKEN=value-%d\n", i, i);
	learn_env_file(&learning, text.data, text.length);
	assert_int_equal(redactor.known_count, LEARNT_COUNT_MAX);
	assert_int_equal(learning.left_out, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_env_file_gives_its_secrets_however_it_is_written),
		cmocka_unit_test(a_secret_file_may_have_any_format),
		cmocka_unit_test(gits_settings_give_tokens_with_their_hosts),
		cmocka_unit_test(secrets_past_the_limit_are_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
