#include "decode/issuers.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/target.h"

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

bool destination_serves_model(struct destination to)
{
	for (char *const *pattern = to.config->provider_hosts; pattern && *pattern; pattern++)
		if (host_matches(*pattern, to.host))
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

static bool file_names_host(const struct known_secret *known, const char *host)
{
	for (const char *next = known->hosts; next && *next; next += strspn(next, " ")) {
		if (text_equals(target_host_of(next).name, host))
			return true;
		next += strcspn(next, " ");
	}
	return false;
}

static bool owns_by_name(struct destination to, const char *variable, const char *shape, bool is_in_header)
{
	bool known = false, for_models = false, host_has_owner = false;

	if (variable && environment_names_host(to.config, variable, to.host))
		return true;
	for (size_t i = 0; i < COUNT_OF(issuers); i++) {
		bool made = issuer_made(&issuers[i], variable, shape);
		bool owns = issuer_owns_host(&issuers[i], to.host);

		if (made && owns && to.tls)
			return true;
		known |= made;
		for_models |= made && issuers[i].serves_models;
		host_has_owner |= owns;
	}
	if (!destination_serves_model(to))
		return false;
	return known ? for_models && !host_has_owner : is_in_header;
}

bool destination_is_private_issuer(struct destination to, const struct secret *secret)
{
	for (size_t i = 0; secret->known && i < COUNT_OF(issuers); i++)
		if (issuer_made(&issuers[i], secret->name, secret->shape))
			return false;
	return secret->known && environment_names_host(to.config, secret->name, to.host);
}

bool destination_owns(struct destination to, const struct secret *secret, bool is_in_header)
{
	const struct known_secret *known = secret->known;

	if (owns_by_name(to, known ? known->name : NULL, secret->shape, is_in_header))
		return true;
	/* Several variables may hold one value. */
	for (char *const *entry = to.config->environment; known && entry && *entry; entry++) {
		const char *sign = strchr(*entry, '=');

		if (sign && text_equals(sign + 1, known->value) &&
		    owns_by_name(to, *entry, secret->shape, is_in_header))
			return true;
	}
	return known && file_names_host(known, to.host);
}
