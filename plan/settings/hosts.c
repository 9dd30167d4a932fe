/* The registries and proxies that settings name. Each joins the built-in profile that has the public ones. */
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "plan/settings/job.h"
#include "policy/request.h"
#include "policy/tools/fallback.h"

static bool uses_profile(const struct source *source, const char *name)
{
	return strings_contain(&source->job->plan->policy.profiles, name);
}

static bool has_rule(const struct policy *policy, enum key key, const struct host_pattern *wanted)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, key) {
		const struct host_pattern *host = rule->host;

		if (host->port == wanted->port &&
		    (wanted->kind == HOST_NETWORK ? host_pattern_matches_address(host, &wanted->network)
		                                  : host_pattern_matches_name(host, wanted->name)))
			return true;
	}
	return false;
}

static void allow(struct source *source, const struct setting *setting, enum key key, const char *url)
{
	struct plan *plan = source->job->plan;
	const char *tool = source->job->tool->name;
	struct host_pattern host;
	struct error unused;

	if (host_pattern_parse_url(url, &host, &unused) < 0) {
		notes_add(&plan->notes, NOTE_INFO, "%s: %s in %s names no single host; pass --allow-host",
		          tool, setting->key, source->name);
		return;
	}
	/* Maven's way to block a repository is a mirror at 0.0.0.0, which would mean this machine. */
	if (host.kind == HOST_NETWORK && strstr(url, "//0.0.0.0"))
		return;
	/* As for the public ones, since servers redirect from one port to the other. */
	if (key == KEY_HOST && host.kind == HOST_NAME && (host.port == 443 || host.port == 80))
		host.port = 0;
	if (has_rule(&plan->policy, key, &host))
		return;
	AUTO_FREE char *text = host_pattern_format(&host);
	AUTO_FREE char *origin = must_format("%s in %s", setting->key, source->name);

	if (source->is_trusted)
		(void)policy_add(&plan->policy, key, key == KEY_HOST ? text : url, ORIGIN_AGENTJAIL, origin,
		                 NULL, &unused);
	else if (!source->is_bait)
		notes_add(&plan->notes, NOTE_INFO,
		          "%s: %s stays refused, since an agent could have written %s; to allow it, pass "
		          "--allow-host %s",
		          tool, text, origin, text);
}

static void allow_registries(struct source *source, const struct setting *setting)
{
	AUTO(strings_free) struct strings urls = { 0 }, folders = { 0 };

	registry_split(setting->kept, &urls, &folders);
	for (size_t i = 0; i < urls.count && uses_profile(source, "registries"); i++)
		if (!text_equals(urls.items[i], WITHHELD_REGISTRY))
			allow(source, setting, KEY_HOST, urls.items[i]);
	for (size_t i = 0; i < folders.count; i++)
		grant_named_path(source, setting->key, folders.items[i]);
}

/* "git.example.org/team,*.example.net" */
static void allow_code_hosts(struct source *source, const struct setting *setting)
{
	AUTO_FREE char *patterns = must_strdup(setting->kept);

	for (char *rest = patterns, *pattern; (pattern = strsep(&rest, ","));) {
		AUTO_FREE char *url = must_format("https://%s", text_trim(pattern));

		if (strchr(pattern, '.'))
			allow(source, setting, KEY_HOST, url);
	}
}

/* Maven and Java give the port in a key of its own. */
static void allow_proxy(struct source *source, const struct setting *setting)
{
	const struct setting_list *list = &source->cleaner.settings;
	int stem = (int)strlen(setting->key) - (int)strlen("host");
	AUTO_FREE char *port_key =
	        key_matches(setting->key, "*host") ? must_format("%.*sport", stem, setting->key) : NULL;
	const char *port = NULL;

	for (size_t i = 0; port_key && i < list->count; i++)
		if (list->items[i].group == setting->group && key_matches(list->items[i].key, port_key))
			port = list->items[i].kept;
	AUTO_FREE char *url = port ? must_format("%s:%s", setting->kept, port) : NULL;
	allow(source, setting, KEY_PROXY, url ?: setting->kept);
}

void allow_named_hosts(struct source *source)
{
	const struct setting_list *list = &source->cleaner.settings;
	bool is_online = !policy_find(&source->job->plan->policy, KEY_OFFLINE);

	for (const struct setting *setting = list->items; setting && setting < list->items + list->count;
	     setting++) {
		if (!setting->kept || !*setting->kept || key_matches(setting->kept, "false null"))
			continue;
		if (setting->role == ROLE_REGISTRY)
			allow_registries(source, setting);
		else if (setting->role == ROLE_CODE_HOST && is_online && uses_profile(source, "code-hosts"))
			allow_code_hosts(source, setting);
		else if (setting->role == ROLE_PROXY && is_online && uses_profile(source, "proxy"))
			allow_proxy(source, setting);
	}
}

static bool is_allowed_by_user(const struct policy *policy, const char *host)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_HOST)
		if (!rule_is_built_in(rule) && host_pattern_matches_name(rule->host, host))
			return true;
	return false;
}

static void known_logins_free(struct known_logins *logins)
{
	strings_free(&logins->withheld);
	strings_free(&logins->brokered);
}

void find_fallback(struct job *job)
{
	AUTO(known_logins_free) struct known_logins known = { 0 };
	struct plan *plan = job->plan;
	const struct registry_credentials *logins = &plan->settings.credentials;
	const char *tool = job->tool->name;

	if (!strings_contain(&plan->policy.profiles, "registries") || policy_find(&plan->policy, KEY_OFFLINE))
		return;
	for (size_t i = 0; i < logins->count; i++)
		if (logins->items[i].origin == tool)
			strings_add(plan_brokers_registry(plan, &logins->items[i]) ? &known.brokered
			                                                           : &known.withheld,
			            logins->items[i].host);
	AUTO(fallback_free) struct fallback fallback = fallback_find(job->id, &job->trusted, &known);
	if (fallback.to.count == 0)
		return;

	const char *from = fallback.from ?: "a withheld registry", *to = fallback.to.items[0];
	bool broker_helps = strings_contain(&known.withheld, from) && !policy_uses_broker(&plan->policy);
	if (!plan->layers[LAYER_GATE] || is_allowed_by_user(&plan->policy, to)) {
		notes_add(&plan->notes, NOTE_INFO,
		          "%s may take a package of %s from %s, for want of your login", tool, from, to);
		return;
	}
	notes_add(&plan->notes, NOTE_INFO,
	          "%s stays refused: without your login, %s would look there for the packages of %s. Pass %s"
	          "--allow-host %s",
	          to, tool, from, broker_helps ? "--broker, or " : "", to);
	for (size_t i = 0; i < fallback.to.count; i++)
		strings_add(job->fallbacks, fallback.to.items[i]);
}

void refuse_fallbacks(struct plan *plan, const struct strings *hosts)
{
	for (size_t i = plan->policy.count; hosts->count > 0 && i-- > 0;) {
		const struct rule *rule = plan->policy.rules[i];

		if (rule->key != KEY_HOST || !rule_is_built_in(rule))
			continue;
		struct host_pattern host = *rule->host;

		host.port = 0;
		AUTO_FREE char *name = host_pattern_format(&host);
		if (strings_contain(hosts, name))
			policy_skip(&plan->policy, i, "a private package would be looked for there");
	}
}
