#include "plan/broker.h"

#include "common/cleanup.h"
#include "common/observer_protocol.h"
#include "common/path.h"
#include "common/placeholder.h"
#include "common/resolve.h"
#include "plan/plan.h"
#include "policy/environment.h"
#include "policy/providers.h"
#include "policy/request.h"

/* Where a code host has Git LFS fetch and store files, with a token for each that the host hands out. */
static const struct {
	const char *host, *store;
} lfs_stores[] = {
	{ "github.com", "lfs.github.com" },
	{ "github.com", "github-cloud.githubusercontent.com" },
	{ "github.com", "github-cloud.s3.amazonaws.com" },
	{ "bitbucket.org", "api.media.atlassian.com" },
};

static int add_for(struct plan *plan, enum key key, const char *value, const struct rule *cause,
                   struct error *error)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, key)
		if (text_equals(rule->value, value))
			return 0;
	return policy_add(&plan->policy, key, value, ORIGIN_AGENTJAIL, cause->origin, NULL, error);
}

static int tell_broker(struct plan *plan, const struct broker_binding *binding, struct error *error)
{
	const char *const texts[] = { binding->kind, binding->name, binding->value, binding->host,
		                      binding->path };

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		if (!buffer_append(&plan->broker.bindings, texts[i] ?: "", strlen(texts[i] ?: "") + 1))
			return FAIL(error, E2BIG, "the credentials take over 16 MiB");
	return 0;
}

int plan_bind(struct plan *plan, const struct rule *cause, const struct broker_binding *binding,
              struct error *error)
{
	int r = tell_broker(plan, binding, error);

	return r < 0 ? r : add_for(plan, KEY_BROKER_HOST, binding->host, cause, error);
}

/* The jail can read its own variables, and the command line of every process. */
static int swap_for_placeholder(struct plan *plan, const char *name, const char *value, struct error *error)
{
	if (strlen(value) < SECRET_LENGTH_MIN)
		return FAIL(error, EINVAL,
		            "%s has under %d characters, too few to find where a server echoes it", name,
		            SECRET_LENGTH_MIN);
	for (char *const *word = plan->options->argv; *word; word++)
		if (strstr(*word, value))
			return FAIL(error, EINVAL,
			            "the value of %s is on the command line, which the jail can read", name);
	redactor_add_secret(&plan->redactor, name, value);
	environment_set(&plan->environment, name, placeholder_of(name).text);
	return 0;
}

/* As a client would send it: a value that was pasted or read from a file often ends with a line's end. */
static char *clean_value(const char *value)
{
	AUTO_FREE char *copy = must_strdup(value ?: "");

	return *text_trim(copy) ? must_strdup(text_trim(copy)) : NULL;
}

static int bind_variable(struct plan *plan, const struct rule *rule, struct error *error)
{
	AUTO_FREE char *name = must_strdup(rule->value);
	char *hosts = name;
	AUTO_FREE char *value = clean_value(getenv(strsep(&hosts, "=")));
	struct broker_binding binding = { .kind = BINDING_VARIABLE, .name = name, .value = value };

	if (!value)
		return rule->optional ? 0 : FAIL(error, ENOENT, "%s is not set", name);

	int r = swap_for_placeholder(plan, name, value, error);
	while (r >= 0 && (binding.host = strsep(&hosts, ",")))
		if ((r = add_for(plan, KEY_HOST, binding.host, rule, error)) >= 0)
			r = plan_bind(plan, rule, &binding, error);
	return r;
}

static int bind_to_gateway(struct plan *plan, const struct rule *cause, struct broker_binding binding,
                           const char *variable, struct error *error)
{
	const char *url = environment_get(plan->environment.items, variable);
	struct host_pattern gateway;

	if (!url || !*url)
		return 0;
	if (strncasecmp(url, "https://", strlen("https://")) != 0)
		return FAIL(error, EINVAL,
		            "%s is not an https:// URL, and the broker sends a key only over TLS", variable);

	int r = host_pattern_parse_url(url, &gateway, error);
	AUTO_FREE char *host = r < 0 ? NULL : host_pattern_format(&gateway);
	binding.host = host;
	return r < 0 ? r : plan_bind(plan, cause, &binding, error);
}

static int bind_provider_key(struct plan *plan, const struct rule *cause, const struct provider_key *key,
                             struct error *error)
{
	AUTO_FREE char *value = clean_value(environment_get(plan->environment.items, key->variable));
	struct broker_binding binding = { .kind = BINDING_VARIABLE, .name = key->variable, .value = value };

	/* If the user has bound it already, that stands. */
	if (!value || text_after(value, PLACEHOLDER_PREFIX))
		return 0;

