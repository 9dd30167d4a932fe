#include "policy/tools/secrets.h"

#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/redact.h"
#include "common/text.h"
#include "policy/tools/tools.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define BLANKS " \t\r\n"

bool key_sounds_secret(const char *key)
{
	AUTO_FREE char *words = must_calloc(2 * strlen(key) + 1, 1);
	char *end = words;

	/* camelCase into the words of a variable's name. */
	for (const char *at = key; *at; at++) {
		if (at > key && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))
			*end++ = '_';
		/* A stray blank or quote, which the tool may pass over, must not disguise a word. */
		*end++ = isalnum((unsigned char)*at) ? *at : '_';
	}
	return variable_is_secret(words) || key_matches(key, "*pass *pwd *passcode");
}

bool has_token_shape(const char *text)
{
	struct redaction search = { 0 };

	redaction_finish(&search, text, strlen(text), NULL);
	return search.marks > 0;
}

/* Whether a name that sounds secret is followed by a literal value or, with `anywhere`, stands at all. */
static bool has_secret_name(const char *text, bool anywhere)
{
	while (*(text += strcspn(text, NAME_CHARACTERS))) {
		size_t length = strspn(text, NAME_CHARACTERS);
		const char *after = text + length;
		bool is_option = text_after(text, "--") && *after == ' ';
		const char *value = *after == '=' || is_option ? after + 1 + strspn(after + 1, "\"'") : "";

		if (anywhere || (!strchr("$`-" BLANKS, *value) && !text_after(value, "true") &&
		                 !text_after(value, "false"))) {
			AUTO_FREE char *name = must_strndup(text, length);

			if (key_sounds_secret(name))
				return true;
		}
		text = after;
	}
	return false;
}

bool value_holds_secret(const char *value)
{
	return has_token_shape(value) || has_secret_name(value, false) || strcasestr(value, "authorization:");
}

bool text_mentions_secret(const char *text)
{
	AUTO_FREE char *plain = urls_without_logins(text);

	return !text_equals(plain, text) || has_token_shape(text) || has_secret_name(text, true);
}

size_t userinfo_length(const char *authority)
{
	size_t length = strcspn(authority, "/" BLANKS);
	const char *at = memrchr(authority, '@', length), *colon = memchr(authority, ':', length);

	/* People leave a "/" in a password unescaped. Then what follows the colon is no port. */
	if (!at && colon && *authority != '[' &&
	    !strchr("/,|" BLANKS, colon[1 + strspn(colon + 1, "0123456789")]))
		at = memrchr(authority, '@', strcspn(authority, BLANKS));
	return at ? (size_t)(at + 1 - authority) : 0;
}

char *urls_without_logins(const char *value)
{
	char *plain = must_calloc(strlen(value) + 1, 1), *end = plain;

	for (const char *mark; (mark = strstr(value, "://"));) {
		bool is_ssh = mark - value >= 3 && text_after(mark - 3, "ssh");
		size_t length = userinfo_length(mark + 3);

		end = mempcpy(end, value, (size_t)(mark + 3 - value));
		value = mark + 3 + (is_ssh && !memchr(mark + 3, ':', length) ? 0 : length);
	}
	memcpy(end, value, strlen(value) + 1);
	return plain;
}
