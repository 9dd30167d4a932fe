#include "common/secret_shapes.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/placeholder.h"

#define BASE64_URL "-_"
#define OPAQUE "-_.~+/=%"

/* Of two rows that fit, the first wins. */
const struct secret_shape secret_shapes[] = {
	{ "sk-ant-", "anthropic-key", BASE64_URL, SECRET_TOKEN, 16, 0 },
	{ "sk-or-v1-", "openrouter-key", "", SECRET_TOKEN, 32, 0 },
	{ "sk-proj-", "openai-key", BASE64_URL, SECRET_TOKEN, 16, 0 },
	{ "sk-svcacct-", "openai-key", BASE64_URL, SECRET_TOKEN, 16, 0 },
	{ "sk-admin-", "openai-key", BASE64_URL, SECRET_TOKEN, 16, 0 },
	{ "sk-", "openai-key", "", SECRET_TOKEN, 32, 0 },
	{ "AIza", "google-key", BASE64_URL, SECRET_TOKEN, 35, 35 },
	{ "ya29.", "google-token", "-_.", SECRET_TOKEN, 20, 0 },
	{ "GOCSPX-", "google-token", BASE64_URL, SECRET_TOKEN, 20, 0 },
	{ "xai-", "xai-key", "", SECRET_TOKEN, 40, 0 },
	{ "gsk_", "groq-key", "", SECRET_TOKEN, 40, 0 },
	{ "hf_", "huggingface-token", "", SECRET_TOKEN, 30, 0 },
	{ "ghp_", "github-token", "", SECRET_TOKEN, 30, 0 },
	{ "gho_", "github-token", "", SECRET_TOKEN, 30, 0 },
	{ "ghu_", "github-token", "", SECRET_TOKEN, 30, 0 },
	{ "ghs_", "github-token", "", SECRET_TOKEN, 30, 0 },
	{ "ghr_", "github-token", "", SECRET_TOKEN, 30, 0 },
	{ "github_pat_", "github-token", "_", SECRET_TOKEN, 30, 0 },
	{ "glpat-", "gitlab-token", BASE64_URL, SECRET_TOKEN, 20, 0 },
	{ "AKIA", "aws-key", "", SECRET_TOKEN, 16, 16 },
	{ "ASIA", "aws-key", "", SECRET_TOKEN, 16, 16 },
	{ "npm_", "npm-token", "", SECRET_TOKEN, 36, 36 },
	{ "pypi-AgE", "pypi-token", BASE64_URL, SECRET_TOKEN, 40, 0 },
	{ "dckr_pat_", "docker-token", BASE64_URL, SECRET_TOKEN, 20, 0 },
	{ "xoxb-", "slack-token", "-", SECRET_TOKEN, 20, 0 },
	{ "xoxp-", "slack-token", "-", SECRET_TOKEN, 20, 0 },
	{ "xapp-", "slack-token", "-", SECRET_TOKEN, 20, 0 },
	{ "sk_live_", "stripe-key", "", SECRET_TOKEN, 20, 0 },
	{ "rk_live_", "stripe-key", "", SECRET_TOKEN, 20, 0 },
	{ "hvs.", "vault-token", BASE64_URL, SECRET_TOKEN, 24, 0 },
	{ "AGE-SECRET-KEY-1", "private-key", "", SECRET_TOKEN, 50, 0 },
	{ "-----BEGIN ", "private-key", "+/=\\\r\n\t :,|#>._", SECRET_PRIVATE_KEY, 20, 0 },
	{ "eyJ", "jwt", BASE64_URL, SECRET_JWT, 8, 0 },

	{ "://", "url-password", "-_.~%!$&*+;=^", SECRET_USERINFO, 1, 256 },
	{ "key=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "apikey=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "Key=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "token=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "Token=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "secret=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "password=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "auth=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "sig=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "signature=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },
	{ "Signature=", "url-key", OPAQUE, SECRET_PARAMETER, SECRET_LENGTH_MIN, 0 },

	{ "access_token", "credential", OPAQUE, SECRET_LOGIN, SECRET_LENGTH_MIN, 0 },
	{ "refresh_token", "credential", OPAQUE, SECRET_LOGIN, SECRET_LENGTH_MIN, 0 },
	{ "id_token", "credential", OPAQUE, SECRET_LOGIN, SECRET_LENGTH_MIN, 0 },
	{ "client_secret", "credential", OPAQUE, SECRET_LOGIN, SECRET_LENGTH_MIN, 0 },
	{ "code_verifier", "credential", OPAQUE, SECRET_LOGIN, SECRET_LENGTH_MIN, 0 },
	{ "_token", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "_TOKEN", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "Token", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "_secret", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "_SECRET", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "api_key", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "apiKey", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "_access_key", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "AccessKey", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "_KEY", "credential", OPAQUE, SECRET_ASSIGNED, 16, 0 },
	{ "password", "credential", OPAQUE "!@#*", SECRET_ASSIGNED, 8, 0 },
	{ "PASSWORD", "credential", OPAQUE "!@#*", SECRET_ASSIGNED, 8, 0 },
	{ "Bearer ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "bearer ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "n: Basic ", "credential", "+/=", SECRET_INTRODUCED, 8, 0 },
	{ "n: basic ", "credential", "+/=", SECRET_INTRODUCED, 8, 0 },
	{ "N: Basic ", "credential", "+/=", SECRET_INTRODUCED, 8, 0 },
	{ "N: basic ", "credential", "+/=", SECRET_INTRODUCED, 8, 0 },
	{ "N: token ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "n: token ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "api-key: ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "Api-Key: ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "API-Key: ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "API-KEY: ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "-token: ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "-Token: ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "-TOKEN: ", "credential", OPAQUE, SECRET_INTRODUCED, 12, 0 },
	{ "cookie: ", "credential", OPAQUE ":|", SECRET_COOKIES, 8, 0 },
	{ "Cookie: ", "credential", OPAQUE ":|", SECRET_COOKIES, 8, 0 },
};
const size_t secret_shape_count = COUNT_OF(secret_shapes);
_Static_assert(COUNT_OF(secret_shapes) <= SECRET_SHAPES_MAX, "a shape's number must fit in a slot");

