#include "broker/credentials.h"

#include <openssl/evp.h>

#include "common/broker_protocol.h"
#include "common/cleanup.h"

static const char *const kind_names[] = {
	[CREDENTIAL_VARIABLE] = BINDING_VARIABLE,
	[CREDENTIAL_LOGIN] = BINDING_LOGIN,
	[CREDENTIAL_GIT] = BINDING_GIT,
	[CREDENTIAL_REGISTRY] = BINDING_REGISTRY,
};

char *base64_encode(const char *text)
{
	char *encoded = must_calloc(strlen(text) / 3 + 2, 4);

	EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)text, (int)strlen(text));
	return encoded;
}

char *base64_decode(const char *text, size_t length)
{
	AUTO_FREE char *padded = must_format("%.*s%.*s", (int)length, text, (int)(-length % 4), "===");
	AUTO_FREE char *decoded = must_calloc(length + 4, 1);

	for (char *next = padded; *next; next++)
		*next = *next == '-' ? '+' : *next == '_' ? '/' : *next;
	/* Padding comes out as NULs. */
	int size = EVP_DecodeBlock((unsigned char *)decoded, (unsigned char *)padded, (int)strlen(padded));
	return size >= 0 && strlen(decoded) == strcspn(padded, "=") * 3 / 4 ? take_pointer(&decoded) : NULL;
}

char *basic_decode(const char *value)
{
	if (strncasecmp(value, "Basic ", strlen("Basic ")) != 0)
		return NULL;
	value += strlen("Basic ");
	value += strspn(value, " ");
	return base64_decode(value, strlen(value));
}

char *basic_encode(const char *user, const char *password)
{
	AUTO_FREE char *pair = must_format("%s:%s", user, password), *encoded = base64_encode(pair);

	return must_format("Basic %s", encoded);
}

static bool is_long_enough(const char *secret)
{
	return strlen(secret) >= SECRET_LENGTH_MIN;
}

/* A server may echo the header, or what it found inside. */
static void list_authorization(struct scrub_list *secrets, const char *value, const char *placeholder)
{
	const char *token = strchr(value, ' ') ? strchr(value, ' ') + 1 : value;
	AUTO_FREE char *user = basic_decode(value);
	char *password = user;

	if (is_long_enough(token))
		scrub_list_add(secrets, token, placeholder);
	if (!strsep(&password, ":") || !password)
		return;
	/* GitHub also takes a token as the user's name. */
	const char *secret = !*password || text_equals(password, "x-oauth-basic") ? user : password;
	if (is_long_enough(secret))
		scrub_list_add(secrets, secret, placeholder);
}

int credentials_set(struct credentials *credentials, enum credential_kind kind, const char *name,
                    const char *value, struct error *error)
{
	for (const char *next = value; *next; next++)
		if ((unsigned char)*next < ' ' || *next == 0x7f)
			return FAIL(error, EINVAL, "the credential of %s has a control character", name);
	if (!is_long_enough(value))
		return FAIL(error, EINVAL,
		            "the credential of %s has under %d characters, too few to find where a server "
		            "echoes it",
		            name, SECRET_LENGTH_MIN);
	for (struct credential *each = credentials->items; each < credentials->items + credentials->count;
	     each++) {
		if (each->kind != kind || !text_equals(each->name, name) ||
		    (each->value && text_equals(each->value, value)))
			continue;
		free(each->value);
		each->value = must_strdup(value);
		if (kind == CREDENTIAL_GIT || kind == CREDENTIAL_REGISTRY)
			list_authorization(&credentials->secrets, value, each->placeholder.text);
		else
			scrub_list_add(&credentials->secrets, value, each->placeholder.text);
	}
	return 0;
}

static int set_path(struct credential *credential, const char *written, struct error *error)
{
	AUTO(request_path_free) struct request_path path = { 0 };
	const char *problem = request_path_parse(*written ? written : "/", &path);

	if (problem)
		return FAIL(error, EINVAL, "the registry %s: %s", credential->name, problem);
	credential->path =
	        must_strndup(path.decoded, strlen(path.decoded) - text_ends_with(path.decoded, "/"));
	return 0;
}

static int add_binding(struct credentials *credentials, const struct broker_binding *binding,
                       struct error *error)
{
	enum credential_kind kind = 0;

	if (text_equals(binding->kind, BINDING_AUTHORITY)) {
		strings_add(&credentials->authorities, binding->path);
		return 0;
	}
	while (kind < COUNT_OF(kind_names) && !text_equals(kind_names[kind], binding->kind))
		kind++;
	if (kind == COUNT_OF(kind_names))
		return FAIL(error, EPROTO, "a binding of an unknown kind");
	credentials->items = must_grow(credentials->items, credentials->count, sizeof(*credentials->items));

	struct credential *credential = &credentials->items[credentials->count++];
	*credential = (struct credential){ .kind = kind,
		                           .name = must_strdup(binding->name),
		                           .placeholder = placeholder_of(binding->name) };
	int r = broker_host_parse(binding->host, &credential->host, error);
	if (r < 0 || (kind == CREDENTIAL_REGISTRY && (r = set_path(credential, binding->path, error)) < 0))
		return r;
	if (kind == CREDENTIAL_GIT) {
		credential->path = must_strdup(binding->path);
		return 0;
	}
	if (kind != CREDENTIAL_LOGIN)
		return credentials_set(credentials, kind, binding->name, binding->value, error);
	credentials->login = login_format_of(binding->name);
	if (!credentials->login_folder) {
		credentials->login_folder = must_strdup(binding->value);
		credentials->moved_file = must_strdup(binding->path);
	}
	return credentials->login ? 0 : FAIL(error, EPROTO, "a login of an unknown agent");
}

int credentials_parse(struct credentials *credentials, const char *bytes, size_t length, struct error *error)
{
	struct cursor entries = CURSOR_OVER(bytes, length);
	int r = 0;

	while (r == 0 && entries.left > 0) {
		struct broker_binding binding = broker_binding_next(&entries);

		r = entries.overrun ? FAIL(error, EPROTO, "the bindings are cut short")
		                    : add_binding(credentials, &binding, error);
	}
	return r;
}

void credentials_free(struct credentials *credentials)
{
	for (size_t i = 0; i < credentials->count; i++) {
		free(credentials->items[i].name);
		free(credentials->items[i].value);
		free(credentials->items[i].path);
	}
	free(credentials->items);
	free(credentials->login_folder);
	free(credentials->moved_file);
	strings_free(&credentials->authorities);
	scrub_list_free(&credentials->secrets);
}
