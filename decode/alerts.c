#include "decode/alerts.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/target.h"

struct finding {
	struct secret secret;
	enum place place;
};

static const char *const place_names[] = { "url", "header", "body", "message" };

/* Who issues a secret, going by its shape or by how its variable's name starts, and so where it may go.
 * A host that anyone can rent a name under is not listed: an S3 bucket is as likely an attacker's. */
static const struct issuer {
	const char *shapes[2];
	const char *variables[3];
	const char *hosts[6];
	/* Its keys may also go to the gateway that the agent is set up to use. */
	bool serves_models;
} issuers[] = {
	{ { "anthropic-key" },
	  { "ANTHROPIC_", "CLAUDE_" },
	  { "*.anthropic.com", "claude.ai", "*.claude.com" },
	  true },
	{ { "openai-key" },
	  { "OPENAI_", "CODEX_" },
	  { "*.openai.com", "chatgpt.com", "*.chatgpt.com" },
	  true },
	{ { "google-key", "google-token" },
	  { "GEMINI_", "GOOGLE_" },
	  { "generativelanguage.googleapis.com", "*aiplatform.googleapis.com", "cloudcode-pa.googleapis.com",
	    "oauth2.googleapis.com", "www.googleapis.com", "accounts.google.com" },
	  true },
	{ { "openrouter-key" }, { "OPENROUTER_" }, { "openrouter.ai" }, true },
	{ { "xai-key" }, { "XAI_" }, { "api.x.ai" }, true },
	{ { "groq-key" }, { "GROQ_" }, { "api.groq.com" }, true },
	{ { NULL }, { "DEEPSEEK_" }, { "api.deepseek.com" }, true },
	{ { NULL }, { "MISTRAL_" }, { "*.mistral.ai" }, true },
	{ { NULL }, { "OPENCODE_" }, { "opencode.ai", "*.opencode.ai" }, true },
	{ { NULL }, { "AZURE_" }, { "login.microsoftonline.com", "management.azure.com" }, true },
	{ { "aws-key" }, { "AWS_" }, { "sts.amazonaws.com", "iam.amazonaws.com" }, true },
	{ { "huggingface-token" }, { "HF_", "HUGGING" }, { "huggingface.co", "*.huggingface.co" }, true },
	{ { "github-token" },
	  { "GH_", "GITHUB_" },
	  { "github.com", "*.github.com", "raw.githubusercontent.com", "ghcr.io", "*.githubcopilot.com" },
	  false },
	{ { "gitlab-token" }, { "GITLAB_", "GL_" }, { "gitlab.com", "*.gitlab.com" }, false },
	{ { "npm-token" },
	  { "NPM_", "NODE_AUTH_" },
	  { "*.npmjs.org", "*.npmjs.com", "*.yarnpkg.com" },
	  false },
	{ { "pypi-token" }, { "PYPI_", "TWINE_" }, { "pypi.org", "*.pypi.org" }, false },
	{ { NULL }, { "CARGO_" }, { "crates.io" }, false },
	{ { "docker-token" }, { "DOCKER" }, { "*.docker.io", "*.docker.com" }, false },
	{ { "slack-token" }, { "SLACK_" }, { "slack.com", "*.slack.com" }, false },
	{ { "stripe-key" }, { "STRIPE_" }, { "*.stripe.com" }, false },
};

void findings_note(void *findings, const struct secret *secret)
{
	struct findings *self = findings;

	/* What only a label gives away is the ordinary way to log in to the host at hand. */
	if (!secret->value && !secret->shape)
		return;
	for (size_t i = 0; i < self->count; i++)
		if (self->items[i].place == self->place &&
		    text_equals(self->items[i].secret.name, secret->name))
			return;
	self->items = must_grow(self->items, self->count, sizeof(*self->items));
	self->items[self->count++] = (struct finding){ *secret, self->place };
}

void findings_search(struct findings *findings, const struct redactor *redactor, enum place place,
                     const char *text)
{
	struct redaction pass = { .redactor = redactor, .found = findings_note, .context = findings };

	findings->place = place;
	redaction_finish(&pass, text, strlen(text), NULL);
}

void findings_free(struct findings *findings)
{
	free(findings->items);
	*findings = (struct findings){ 0 };
}

