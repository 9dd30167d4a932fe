/* A secret may go to its own host, and only as the login. Anywhere else in a request it is data, which the
 * host may publish or hand to another account: a token in a gist is leaked, although it went to GitHub. */
#include "decode/alerts.h"

#include <string.h>

#include "common/alert.h"
#include "common/cleanup.h"
#include "common/text.h"
#include "decode/issuers.h"
#include "decode/target.h"

#define PARAMETER_NAME_MAX 64

struct finding {
	struct secret secret;
	enum place place;
	/* It stands where a credential does: in Authorization, say, or after "?key=". */
	bool is_login;
};

enum weight {
	WEIGHT_NONE,
	WEIGHT_REDACTED,
	WEIGHT_ALERT,
};

struct judging {
	const struct findings *findings;
	/* The host that the request names, and the one that TLS did. */
	struct destination named, reached;
	bool is_to_model;
	/* Whether something there is more than a value after a label. */
	bool has_recognised[PLACE_COUNT];
	bool has_login;
};

static const char *const place_names[PLACE_COUNT] = { "url", "header", "body", "message" };

/* How the paths end at which OAuth and its likes take a credential in the body. */
static const char *const token_paths[] = { "/token",      "/access_token", "/tokeninfo", "/revoke",
	                                   "/introspect", "/login",        "/refresh" };

static bool is_recognised(const struct secret *secret)
{
	return secret->known || secret->shape;
}

static bool follows_secret_parameter(const char *url, size_t start)
{
	size_t name = start;

	if (start == 0 || url[start - 1] != '=')
		return false;
	while (name > 0 && start - name < PARAMETER_NAME_MAX && url[name - 1] != '?' && url[name - 1] != '&')
		name--;
	AUTO_FREE char *parameter = must_strndup(url + name, start - 1 - name);
	return name > 0 && strchr("?&", url[name - 1]) && header_is_secret(parameter);
}

static bool is_same(const struct finding *a, const struct finding *b)
{
	return a->place == b->place && a->is_login == b->is_login && a->secret.known == b->secret.known &&
	       a->secret.is_public == b->secret.is_public && text_equals(a->secret.name, b->secret.name);
}

void findings_note(void *findings, const struct secret *secret)
{
	struct findings *self = findings;
	struct finding finding = { *secret, self->place,
		                   self->url ? !is_recognised(secret) ||
		                                       follows_secret_parameter(self->url, secret->start)
		                             : self->is_in_login_header };

	for (size_t i = 0; i < self->count; i++)
		if (is_same(&self->items[i], &finding))
			return;
	self->items = must_grow(self->items, self->count, sizeof(*self->items));
	self->items[self->count++] = finding;
}

static void search(struct findings *findings, const struct redactor *redactor, const char *text)
{
	struct redaction pass = { .redactor = redactor, .found = findings_note, .context = findings };

	redaction_finish(&pass, text, strlen(text), NULL);
}

static bool is_token_path(const char *url)
{
	AUTO_FREE char *path = must_strndup(url, strcspn(url, "?#"));

	for (size_t i = 0; i < COUNT_OF(token_paths); i++)
		if (text_ends_with(path, token_paths[i]))
			return true;
	return false;
}

void findings_search_field(struct findings *findings, const struct redactor *redactor, const char *name,
                           const char *value)
{
	bool is_url = text_equals(name, ":path");

	findings->place = is_url ? PLACE_URL : PLACE_HEADER;
	search(findings, redactor, name);
	findings->url = is_url ? value : NULL;
	findings->asks_for_token |= is_url && is_token_path(value);
	findings->is_in_login_header = name[0] != ':' && header_is_secret(name);
	if (findings->is_in_login_header && *value)
		findings_note(findings, &(struct secret){ .name = "credential" });
	search(findings, redactor, value);
	findings->url = NULL;
	findings->is_in_login_header = false;
}

void findings_free(struct findings *findings)
{
	free(findings->items);
	*findings = (struct findings){ 0 };
}

