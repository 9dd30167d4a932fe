#include "reader/secrets/learn.h"

#include <ctype.h>

#include "common/cleanup.h"
#include "common/secret_values.h"
#include "common/text.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
/* A shorter run of letters may be a word. */
#define WORD_LENGTH_MAX 14

bool is_plain_word(const char *value)
{
	size_t length = strlen(value);

	return length <= WORD_LENGTH_MAX && isalpha((uint8_t)*value) &&
	       strspn(value + 1, "abcdefghijklmnopqrstuvwxyz_-") == length - 1;
}

void learn_value(struct learning *learning, const char *name, const char *value, const char *hosts)
{
	size_t length = strlen(value);

	if (length < SECRET_LENGTH_MIN || value_is_ordinary(value))
		return;
	if (learning->redactor->known_count >= LEARNT_COUNT_MAX) {
		learning->left_out++;
		return;
	}
	/* Whoever sends all of a long value sends its start. */
	AUTO_FREE char *start = must_strndup(value, LEARNT_VALUE_MAX);
	redactor_add(learning->redactor, &(struct known_secret){ name, start, learning->file, hosts, false });
	learning->found++;
}

void learn_url_password(struct learning *learning, const char *name, const char *url)
{
	AUTO(redactor_free) struct redactor passwords = { 0 };
	const char *authority = strstr(url, "://");

	if (!authority || strlen(url) > LEARNT_VALUE_MAX)
		return;
	authority += strlen("://");
	size_t length = strcspn(authority, "/");
	const char *at = memrchr(authority, '@', length);
	/* With no colon it is a user's name, as in ssh://deploy@host, unless it is as long as a token. */
	if (!at || (!memchr(authority, ':', (size_t)(at - authority)) && at - authority < 20))
		return;
	AUTO_FREE char *host = must_strndup(at + 1, strcspn(at + 1, "/?# "));
	redactor_add_url_password(&passwords, &(struct known_secret){ .name = name, .value = url });
	AUTO_FREE char *login = must_strndup(authority, (size_t)(at - authority));
	for (size_t i = 0; i < passwords.known_count; i++) {
		const char *password = passwords.known[i]->value;

		learn_value(learning, name,
		            is_plain_word(password) && !value_is_ordinary(password) ? login : password, host);
	}
}

/* Up to the first byte that is no digit. A new string. */
static char *base64_decode(const char *text)
{
	size_t count = strspn(text, BASE64_DIGITS), length = 0;
	char *decoded = must_calloc(count + 1, 1);
	unsigned bits = 0;

	for (size_t i = 0; i < count; i++) {
		bits = bits << 6 | (unsigned)(strchr(BASE64_DIGITS, text[i]) - BASE64_DIGITS);
		if (i % 4 > 0)
			decoded[length++] = (char)(bits >> (6 - 2 * (i % 4)));
	}
	return decoded;
}

/* "AUTHORIZATION: basic dXNlcjpzZWNyZXQ=", as CI checkouts leave it. */
static void learn_header(struct learning *learning, const char *name, const char *header, const char *hosts)
{
	AUTO_FREE char *copy = must_strdup(header);
	char *value = copy, *field = strsep(&value, ":");

	if (!value || !header_is_secret(text_trim(field)))
		return;
	value = text_trim(value);
	const char *token = strrchr(value, ' ') ? strrchr(value, ' ') + 1 : value;
	AUTO_FREE char *login =
	        strncasecmp(value, "basic ", strlen("basic ")) == 0 ? base64_decode(token) : NULL;

	learn_value(learning, name, token, hosts);
	if (login && strchr(login, ':'))
		learn_value(learning, name, strchr(login, ':') + 1, hosts);
}

/* A setting for no URL in particular is sent to every remote. */
static char *list_remotes(const struct git_config *config)
{
	struct buffer hosts = BUFFER_UP_TO(LEARNT_VALUE_MAX);

	for (size_t i = 0; i < config->count; i++) {
		const struct git_setting *setting = &config->settings[i];
		const char *url = setting->value ? strstr(setting->value, "://") : NULL;

		if (!url || !git_setting_is(setting, "remote.*.url"))
			continue;
		url += strlen("://");
		const char *at = memrchr(url, '@', strcspn(url, "/")), *host = at ? at + 1 : url;
		buffer_printf(&hosts, "%.*s ", (int)strcspn(host, "/"), host);
	}
	return hosts.data;
}

void learn_git_config(struct learning *learning, const struct git_config *config)
{
	AUTO_FREE char *remotes = list_remotes(config);

	for (size_t i = 0; i < config->count; i++) {
		const struct git_setting *setting = &config->settings[i];
		const char *scope = setting->subsection ?: "", *value = setting->value ?: "";
		/* The subsection is left out of the name, since it may hold the secret. */
		AUTO_FREE char *name = must_format("%.64s.%.64s", setting->section, setting->key);
		const char *hosts = strstr(scope, "://") && !strchr(scope, '@') ? scope : remotes;

		learn_url_password(learning, name, scope);
		learn_url_password(learning, name, value);
		if (strcasecmp(setting->key, "extraheader") == 0)
			learn_header(learning, name, value, hosts);
		else if (strcasestr(setting->key, "token") || strcasestr(setting->key, "pass"))
			learn_value(learning, name, strcasestr(setting->key, "askpass") ? "" : value, hosts);
	}
}
