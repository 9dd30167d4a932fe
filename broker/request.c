#include "broker/request.h"

#include <ctype.h>

#include "common/cleanup.h"
#include "common/secret_spellings.h"

#define SCHEME_LENGTH_MAX 20

/* A credential goes into these and no others. A server may store or show any other header. */
static const char *const credential_fields[] = {
	"authorization",   "x-api-key",      "x-goog-api-key",
	"api-key",         "apikey",         "private-token",
	"job-token",       "deploy-token",   "circle-token",
	"x-auth-token",    "x-access-token", "x-vault-token",
	"x-jfrog-art-api", "dd-api-key",     "dd-application-key",
	"x-figma-token",   "x-nuget-apikey", NULL,
};

/* With these, a server acts on another method, path or host than the one that was judged. */
static const char *const overriding_fields[] = {
	"x-http-method-override", "x-http-method",      "x-method-override", "x-original-url",
	"x-rewrite-url",          "x-forwarded-host",   "forwarded",         "x-original-method",
	"x-original-uri",         "x-forwarded-method", "x-forwarded-uri",   NULL,
};
static const char *const overriding_parameters[] = { "_method", ".method", "$httpmethod", "$httpheaders",
	                                             NULL };
static const char *const range_fields[] = { "range", "request-range", NULL };
static const char *const credential_parameters[] = {
	"key", "$key", "api-key", "apikey", "access-token", "oauth-token", "bearer-token", NULL,
};

/* The next credential that is bound to this host, or NULL. `previous` is NULL at first. */
static const struct credential *next_bound(const struct destination *destination,
                                           const struct credential *previous)
{
	const struct credentials *all = destination->credentials;

	for (size_t i = previous ? (size_t)(previous - all->items) + 1 : 0; i < all->count; i++)
		if (broker_host_matches(destination->policy, &all->items[i].host, destination->host,
		                        destination->port))
			return &all->items[i];
	return NULL;
}

static bool has_credential_of_kind(const struct destination *destination, enum credential_kind kind)
{
	for (const struct credential *credential = NULL; (credential = next_bound(destination, credential));)
		if (credential->kind == kind)
			return true;
	return false;
}

bool destination_serves_archives(const struct destination *destination)
{
	return has_credential_of_kind(destination, CREDENTIAL_GIT) ||
	       has_credential_of_kind(destination, CREDENTIAL_REGISTRY);
}

/* Under --broker, such a host takes no credential but the user's. */
static bool is_provider(const struct destination *destination)
{
	const enum key keys[] = { KEY_PROVIDER, KEY_PROVIDER_URL };
	const struct rule *rule;

	for (size_t i = 0; i < COUNT_OF(keys) && policy_find(destination->policy, KEY_BROKER); i++)
		FOR_EACH_RULE(rule, destination->policy, keys[i])
			if (broker_host_matches(destination->policy, rule->host, destination->host,
			                        destination->port))
				return true;
	return false;
}

/* The credential that `token` stands for. A login's placeholder is the signature of a JWT. */
static const struct credential *find_by_placeholder(const struct destination *destination, const char *token)
{
	for (const struct credential *credential = NULL;
	     (credential = next_bound(destination, credential));) {
		const char *last_part = strrchr(token, '.');
		bool is_login = credential->kind == CREDENTIAL_LOGIN;

		if ((is_login || credential->kind == CREDENTIAL_VARIABLE) &&
		    text_equals(is_login && last_part ? last_part + 1 : token, credential->placeholder.text))
			return credential;
	}
	return NULL;
}

/* What follows a scheme and one space, or else the whole value. A longer lead would let the jail push the
 * credential across the place where a server cuts its echo short, and a part of a value is not recognised. */
static const char *after_scheme(const char *value)
{
	size_t length = strcspn(value, " ");

	return value[length] && length <= SCHEME_LENGTH_MAX ? value + length + 1 : value;
}

/* Finds a placeholder that stands alone, after a scheme, or as one half of a Basic pair. If `swapped` is
 * given, it gets the field's value with the credential in that place. */
static const struct credential *find_presented(const struct destination *destination, const char *value,
                                               char **swapped)
{
	const char *token = after_scheme(value);
	const struct credential *found = find_by_placeholder(destination, token);

	if (found) {
		if (swapped)
			*swapped = must_format("%.*s%s", (int)(token - value), value, found->value);
		return found;
	}

	AUTO_FREE char *user = basic_decode(value);
	char *password = user;
	if (!strsep(&password, ":") || !password)
		return NULL;
	if ((found = find_by_placeholder(destination, password)) && swapped)
		*swapped = basic_encode(user, found->value);
	if (!found && (found = find_by_placeholder(destination, user)) && swapped)
		*swapped = basic_encode(found->value, password);
	return found;
}

