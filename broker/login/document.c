#include "broker/login/document.h"

#include <time.h>

#include "broker/credentials.h"
#include "common/cleanup.h"

/* For a token that does not tell when it expires. If it goes sooner, a 401 will say so. */
#define ASSUMED_LIFE_SECONDS 3600
/* {"alg":"none","typ":"JWT"} */
#define UNSIGNED_JWT_HEADER "eyJhbGciOiJub25lIiwidHlwIjoiSldUIn0"

static json_t *tokens_of(const struct login *login)
{
	return login->format->object ? json_object_get(login->document, login->format->object)
	                             : login->document;
}

static const char *text_of(const json_t *object, const char *name)
{
	const char *text = name ? json_string_value(json_object_get(object, name)) : NULL;

	return text && *text ? text : NULL;
}

const char *login_access_token(const struct login *login)
{
	return text_of(tokens_of(login), login->format->access)
	               ?: text_of(login->document, login->format->api_key);
}

const char *login_refresh_token(const struct login *login)
{
	return text_of(tokens_of(login), login->format->refresh);
}

/* An empty object if the token is no JWT. */
static json_t *claims_of(const char *token)
{
	const char *dot = token ? strchr(token, '.') : NULL;
	AUTO_FREE char *text = dot ? base64_decode(dot + 1, strcspn(dot + 1, ".")) : NULL;
	AUTO(release_json) json_t *claims = text ? json_loads(text, 0, NULL) : NULL;

	return json_is_object(claims) ? json_incref(claims) : json_object();
}

static int64_t whole_number(const json_t *number)
{
	double value = json_number_value(number);

	return value > 0 && value < 1e15 ? (int64_t)value : 0;
}

int64_t login_expiry(const struct login *login)
{
	if (login->format->expiry)
		return whole_number(json_object_get(tokens_of(login), login->format->expiry)) / 1000;

	AUTO(release_json) json_t *claims = claims_of(login_access_token(login));
	return whole_number(json_object_get(claims, "exp"));
}

static void set_text(json_t *object, const char *name, const char *text)
{
	if (name && text)
		json_object_set_new(object, name, json_string(text));
}

static void set_renewal_time(const struct login *login, int64_t now)
{
	char text[sizeof("YYYY-MM-DDTHH:MM:SSZ")];
	struct tm parts;

	if (gmtime_r(&(time_t){ now }, &parts) && strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts))
		set_text(login->document, login->format->renewed_at, text);
}

bool login_adopt(const struct login *login, const json_t *reply, int64_t now)
{
	const struct login_format *format = login->format;
	int64_t life = whole_number(json_object_get(reply, "expires_in")) ?: ASSUMED_LIFE_SECONDS;
	json_t *tokens = tokens_of(login);

	if (!text_of(reply, "access_token"))
		return false;
	set_text(tokens, format->access, text_of(reply, "access_token"));
	set_text(tokens, format->refresh, text_of(reply, "refresh_token"));
	set_text(tokens, format->identity, text_of(reply, "id_token"));
	if (format->expiry)
		json_object_set_new(tokens, format->expiry, json_integer((now + life) * 1000));
	set_renewal_time(login, now);
	return true;
}

/* A JWT with the real token's claims, which agents read, and the placeholder for a signature. */
static void set_stand_in(json_t *object, const char *name, const struct login *login, const char *real)
{
	AUTO(release_json) json_t *claims = claims_of(real);

	if (!real)
		return;
	/* So each renewal gives another token, as an agent expects. */
	if (!json_object_get(claims, "exp") && login_expiry(login))
		json_object_set_new(claims, "exp", json_integer(login_expiry(login)));

	AUTO_FREE char *text = json_dumps(claims, JSON_COMPACT), *payload = base64_encode(text ?: "{}");
	payload[strcspn(payload, "=")] = '\0';
	for (char *next = payload; *next; next++)
		*next = *next == '+' ? '-' : *next == '/' ? '_' : *next;

	AUTO_FREE char *token =
	        must_format(UNSIGNED_JWT_HEADER ".%s.%s", payload, placeholder_of(login->format->agent).text);
	set_text(object, name, token);
}

static void copy_member(json_t *to, const json_t *from, const char *name)
{
	json_t *value = name ? json_object_get(from, name) : NULL;

	if (value)
		json_object_set(to, name, value);
}

json_t *login_for_jail(const struct login *login, int64_t now)
{
	const struct login_format *format = login->format;
	const struct login copy = { format, json_object() };
	struct placeholder placeholder = placeholder_of(format->agent);
	const json_t *real = tokens_of(login);

	for (const char *const *name = format->plain; *name; name++)
		copy_member(copy.document, login->document, *name);
	if (!text_of(real, format->access)) {
		set_text(copy.document, format->api_key, placeholder.text);
		return copy.document;
	}
	if (format->object)
		json_object_set_new(copy.document, format->object, json_object());

	json_t *tokens = tokens_of(&copy);
	for (const char *const *name = format->plain; *name; name++)
		copy_member(tokens, real, *name);
	copy_member(tokens, real, format->expiry);
	set_stand_in(tokens, format->access, login, text_of(real, format->access));
	set_stand_in(tokens, format->identity, login, text_of(real, format->identity));
	set_text(tokens, format->refresh, placeholder.text);
	set_renewal_time(&copy, now);
	return copy.document;
}

static void set_scope(json_t *reply, const json_t *tokens)
{
	AUTO(buffer_free) struct buffer scope = BUFFER_UP_TO(4096);
	const json_t *scopes = json_object_get(tokens, "scopes");

	for (size_t i = 0; i < json_array_size(scopes); i++)
		buffer_printf(&scope, "%s%s", i > 0 ? " " : "",
		              json_string_value(json_array_get(scopes, i)) ?: "");
	set_text(reply, "scope", scope.data ?: text_of(tokens, "scope"));
}

json_t *login_reply_for_jail(const struct login *login, int64_t now)
{
	const json_t *real = tokens_of(login);
	int64_t expiry = login_expiry(login);
	json_t *reply = json_object();

	set_stand_in(reply, "access_token", login, login_access_token(login));
	set_stand_in(reply, "id_token", login, text_of(real, login->format->identity));
	set_text(reply, "refresh_token", placeholder_of(login->format->agent).text);
	set_text(reply, "token_type", "Bearer");
	json_object_set_new(reply, "expires_in",
	                    json_integer(expiry > now ? expiry - now : ASSUMED_LIFE_SECONDS));
	set_scope(reply, real);
	return reply;
}
