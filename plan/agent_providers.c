/* opencode works with many providers. It gets the key of the one in use, and no other. */
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "plan/agent.h"

/* The providers that opencode is most used with, by the names that it gives them. */
static const struct provider {
	const char *name;
	const char *key;
	const char *base_url;
	const char *hosts[3];
} providers[] = {
	{ "anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", { "api.anthropic.com" } },
	{ "openai",
	  "OPENAI_API_KEY",
	  "OPENAI_BASE_URL",
	  { "api.openai.com", "auth.openai.com", "chatgpt.com" } },
	{ "google", "GOOGLE_GENERATIVE_AI_API_KEY", NULL, { "generativelanguage.googleapis.com" } },
	{ "google", "GEMINI_API_KEY", NULL, { "generativelanguage.googleapis.com" } },
	{ "opencode", "OPENCODE_API_KEY", NULL, { "opencode.ai" } },
	{ "openrouter", "OPENROUTER_API_KEY", NULL, { "openrouter.ai" } },
	{ "deepseek", "DEEPSEEK_API_KEY", NULL, { "api.deepseek.com" } },
	{ "groq", "GROQ_API_KEY", NULL, { "api.groq.com" } },
	{ "mistral", "MISTRAL_API_KEY", NULL, { "api.mistral.ai" } },
	{ "xai", "XAI_API_KEY", NULL, { "api.x.ai" } },
	{ "github-copilot", NULL, NULL, { "api.githubcopilot.com" } },
};

static const char *value_of(const char *variable)
{
	const char *value = variable ? getenv(variable) : NULL;

	return value && *value ? value : NULL;
}

/* The provider of the only key that is set; NULL if there is none, or they are of several. */
static const char *provider_by_key(void)
{
	const char *name = NULL;

	for (size_t i = 0; i < COUNT_OF(providers); i++) {
		if (!value_of(providers[i].key))
			continue;
		if (name && !text_equals(name, providers[i].name))
			return NULL;
		name = providers[i].name;
	}
	return name;
}

static int add_provider_rule(struct policy *policy, enum key key, const char *value,
                             const struct provider *provider, struct error *error)
{
	AUTO_FREE char *origin = must_format("opencode's provider %s", provider->name);
	int r = value ? policy_add(policy, key, value, ORIGIN_AGENTJAIL, origin, NULL, error) : 0;

	if (r < 0)
		error_prefix(error, "%s", origin);
	return r;
}

static int add_provider(struct policy *policy, const struct provider *provider, bool with_key,
                        struct error *error)
{
	int r = add_provider_rule(policy, KEY_PROVIDER_URL, value_of(provider->base_url), provider, error);

	if (r >= 0)
		r = add_provider_rule(policy, KEY_PASS, provider->base_url, provider, error);
	if (r >= 0 && with_key)
		r = add_provider_rule(policy, KEY_PASS, provider->key, provider, error);
	for (size_t i = 0; r >= 0 && i < COUNT_OF(provider->hosts); i++)
		r = add_provider_rule(policy, KEY_PROVIDER, provider->hosts[i], provider, error);
	return r;
}

static void note_withheld_keys(struct plan *plan)
{
	const struct rule *rule;
	const char *example = NULL;

	for (size_t i = COUNT_OF(providers); i-- > 0;) {
		if (!value_of(providers[i].key))
			continue;
		example = providers[i].key;
		FOR_EACH_RULE(rule, &plan->policy, KEY_PASS)
			if (text_equals(rule->value, example))
				return;
	}
	if (example)
		notes_add(&plan->notes, NOTE_INFO,
		          "keys of several providers are set, and opencode gets none; "
		          "give it -m PROVIDER/MODEL, or pass one, as in --env %s",
		          example);
}

/* Without --model, the choice lies in files that the agent can write, which must not decide a grant.
 * Then every provider's hosts are open, for a stored login, and a key passes only if it is the only one. */
int opencode_adapt(struct plan *plan, struct error *error)
{
	const char *model = agent_option(plan, "-m", "--model");
	AUTO_FREE char *named = model ? must_strndup(model, strcspn(model, "/")) : NULL;
	const char *chosen = named ? named : provider_by_key();
	int r = 0;

	for (size_t i = 0; r >= 0 && i < COUNT_OF(providers); i++) {
		bool is_chosen = chosen && text_equals(chosen, providers[i].name);

		if (is_chosen || !named)
			r = add_provider(&plan->policy, &providers[i], is_chosen, error);
	}
	if (!chosen)
		note_withheld_keys(plan);
	return r;
}