enum {
	VALUE_MAX = 8192,
	LABEL_MAX = 64,
	PEM_PREAMBLE_MAX = 256,
	/* Less than this of a value that was cut gives nothing away. */
	CUT_VALUE_MIN = 4,
};

/* NUL outside the text. An index that wrapped below 0 is outside too. */
static char byte_at(const struct secret_text *text, size_t at)
{
	return at < text->length ? text->bytes[at] : '\0';
}

static bool stands_at(const struct secret_text *text, size_t at, const char *word)
{
	for (; *word; word++, at++)
		if (byte_at(text, at) != *word)
			return false;
	return true;
}

static bool is_one_of(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

/* Not isalnum(), which follows the locale. */
static bool is_word_byte(char byte, const char *punctuation)
{
	return (unsigned)((byte | 0x20) - 'a') < 26 || isdigit((uint8_t)byte) || is_one_of(byte, punctuation);
}

static size_t skip_word(const struct secret_text *text, size_t at, const char *punctuation, size_t max)
{
	size_t end = at;

	while (end - at < max && is_word_byte(byte_at(text, end), punctuation))
		end++;
	return end;
}

static size_t skip_any(const struct secret_text *text, size_t at, const char *set)
{
	size_t end = at;

	while (end - at < 8 && is_one_of(byte_at(text, end), set))
		end++;
	return end;
}

/* The letters and digits that end \n, %20, \u003d or a terminal's colour code are not part of a word. */
static bool starts_word(const struct secret_text *text, size_t at, const char *punctuation)
{
	if (!is_word_byte(byte_at(text, at - 1), punctuation))
		return true;
	if (byte_at(text, at - 2) == '\\' || byte_at(text, at - 3) == '%' || stands_at(text, at - 6, "\\u"))
		return true;
	return byte_at(text, at - 1) == 'm' &&
	       (byte_at(text, at - 2) == '[' || is_one_of(byte_at(text, at - 3), "[;") ||
	        is_one_of(byte_at(text, at - 4), "[;"));
}

static bool was_cut_at(const struct secret_text *text, size_t at)
{
	return text->cut && at == text->length;
}

/* Each find_*() returns where the secret ends, or 0. `after` is where the prefix ends. */
static size_t find_value(const struct secret_shape *shape, const struct secret_text *text, size_t start)
{
	size_t end = skip_word(text, start, shape->punctuation, shape->max ? shape->max + 1U : VALUE_MAX);

	if (shape->max && end - start > shape->max)
		return 0;
	return end - start >= (was_cut_at(text, end) ? CUT_VALUE_MIN : shape->min) ? end : 0;
}

/* After a mere label, a value must look random: YOUR_TOKEN_HERE and getPassword do not. */
static size_t find_random_value(const struct secret_shape *shape, const struct secret_text *text,
                                size_t start)
{
	size_t sample_end = skip_word(text, start, shape->punctuation, LABEL_MAX), case_changes = 0;

	for (size_t at = start; at < sample_end; at++) {
		case_changes += islower((uint8_t)text->bytes[at]) && isupper((uint8_t)byte_at(text, at + 1));
		if (isdigit((uint8_t)text->bytes[at]) ||
		    (case_changes > 2 && case_changes * 6 > sample_end - start))
			return find_value(shape, text, start);
	}
	return 0;
}

static size_t find_jwt(const struct secret_shape *shape, const struct secret_text *text, size_t after)
{
	size_t header_end = skip_word(text, after, shape->punctuation, VALUE_MAX / 2);

	if (header_end - after < shape->min || !stands_at(text, header_end, ".eyJ"))
		return 0;
	size_t end = skip_word(text, header_end + 1, shape->punctuation, VALUE_MAX - (header_end - after));
	if (byte_at(text, end) == '.')
		return skip_word(text, end + 1, shape->punctuation, VALUE_MAX + 512 - (end - after));
	return end;
}

/* The lines may be escaped, numbered or quoted, and the footer may be missing. */
static size_t find_private_key(const struct secret_shape *shape, const struct secret_text *text, size_t after,
                               size_t *start)
{
	size_t title_end = skip_word(text, after, " ", LABEL_MAX), run = 0, end = 0;

	if (!memmem(text->bytes + after, title_end - after, "PRIVATE KEY", strlen("PRIVATE KEY")) ||
	    !stands_at(text, title_end, "-----"))
		return 0;
	*start = title_end + strlen("-----");
	for (size_t at = *start; at - *start < (end ? VALUE_MAX : PEM_PREAMBLE_MAX); at++) {
		char byte = byte_at(text, at);

		if (byte == '-' ? stands_at(text, at, "-----")
		                : (uint8_t)byte < 0x80 && !is_word_byte(byte, shape->punctuation))
			break;
		run = is_word_byte(byte, "+/=") ? run + 1 : 0;
		if (run >= (end ? 1U : shape->min))
			end = at + 1;
	}
	return end;
}

static bool ends_parameter_name(const struct secret_text *text, size_t at)
{
	size_t name = at;

	if (islower((uint8_t)text->bytes[at]) && !starts_word(text, at, ""))
		return false;
	while (at - name < LABEL_MAX && is_word_byte(byte_at(text, name - 1), "-_"))
		name--;
	return is_one_of(byte_at(text, name - 1), "?&") || stands_at(text, name - 5, "&amp;") ||
	       stands_at(text, name - 1, "\\u0026");
}

static size_t find_userinfo(const struct secret_shape *shape, const struct secret_text *text, size_t after,
                            size_t *start)
{
	size_t user_end = skip_word(text, after, shape->punctuation, shape->max);

	if (byte_at(text, user_end) != ':')
		return 0;
	*start = user_end + 1;
	size_t end = skip_word(text, *start, shape->punctuation, shape->max);
	return end > *start && byte_at(text, end) == '@' ? end : 0;
}

/* With spaces and no quotes it is more likely code than data. */
static size_t find_assigned(const struct secret_shape *shape, const struct secret_text *text, size_t after,
                            size_t *start)
{
	size_t sign = skip_any(text, after, "\\\"' ");

	if (!is_one_of(byte_at(text, sign), ":="))
		return 0;
	*start = skip_any(text, sign + 1, "\\\"' ");
	if (!is_one_of(byte_at(text, *start - 1), *start == after + 1 ? "=" : "\"'"))
		return 0;
	/* Code passes arguments by these names too. */
	if (shape->form == SECRET_LOGIN &&
	    (*start > after + 1 || !is_one_of(byte_at(text, after - strlen(shape->prefix) - 1), "( ")))
		return find_value(shape, text, *start);
	/* A path says where a secret is. */
	if (is_one_of(byte_at(text, *start), "/.~"))
		return 0;
	return find_random_value(shape, text, *start);
}

static size_t find_cookies(const struct secret_shape *shape, const struct secret_text *text, size_t after)
{
	size_t end = after;

	for (size_t at = after; at - after < VALUE_MAX; at = skip_any(text, end, "; ")) {
		size_t pair_end = skip_word(text, at, shape->punctuation, VALUE_MAX - (at - after));

		if (!memchr(text->bytes + at, '=', pair_end - at))
			break;
		end = pair_end;
		if (byte_at(text, end) != ';')
			break;
	}
	return end - after >= shape->min ? end : 0;
}

static size_t find_secret(const struct secret_shape *shape, const struct secret_text *text, size_t at,
                          size_t *start)
{
	size_t after = at + strlen(shape->prefix);

	*start = shape->form == SECRET_TOKEN || shape->form == SECRET_JWT ? at : after;
	switch (shape->form) {
	case SECRET_TOKEN:
		return starts_word(text, at, "") ? find_value(shape, text, after) : 0;
	case SECRET_JWT:
		return starts_word(text, at, shape->punctuation) ? find_jwt(shape, text, after) : 0;
	case SECRET_PRIVATE_KEY:
		return find_private_key(shape, text, after, start);
	case SECRET_PARAMETER:
		return ends_parameter_name(text, at) ? find_value(shape, text, after) : 0;
	case SECRET_USERINFO:
		return find_userinfo(shape, text, after, start);
	case SECRET_LOGIN:
	case SECRET_ASSIGNED:
		return find_assigned(shape, text, after, start);
	case SECRET_INTRODUCED:
		return find_random_value(shape, text, after);
	case SECRET_COOKIES:
		return find_cookies(shape, text, after);
	}
	return 0;
}

bool secret_shape_match(const struct secret_shape *shape, const struct secret_text *text, size_t at,
                        struct secret *secret)
{
	if (!stands_at(text, at, shape->prefix))
		return false;
	*secret = (struct secret){ .name = shape->kind, .label = at };
	if (shape->form == SECRET_TOKEN || shape->form == SECRET_JWT || shape->form == SECRET_PRIVATE_KEY)
		secret->shape = shape->kind;
	secret->end = find_secret(shape, text, at, &secret->start);
	return secret->end > 0 && !is_placeholder(text->bytes + secret->start, secret->end - secret->start);
}

const char *secret_shape_of(const char *value)
{
	struct secret_text text = { value, strlen(value), false };
	struct secret secret;

	for (size_t i = 0; i < secret_shape_count; i++)
		if (secret_shape_match(&secret_shapes[i], &text, 0, &secret))
			return secret.shape;
	return NULL;
}