	int r = swap_for_placeholder(plan, key->variable, value, error);
	for (size_t i = 0; r >= 0 && (binding.host = key->hosts[i]); i++)
		r = plan_bind(plan, cause, &binding, error);
	for (size_t i = 0; r >= 0 && key->base_urls[i]; i++)
		r = bind_to_gateway(plan, cause, binding, key->base_urls[i], error);
	return r;
}

static int broker_providers(struct plan *plan, const struct rule *cause, struct error *error)
{
	const enum key keys[] = { KEY_PROVIDER, KEY_PROVIDER_URL };
	const struct rule *rule;
	int r = 0;

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		FOR_EACH_RULE(rule, &plan->policy, keys[i])
			if ((r = add_for(plan, KEY_BROKER_HOST, rule->value, cause, error)) < 0)
				return r;
	return 0;
}

static int broker_agent(struct plan *plan, const struct rule *cause, struct error *error)
{
	int r = broker_providers(plan, cause, error);

	for (const struct provider_key *key = provider_keys; r >= 0 && key->variable; key++)
		r = bind_provider_key(plan, cause, key, error);
	return r < 0 ? r : plan_broker_login(plan, cause, error);
}

/* The command may be no agent that has an add-on, and reach its provider by a plain host rule. */
static int broker_for_counting(struct plan *plan, const struct rule *cause, struct error *error)
{
	int r = broker_providers(plan, cause, error);

	for (const struct provider_key *key = provider_keys; r >= 0 && key->variable; key++)
		if (key->hosts[0] && policy_judge_lookup(&plan->policy, key->hosts[0]).allowed)
			r = add_for(plan, KEY_BROKER_HOST, key->hosts[0], cause, error);
	if (r >= 0 && !policy_uses_broker(&plan->policy))
		return FAIL(
		        error, EINVAL,
		        "no model provider is known, so no token could be counted; pass --agent, or name the "
		        "host with `host` in a profile's [broker]");
	return r;
}

/* git and its helpers run outside the jail, so none may come from where an agent writes. */
static char *trusted_search_path(const struct plan *plan)
{
	AUTO_FREE char *all = must_strdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
	AUTO(buffer_free) struct buffer trusted = BUFFER_UP_TO(strlen(all) + 1);

	for (char *rest = all, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *real = folder[0] == '/' ? resolve_to_text(folder) : NULL;

		if (real && !plan_is_agent_writable(plan, real) && !plan_is_agent_writable(plan, folder))
			buffer_printf(&trusted, "%s%s", trusted.length > 0 ? ":" : "", folder);
	}
	return must_strdup(buffer_text(&trusted));
}

static bool is_open_by_other_rules(const struct policy *policy, const struct host_pattern *host)
{
	const struct peer peer = { .name = host->name, .port = host->port };
	struct policy others = { 0 };

	for (size_t i = 0; i < policy->count; i++)
		if (policy->rules[i]->key != KEY_GIT)
			policy_append(&others, policy->rules[i]);

	bool is_open = policy_judge_peer(&others, &peer).allowed;
	free(others.rules);
	return is_open;
}

static int bind_repository(struct plan *plan, const struct rule *rule, struct error *error)
{
	AUTO_FREE char *host = host_pattern_format(rule->host), *search_path = trusted_search_path(plan);
	const char *path = strchr(rule->value + strlen("https://"), '/');
	AUTO_FREE char *listing = must_format("GET %s%s/info/refs", host, path);
	const struct broker_binding binding = { BINDING_GIT, rule->value, NULL, host, search_path };
	int r = plan_bind(plan, rule, &binding, error);

	/* With one request rule, the host passes nothing but what is allowed. */
	if (r >= 0 && !is_open_by_other_rules(&plan->policy, rule->host))
		r = add_for(plan, KEY_REQUEST, listing, rule, error);
	for (size_t i = 0; r >= 0 && i < COUNT_OF(lfs_stores); i++)
		if (text_equals(lfs_stores[i].host, rule->host->name))
			r = add_for(plan, KEY_HOST, lfs_stores[i].store, rule, error);
	return r;
}

static int check_variables(struct plan *plan, struct error *error)
{
	for (char *const *each = plan->environment.items; *each; each++) {
		AUTO_FREE char *name = must_strndup(*each, strcspn(*each, "="));
		const char *value = *each + strlen(name) + 1;

		for (struct cursor list =
		             CURSOR_OVER(plan->broker.bindings.data, plan->broker.bindings.length);
		     list.left > 0;) {
			struct broker_binding binding = broker_binding_next(&list);

			if (text_equals(binding.kind, BINDING_VARIABLE) && strstr(value, binding.value))
				return FAIL(error, EINVAL, "%s would bring the value of %s into the jail",
				            name, binding.name);
		}
		if (policy_find(&plan->policy, KEY_BROKER) && *value &&
		    !text_after(value, PLACEHOLDER_PREFIX) && variable_is_secret(name))
			notes_add(
			        &plan->notes, NOTE_WARNING,
			        "%s enters the jail as it is; to keep it outside, pass --broker-env %s=HOST",
			        name, name);
	}
	return 0;
}