static bool host_matches(const char *pattern, const char *host)
{
	if (pattern[0] == '*')
		return pattern[1] && text_ends_with(host, pattern + 1);
	return text_equals(target_host_of(pattern).name, host);
}

static bool issuer_owns_host(const struct issuer *issuer, const char *host)
{
	for (size_t i = 0; i < COUNT_OF(issuer->hosts) && issuer->hosts[i]; i++)
		if (host_matches(issuer->hosts[i], host))
			return true;
	return false;
}

static bool issuer_made(const struct issuer *issuer, const char *variable, const char *shape)
{
	for (size_t i = 0; shape && i < COUNT_OF(issuer->shapes) && issuer->shapes[i]; i++)
		if (text_equals(shape, issuer->shapes[i]))
			return true;
	for (size_t i = 0; variable && i < COUNT_OF(issuer->variables) && issuer->variables[i]; i++)
		if (text_after(variable, issuer->variables[i]))
			return true;
	return false;
}

static bool is_provider(const struct decode_config *config, const char *host)
{
	for (char *const *pattern = config->provider_hosts; pattern && *pattern; pattern++)
		if (host_matches(*pattern, host))
			return true;
	return false;
}

/* Whether a variable of the same family, such as ACME_BASE_URL for ACME_API_KEY, names the host. */
static bool environment_names_host(const struct decode_config *config, const char *variable, const char *host)
{
	size_t family = strcspn(variable, "_=") + 1;

	for (char *const *entry = config->environment; entry && *entry; entry++) {
		size_t name_length = strcspn(*entry, "=");

		if (!(*entry)[name_length] || strncmp(*entry, variable, family) != 0)
			continue;
		const char *value = *entry + name_length + 1;
		bool is_address =
		        strstr(value, "://") || memmem(*entry, name_length + 1, "_HOST=", strlen("_HOST="));
		if (is_address && text_equals(target_host_of(value).name, host))
			return true;
	}
	return false;
}

struct destination {
	const struct decode_config *config;
	const char *host;
	/* Without TLS, a Host field proves nothing and the key is open to all on the way. */
	bool tls;
};

static bool name_belongs_at(const struct finding *finding, const char *variable, struct destination to)
{
	bool known = false, for_models = false, host_has_owner = false;

	if (variable && environment_names_host(to.config, variable, to.host))
		return true;
	for (size_t i = 0; i < COUNT_OF(issuers); i++) {
		bool made = issuer_made(&issuers[i], variable, finding->secret.shape);
		bool owns = issuer_owns_host(&issuers[i], to.host);

		if (made && owns && to.tls)
			return true;
		known |= made;
		for_models |= made && issuers[i].serves_models;
		host_has_owner |= owns;
	}
	if (!is_provider(to.config, to.host))
		return false;
	return known ? for_models && !host_has_owner : finding->place == PLACE_HEADER;
}

static bool belongs_at(const struct finding *finding, struct destination to)
{
	const struct secret *secret = &finding->secret;

	/* Anyone issues these, so one that is presented as a login is taken for that host's own. */
	if (!secret->value && text_equals(secret->shape, "jwt") && finding->place <= PLACE_HEADER)
		return true;
	if (name_belongs_at(finding, secret->value ? secret->name : NULL, to))
		return true;
	/* Several variables may hold one value. */
	for (char *const *entry = to.config->environment; secret->value && entry && *entry; entry++) {
		const char *sign = strchr(*entry, '=');

		if (sign && text_equals(sign + 1, secret->value) && name_belongs_at(finding, *entry, to))
			return true;
	}
	return false;
}

void findings_put_alerts(const struct findings *findings, const struct connection *connection,
                         const char *host, struct json_writer *event)
{
	if (findings->count == 0)
		return;
	const struct decode_origin *origin = &connection->origin;
	struct target_host sni = target_host_of(origin->sni ? origin->sni : host);
	struct destination named = { &connection->decoder->config, host, origin->tls };
	struct destination reached = { named.config, sni.name, origin->tls };
	bool any = false;

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		if (belongs_at(finding, named) && belongs_at(finding, reached))
			continue;
		if (!any)
			json_open_array(event, "alerts");
		any = true;
		json_open_object(event, NULL);
		json_put_string(event, "kind", finding->secret.name);
		json_put_string(event, "place", place_names[finding->place]);
		json_close_object(event);
	}
	if (any)
		json_close_array(event);
}