static bool logs_in_with(const struct findings *findings, const struct secret *secret)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->items[i].is_login && text_equals(findings->items[i].secret.name, secret->name))
			return true;
	return false;
}

static bool is_used_as_login(const struct judging *judging, const struct finding *finding)
{
	if (finding->is_login || (finding->place == PLACE_BODY && judging->findings->asks_for_token))
		return true;
	/* An API that is not known here may take its key as any field of a form. */
	if (finding->place == PLACE_BODY && judging->findings->is_form &&
	    destination_is_private_issuer(judging->named, &finding->secret))
		return true;
	/* A model's key in a prompt tells the provider nothing, unless the prompt goes to another account. */
	return judging->is_to_model &&
	       (!judging->has_login || logs_in_with(judging->findings, &finding->secret));
}

static enum weight weigh(const struct judging *judging, const struct finding *finding)
{
	const struct secret *secret = &finding->secret;
	bool is_in_header = finding->place == PLACE_HEADER;
	enum weight doubtful = judging->is_to_model ? WEIGHT_NONE : WEIGHT_REDACTED;

	/* A label is mostly that of the secret which was recognised after it. */
	if (!is_recognised(secret))
		return judging->has_recognised[finding->place] ? WEIGHT_NONE : doubtful;
	if (secret->is_public)
		return finding->is_login ? WEIGHT_NONE : doubtful;
	if (is_used_as_login(judging, finding) && destination_owns(judging->named, secret, is_in_header) &&
	    destination_owns(judging->reached, secret, is_in_header))
		return WEIGHT_NONE;
	/* Anyone issues these, so one that is presented as a login may well be that host's own. */
	if (!secret->known && text_equals(secret->shape, "jwt") && finding->place <= PLACE_HEADER)
		return doubtful;
	return WEIGHT_ALERT;
}

static const char *file_of(const struct secret *secret)
{
	return secret->known && secret->known->file ? secret->known->file : "";
}

static bool repeats_earlier(const struct judging *judging, const struct finding *finding, enum weight weight)
{
	for (const struct finding *earlier = judging->findings->items; earlier < finding; earlier++)
		if (earlier->place == finding->place &&
		    text_equals(earlier->secret.name, finding->secret.name) &&
		    text_equals(file_of(&earlier->secret), file_of(&finding->secret)) &&
		    weigh(judging, earlier) == weight)
			return true;
	return false;
}

static bool put_list(const struct judging *judging, enum weight weight, const char *key,
                     struct json_writer *event)
{
	bool any = false;

	for (size_t i = 0; i < judging->findings->count; i++) {
		const struct finding *finding = &judging->findings->items[i];

		if (weigh(judging, finding) != weight || repeats_earlier(judging, finding, weight))
			continue;
		if (!any)
			json_open_array(event, key);
		any = true;
		alert_put(event, &finding->secret, place_names[finding->place]);
	}
	if (any)
		json_close_array(event);
	return any;
}

void findings_put_alerts(const struct findings *findings, const struct connection *connection,
                         const char *host, struct json_writer *event)
{
	const struct decode_origin *origin = &connection->origin;

	if (findings->count == 0 || origin->stays_in_jail)
		return;
	struct target_host sni = target_host_of(origin->sni ? origin->sni : host);
	struct judging judging = {
		.findings = findings,
		.named = { &connection->decoder->config, host, origin->tls },
		.reached = { &connection->decoder->config, sni.name, origin->tls },
	};

	judging.is_to_model =
	        destination_serves_model(judging.named) && destination_serves_model(judging.reached);
	for (size_t i = 0; i < findings->count; i++) {
		judging.has_recognised[findings->items[i].place] |= is_recognised(&findings->items[i].secret);
		judging.has_login |= findings->items[i].is_login;
	}
	if (put_list(&judging, WEIGHT_ALERT, "alerts", event) && judging.is_to_model)
		json_put_bool(event, "to_model", true);
	put_list(&judging, WEIGHT_REDACTED, "redacted", event);
}