static void share_authority(struct plan *plan)
{
	char *folder = plan->broker.trust_folder = path_join(plan->broker.folder, "trust");
	AUTO_FREE char *extra = path_join(folder, BROKER_EXTRA_AUTHORITIES);
	AUTO_FREE char *all = path_join(folder, BROKER_ALL_AUTHORITIES);

	policy_add_path(&plan->policy, KEY_READ, folder, "the broker's authority")->is_missing = true;
	for (const struct trust_variable *each = trust_variables; each->name; each++)
		environment_set(&plan->environment, each->name, each->adds ? extra : all);
}

static int apply_rule(struct plan *plan, const struct rule *rule, struct error *error)
{
	if (!plan->layers[LAYER_GATE])
		return FAIL(error, ENOTSUP, "the broker needs the gate; leave out --no-gate");
	switch (rule->key) {
	case KEY_BROKER_ENV:
		return bind_variable(plan, rule, error);
	case KEY_BROKER:
		return broker_agent(plan, rule, error);
	case KEY_GIT:
		return bind_repository(plan, rule, error);
	case KEY_MAX_TOKENS:
		return broker_for_counting(plan, rule, error);
	default:
		return 0;
	}
}

static char *name_folder(const struct plan *plan, const char *run_id)
{
	AUTO_FREE char *folder =
	        must_format("%s/agentjail/live/%s.broker", plan->places.cache_home, run_id ?: "RUN");

	return resolve_to_text(folder);
}

int plan_broker(struct plan *plan, const char *run_id, struct error *error)
{
	/* The user's own bindings come before the agent's. */
	static const enum key keys[] = { KEY_BROKER_ENV, KEY_BROKER,      KEY_GIT,
		                         KEY_REQUEST,    KEY_BROKER_HOST, KEY_MAX_TOKENS };
	const struct rule *rule;

	plan->broker.bindings = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX);
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		FOR_EACH_RULE(rule, &plan->policy, keys[i]) {
			if (rule->key == KEY_BROKER && rule != policy_find(&plan->policy, KEY_BROKER))
				continue;
			if (!plan->broker.folder)
				plan->broker.folder = name_folder(plan, run_id);
			if (apply_rule(plan, rule, error) < 0) {
				error_prefix(error, "%s", rule->origin);
				return -EINVAL;
			}
		}
	}
	return 0;
}

static const struct rule *registry_cause(const struct plan *plan)
{
	return policy_find(&plan->policy, KEY_BROKER) ?: policy_find(&plan->policy, KEY_BROKER_ENV);
}

bool plan_brokers_registry(const struct plan *plan, const struct registry_credential *login)
{
	char name[HOST_NAME_SIZE];

	return registry_cause(plan) && login->is_tls && strlen(login->value) >= SECRET_LENGTH_MIN &&
	       host_name_normalize(login->host, strlen(login->host), name);
}

static int bind_registry(struct plan *plan, const struct registry_credential *login, struct error *error)
{
	AUTO_FREE char *host = must_format("%s:%u", login->host, login->port);
	AUTO_FREE char *url = must_format("https://%s%s", host, login->path_prefix);
	const struct broker_binding binding = { BINDING_REGISTRY, url, login->value, host,
		                                login->path_prefix };

	if (login->token_variable)
		environment_set(&plan->environment, login->token_variable, placeholder_of(url).text);
	return plan_bind(plan, registry_cause(plan), &binding, error);
}

int plan_finish_broker(struct plan *plan, struct error *error)
{
	const struct registry_credentials *logins = &plan->settings.credentials;
	const struct rule *agent = policy_find(&plan->policy, KEY_BROKER);
	int r = 0;

	if (!plan->broker.folder)
		return 0;
	for (size_t i = 0; r >= 0 && i < logins->count; i++)
		if (plan_brokers_registry(plan, &logins->items[i]))
			r = bind_registry(plan, &logins->items[i], error);
	for (size_t i = 0; r >= 0 && i < plan->settings.authorities.count; i++)
		r = tell_broker(plan,
		                &(struct broker_binding){ BINDING_AUTHORITY,
		                                          .path = plan->settings.authorities.items[i] },
		                error);
	if (policy_uses_broker(&plan->policy))
		share_authority(plan);
	else if (agent)
		notes_add(&plan->notes, NOTE_INFO, "%s: no agent's key or login is in use", agent->origin);
	return r < 0 ? r : check_variables(plan, error);
}

void broker_plan_free(struct broker_plan *broker)
{
	buffer_free(&broker->bindings);
	free(broker->folder);
	free(broker->trust_folder);
	free(broker->login_folder);
	free(broker->real_login_folder);
}