static bool has_parameter(const char *target, const char *const *names)
{
	const char *query = strchr(target, '?');

	for (; query; query = strpbrk(query + 1, "&;")) {
		AUTO_FREE char *written = must_strndup(query + 1, strcspn(query + 1, "=&;"));
		AUTO_FREE char *name = percent_decode(written);

		if (field_is_among(name, names))
			return true;
	}
	return false;
}

static bool only_reads(const struct http_head *head)
{
	return text_equals(head->method, "GET") || text_equals(head->method, "HEAD");
}

static bool has_body(const struct http_head *head)
{
	return head->framing == FRAMING_CHUNKS || head->length > 0;
}

static bool names_destination(const struct destination *destination, const char *authority)
{
	struct host_pattern host;
	struct error unused;

	return broker_host_parse(authority, &host, &unused) == 0 &&
	       host_pattern_matches_name(&host, destination->host) &&
	       (!host.port || host.port == destination->port);
}

static const char *check_form(const struct destination *destination, const struct http_head *head)
{
	const char *host = fields_get(&head->fields, "host");

	if (text_equals(head->method, "CONNECT") || text_equals(head->method, "TRACE"))
		return "CONNECT and TRACE are not passed on";
	if (buffer_text(&head->line)[0] != '/')
		return "the target is not a path";
	if (fields_count(&head->fields, "host") != 1 || !names_destination(destination, host))
		return "the Host header does not name the host of this connection";
	for (struct field field = { 0 }; fields_next(&head->fields, &field);) {
		if (field_is_among(field.name, overriding_fields))
			return "a header overrides the request's method, path or host";
		if (field_is_among(field.name, credential_fields) &&
		    fields_count(&head->fields, field.name) > 1)
			return "a credential header is repeated";
	}
	return NULL;
}

static const char *check_credentials(const struct destination *destination, const struct http_head *head,
                                     struct ruling *ruling)
{
	bool takes_only_ours = is_provider(destination);

	for (struct field field = { 0 }; fields_next(&head->fields, &field);) {
		if (!field_is_among(field.name, credential_fields) || !*field.value)
			continue;
		const struct credential *credential = find_presented(destination, field.value, NULL);
		if (!credential && takes_only_ours)
			return "this host takes only the credential that the broker holds for it";
		if (credential && !destination->is_tls)
			return "a credential is sent only over TLS";
		ruling->presents_credential |= credential != NULL;
		ruling->uses_login |= credential && credential->kind == CREDENTIAL_LOGIN;
	}
	if (!takes_only_ours)
		return NULL;
	if (provider_path_mints_keys(ruling->path.decoded))
		return "this path makes new credentials";
	if (has_parameter(head->line.data, credential_parameters))
		return "this host takes no credential in a URL";
	/* This is how a browser gives OpenAI a key. */
	for (struct field field = { 0 }; fields_next(&head->fields, &field);)
		if (field_is(field.name, "sec-websocket-protocol") && strcasestr(field.value, "api-key"))
			return "this host takes no credential in a subprotocol";
	/* A body can carry a credential of its own, and an upload's URL can be one. */
	if (!ruling->presents_credential && (has_body(head) || ruling->asks_websocket))
		return "this host takes data only with the credential that the broker holds for it";
	return NULL;
}

static const struct credential *find_added(const struct destination *destination,
                                           const struct http_head *head, const struct request *request)
{
	const struct rule *repository = policy_find_repository(destination->policy, request);
	const char *own = fields_get(&head->fields, "authorization");
	const struct credential *best = NULL;

	/* An LFS server hands out a token of its own for each transfer. */
	if (repository && own && strncasecmp(own, "Basic ", strlen("Basic ")) != 0 &&
	    strstr(request->path->decoded, "lfs/"))
		return NULL;
	for (const struct credential *credential = NULL;
	     (credential = next_bound(destination, credential));) {
		if (credential->kind == CREDENTIAL_GIT && repository &&
		    text_equals(credential->name, repository->value))
			return credential;
		if (credential->kind == CREDENTIAL_REGISTRY &&
		    (!own || text_ends_with(own, credential->placeholder.text)) && only_reads(head) &&
		    request_path_after(request->path->decoded, credential->path) &&
		    (!best || strlen(credential->path) > strlen(best->path)))
			best = credential;
	}
	return best;
}

static bool renews_login(const struct destination *destination, const struct request *request)
{
	const struct login_format *login = destination->credentials->login;

	return login && destination->is_tls && text_equals(request->method, "POST") &&
	       text_equals(destination->host, login->token_host) &&
	       text_equals(request->path->decoded, login->token_path);
}

