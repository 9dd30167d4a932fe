#include "policy/tools/secrets.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/redact.h"
#include "common/text.h"
#include "policy/tools/tools.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS LETTERS_AND_DIGITS "_-."
#define BLANKS " \t\r\n"
#define LITERAL_LENGTH_MIN 8
#define RANDOM_LENGTH_MIN 20
#define COMMIT_LENGTH 40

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
	/* A second token is often called token2. */
	while (end > words && isdigit((unsigned char)end[-1]))
		*--end = '\0';
	/* Jenkins puts a password in NAME_PSW, and SonarQube's "login" is a token. */
	return variable_is_secret(words) || key_matches(words, "*pass *pwd *psw *pw *passcode *sonar.login");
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
		/* As in "PRIVATE-TOKEN: ...". Without a hyphen it is more likely prose. */
		bool is_header = *after == ':' && memchr(text + 1, '-', length - 1);
		const char *value = *after == '=' || is_option || is_header
		                            ? after + 1 + strspn(after + 1, is_header ? " " : "\"'")
		                            : "";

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

/* curl -u NAME:PASSWORD */
static bool has_curl_login(const char *text)
{
	const char *curl = strstr(text, "curl ");
	const char *option = curl ? strstr(curl, " -u ") ?: strstr(curl, " --user ") : NULL;
	const char *login = option ? strchr(option + 1, ' ') + 1 : "";

	/* Not the format of `date -u`. */
	if (text_after(login, "+%"))
		return false;
	login += strcspn(login, ":" BLANKS);
	return *login == ':' && !strchr("$`\"'" BLANKS, login[1]);
}

static bool has_sshpass_literal(const char *text)
{
	while ((text = strstr(text, "sshpass -p"))) {
		text += strlen("sshpass -p");
		if (!strchr("$`", text[strspn(text, " \"'")]))
			return true;
	}
	return false;
}

/* Words change between letters and digits, or from small letters to capitals, much less often. */
static bool looks_random(const char *word, size_t length)
{
	size_t changes = 0;

	for (size_t i = 1; i < length; i++)
		changes += !isdigit((unsigned char)word[i - 1]) != !isdigit((unsigned char)word[i]) ||
		           (islower((unsigned char)word[i - 1]) && isupper((unsigned char)word[i]));
	return length >= RANDOM_LENGTH_MIN && 4 * changes >= length;
}

/* Registries that take their token as a part of the path. */
static bool has_known_token_place(const char *url)
{
	static const char *const places[] = {
		"*.fury.io/????????????????????*/[!.]*",
		"dl.cloudsmith.io/????????????*/?*",
		"*packagecloud.io/priv/?*",
		"*myget.org/F/*/auth/?*",
		"*anaconda.*/t/?*",
		"npm.fontawesome.com/*-*-*-*-*",
	};

	for (size_t i = 0; i < COUNT_OF(places); i++)
		if (fnmatch(places[i], url, FNM_PATHNAME | FNM_LEADING_DIR | FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool has_random_word(const char *path)
{
	for (size_t length; *path; path += length ?: 1) {
		length = strspn(path, LETTERS_AND_DIGITS);
		bool is_commit = length == COMMIT_LENGTH && strspn(path, "0123456789abcdef") == length;

		if (!is_commit && looks_random(path, length))
			return true;
	}
	return false;
}

static bool has_token_in_path(const char *text)
{
	for (const char *at = text; (at = strstr(at, "//"));) {
		/* npm's keys have URLs without a scheme. Other slashes may be a certificate's. */
		bool is_url = at == text || strchr(":.\"'", at[-1]);
		AUTO_FREE char *url = must_strndup(at + 2, is_url ? strcspn(at + 2, ",|\"'" BLANKS) : 0);
		char *key = strstr(url, "/:");

		at += 2 + strlen(url);
		if (key)
			*key = '\0';
		/* The paths of files and of gists are full of hashes. */
		bool names_hashes = *url == '/' || text_after(url, "gist.github");
		if (has_known_token_place(url) || (!names_hashes && has_random_word(strchrnul(url, '/'))))
			return true;
	}
	return false;
}

bool value_holds_secret(const char *value)
{
	return has_token_shape(value) || has_secret_name(value, false) || has_curl_login(value) ||
	       has_token_in_path(value) || strcasestr(value, "authorization:") || strstr(value, "sshpass -p");
}

/* [export] NAME=LITERAL. Not a pattern, a path or a short word, which scripts give such names too. */
static bool assigns_secret(const char *line)
{
	line += strspn(line, " \t");
	line = text_after(line, "export ") ?: line;
	size_t length = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

	if (line[length] != '=')
		return false;
	AUTO_FREE char *name = must_strndup(line, length);
	const char *value = line + length + 1 + strspn(line + length + 1, "\"'");

	return !strchr("/~", *value) && strcspn(value, "$`[(\"'" BLANKS) >= LITERAL_LENGTH_MIN &&
	       key_sounds_secret(name);
}

bool script_holds_secret(const char *text)
{
	AUTO_FREE char *copy = must_strdup(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		/* Comments link to documents, whose ids look like tokens. */
		if (assigns_secret(line) || has_curl_login(line) || has_sshpass_literal(line) ||
		    (line[strspn(line, BLANKS)] != '#' && has_token_in_path(line)))
			return true;
	return has_token_shape(text);
}

bool text_mentions_secret(const char *text)
{
	AUTO_FREE char *plain = urls_without_logins(text);

	return !text_equals(plain, text) || has_token_shape(text) || has_token_in_path(text) ||
	       has_secret_name(text, true);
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
