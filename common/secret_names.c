/* Names are judged by their words, so that AUTHOR is not AUTH and PATH is not PAT. */
#include "common/secret_names.h"

#include <string.h>

#include "common/cleanup.h"

/* In these tables, a name stands in capitals, with "_" between its words and at both ends. */
static const char *const secret_patterns[] = {
	"*KEY_*",         "*_KEYS_*",   "*TOKEN_*",      "*SECRET_*",     "*_SECRETS_*",
	"*PASSWORD*",     "*PASSWD*",   "*PASSPHRASE*",  "*_PASS_*",      "_SSHPASS_",
	"*_PWD_*",        "*_PAT_*",    "*_AUTH_*",      "*_CREDENTIAL*", "*_AUTHORIZATION_*",
	"*_CREDS_*",      "*_COOKIE*",  "*_JWT_*",       "*_BEARER_*",    "*_DSN_*",
	"*_API_TOKENS_*", "*_HEADERS_", "_OP_SESSION_*", "_BW_SESSION_",  "*_CONNECTION_STRING_",
};

/* What says where a secret is or how it is used, and what only sounds like one. */
static const char *const harmless_patterns[] = {
	"*_FILE_",       "*_PATH_",
	"*_DIR_",        "*_HOME_",
	"*_SOCK_",       "*_SOCKET_",
	"*_URL_",        "*_URI_",
	"*_HOST_",       "*_PORT_",
	"*_ENDPOINT_",   "*_DOMAIN_",
	"*_NAME_",       "*_USER_",
	"*_USERNAME_",   "*_TYPE_",
	"*_MODE_",       "*_METHOD_",
	"*_PROVIDER_",   "*_STORE_",
	"*_HELPER_",     "*_COMMAND_",
	"*_DESCRIPTOR_", "*_LIMIT_",
	"*_LENGTH_",     "*_SIZE_",
	"*_COUNT_",      "*_TTL_",
	"*_MS_",         "*_TIMEOUT_",
	"*_ENABLED_",    "*_PUBLIC_KEY_",
	"*_PUBKEY_",     "*_MONKEY_",
	"*_HOTKEY_",     "_GIT_CONFIG_KEY_*",
	"_PWD_",         "_GOOGLE_APPLICATION_CREDENTIALS_",
};

/* Whoever has the address of a hook can use it. */
static const char *const secret_addresses[] = { "*_WEBHOOK_", "*_WEBHOOK_URL_" };

static const char *const secret_headers[] = { "*_SIGNATURE_*", "*_AUTHENTICATION_" };

static const char *const harmless_headers[] = {
	"_ACCESS_CONTROL_*", "_SEC_WEBSOCKET_*", "*_IDEMPOTENCY_KEY_",
	"*_CACHE_KEY_",      "_SURROGATE_KEY_",  "*RATELIMIT*",
};

struct words {
	char text[256];
	size_t length;
};

/* Of a very long name the end is kept, which says the most. */
static struct words words_of(const char *name)
{
	struct words words = { .text = "_" };
	size_t length = strlen(name), room = sizeof(words.text) - 3, used = 1;

	for (name += length > room ? length - room : 0; *name; name++) {
		char byte = *name >= 'a' && *name <= 'z' ? (char)(*name - 'a' + 'A') : *name;

		words.text[used++] = strchr("-.:", byte) ? '_' : byte;
	}
	words.text[used] = '_';
	words.length = used + 1;
	return words;
}

/* A "*" stands only at a pattern's ends. fnmatch() would do, but every header of every request comes here. */
static bool matches(const struct words *words, const char *pattern)
{
	bool any_start = pattern[0] == '*';
	const char *core = pattern + any_start;
	size_t length = strlen(core);
	bool any_end = core[length - 1] == '*';

	length -= any_end;
	if (length > words->length || (!any_start && !any_end && length != words->length))
		return false;
	size_t last = words->length - length;
	for (size_t at = any_end ? 0 : last; at <= (any_start ? last : 0); at++)
		if (words->text[at] == core[0] && words->text[at + 1] == core[1] &&
		    memcmp(words->text + at, core, length) == 0)
			return true;
	return false;
}

static bool matches_any(const struct words *words, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (matches(words, patterns[i]))
			return true;
	return false;
}

#define MATCHES(words, patterns) matches_any(words, patterns, COUNT_OF(patterns))

bool variable_is_secret(const char *name)
{
	struct words words = words_of(name);

	return MATCHES(&words, secret_addresses) ||
	       (MATCHES(&words, secret_patterns) && !MATCHES(&words, harmless_patterns));
}

bool header_is_secret(const char *name)
{
	struct words words = words_of(name);

	return (variable_is_secret(name) || MATCHES(&words, secret_headers)) &&
	       !MATCHES(&words, harmless_headers);
}