static const char *check_path(const struct destination *destination, const struct http_head *head,
                              struct ruling *ruling)
{
	const struct request request = { head->method, destination->host, destination->port, &ruling->path };
	const char *problem = request_path_parse(head->line.data, &ruling->path);
	bool is_limited = policy_limits_requests(destination->policy, destination->host, destination->port) ||
	                  is_provider(destination);

	if (!problem && (has_parameter(head->line.data, overriding_parameters) ||
	                 has_parameter(head->line.data, overriding_fields)))
		problem = "a parameter overrides the request's method";
	/* A server that ignores such a body would take it for the next request. */
	if (!problem && only_reads(head) && has_body(head))
		problem = "a GET or HEAD request has a body";
	if (problem) {
		request_path_free(&ruling->path);
		is_limited |= has_credential_of_kind(destination, CREDENTIAL_GIT) &&
		              (has_body(head) || !only_reads(head));
		return is_limited ? problem : NULL;
	}
	ruling->renews_login = renews_login(destination, &request);
	if (ruling->renews_login)
		return NULL;

	struct verdict verdict = policy_judge_request(destination->policy, &request);
	ruling->is_grantable =
	        !verdict.allowed && is_limited && !has_credential_of_kind(destination, CREDENTIAL_GIT);
	ruling->added = destination->is_tls ? find_added(destination, head, &request) : NULL;
	return verdict.allowed ? NULL : verdict.reason;
}

/* Rack takes a body without a type for a form too. */
static bool may_be_form(const struct http_head *head)
{
	const char *type = fields_get(&head->fields, "content-type");

	return !type || fields_count(&head->fields, "content-type") > 1 || !isalpha((unsigned char)*type) ||
	       strcasestr(type, "urlencoded") || strcasestr(type, "multipart");
}

struct ruling request_judge(const struct destination *destination, const struct http_head *head)
{
	const char *upgrade = fields_get(&head->fields, "upgrade");
	struct ruling ruling = {
		.asks_websocket = upgrade && strcasecmp(upgrade, "websocket") == 0 &&
		                  text_equals(head->method, "GET") && !has_body(head),
	};

	ruling.refusal = check_form(destination, head) ?: check_path(destination, head, &ruling);
	if (!ruling.refusal && !ruling.renews_login)
		ruling.refusal = check_credentials(destination, head, &ruling);
	ruling.scans_form = text_equals(head->method, "POST") && may_be_form(head) &&
	                    policy_limits_requests(destination->policy, destination->host, destination->port);
	return ruling;
}

const char *request_judge_body(struct ruling *ruling, const char *bytes, size_t length)
{
	return ruling->scans_form && form_overrides_method(&ruling->form, bytes, length)
	               ? "the form's field _method overrides the request's method"
	               : NULL;
}

void ruling_free(struct ruling *ruling)
{
	request_path_free(&ruling->path);
	*ruling = (struct ruling){ 0 };
}

static void put_field(const struct destination *destination, const struct field *field, bool with_credentials,
                      struct buffer *out)
{
	AUTO_FREE char *swapped = NULL;

	/* A compressed frame could hide an echo. A cookie is a credential that is not ours. */
	if (field_is_hop_by_hop(field->name) || field_is(field->name, "sec-websocket-extensions") ||
	    (field_is(field->name, "cookie") && is_provider(destination)))
		return;
	/* The broker must unpack each answer, and the other codings can take megabytes a stream. */
	if (field_is(field->name, "accept-encoding")) {
		http_put_field(out, field->name, strcasestr(field->value, "gzip") ? "gzip" : "identity");
		return;
	}
	bool is_ours = field_is_among(field->name, credential_fields) &&
	               find_presented(destination, field->value, with_credentials ? &swapped : NULL);
	/* The record would take a placeholder in a Basic pair for somebody's secret. */
	http_put_field(out, field->name, swapped ?: is_ours ? "" : field->value);
}

void request_put_head(const struct destination *destination, const struct http_head *head,
                      const struct ruling *ruling, bool with_credentials, struct buffer *out)
{
	const struct credential *added = with_credentials ? ruling->added : NULL;

	buffer_printf(out, "%s %s HTTP/1.%d\r\n", head->method, ruling->path.target ?: head->line.data,
	              !head->is_version_1_0);
	for (struct field field = { 0 }; fields_next(&head->fields, &field);) {
		/* Ranges would fetch an echo in pieces too short to recognise. Any server may ignore them. */
		if (ruling->presents_credential && field_is_among(field.name, range_fields))
			continue;
		if (!added || !field_is(field.name, "authorization"))
			put_field(destination, &field, with_credentials, out);
	}
	if (added)
		http_put_field(out, "Authorization", added->value);
	if (ruling->asks_websocket)
		buffer_append_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	else if (!head->keeps_alive)
		http_put_field(out, "Connection", "close");
	http_end_head(out, head->framing, head->length);
}
