#include "policy/tools/fallback.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/host.h"
#include "policy/tools/logins.h"

#define FOR_EACH_SETTING(each, list)                                                                         \
	for (const struct setting *(each) = (list)->items; (each) && (each) < (list)->items + (list)->count; \
	     (each)++)

enum part {
	/* It is asked only for the packages that name it, or the tool stops at it. */
	PART_ASIDE,
	/* It is asked as well as the public registry. */
	PART_ADDED,
	/* It takes that one's place. */
	PART_DEFAULT,
	/* It takes the place of all. */
	PART_ONLY,
};

struct registry {
	enum part part;
	/* It has a login of a kind that logins_find() does not know. */
	bool has_other_login;
};

/* The value of a key in the same table or element, or "". */
static const char *sibling(const struct setting_list *settings, const struct setting *setting,
                           const char *key)
{
	FOR_EACH_SETTING(other, settings)
		if (other->group == setting->group && key_matches(other->key, key))
			return other->value;
	return "";
}

static struct registry judge_for_pip(const struct setting_list *settings, const struct setting *setting)
{
	struct registry registry = { PART_ASIDE, false };

	if (key_matches(setting->key, "*extra-index-url *find-links"))
		registry.part = PART_ADDED;
	else if (key_matches(setting->key, "index-url global.index-url install.index-url"))
		registry.part = PART_DEFAULT;
	FOR_EACH_SETTING(other, settings)
		registry.has_other_login |= registry.part == PART_ADDED && !other->kept &&
		                            key_matches(other->key, "*client-cert");
	return registry;
}

/* Only "uv pip" heeds the keys of [pip]. */
static struct registry judge_for_uv(const struct setting_list *settings, const struct setting *setting)
{
	bool is_table = text_equals(setting->key, "index.url");
	bool is_default = is_table ? text_equals(sibling(settings, setting, "index.default"), "true")
	                           : key_matches(setting->key, "index-url default-index");
	bool is_aside =
	        is_table ? text_equals(sibling(settings, setting, "index.explicit"), "true") ||
	                           text_equals(sibling(settings, setting, "index.authenticate"), "always")
	                 : key_matches(setting->key, "pip.index-url *-install-mirror");

	return (struct registry){ is_default ? PART_DEFAULT : is_aside ? PART_ASIDE : PART_ADDED, false };
}

static struct registry judge_for_go(const struct setting_list *settings, const struct setting *setting)
{
	(void)settings;
	return (struct registry){ text_equals(setting->key, "GOPROXY") ? PART_DEFAULT : PART_ASIDE, false };
}

static struct registry judge_for_maven(const struct setting_list *settings, const struct setting *setting)
{
	AUTO_FREE char *mirrored = must_format(",%s,", sibling(settings, setting, "*.mirrorOf"));
	const char *id = sibling(settings, setting, "*.id");
	bool mirrors_all = strstr(mirrored, ",*,") || strstr(mirrored, ",external:*,");
	/* People list Central itself to give it a place in the order. */
	bool replaces_central = (mirrors_all && !strstr(mirrored, "!central")) ||
	                        strstr(mirrored, ",central,") ||
	                        (text_equals(id, "central") && !strstr(setting->value, ".maven."));
	bool has_server = false, has_secret = false;

	FOR_EACH_SETTING(other, settings) {
		has_server |= key_matches(other->key, "*.server.id") && text_equals(other->value, id);
		has_secret |= other->has_secret && key_matches(other->key, "*.servers.*");
	}
	return (struct registry){ !key_matches(setting->key, "*.url")     ? PART_ASIDE
		                  : mirrors_all && !strchr(mirrored, '!') ? PART_ONLY
		                  : replaces_central                      ? PART_DEFAULT
		                                                          : PART_ADDED,
		                  has_server && has_secret };
}

/* npm, Yarn, pnpm and Cargo ask one registry for each name. */
static const struct habit {
	const char *public_hosts[3];
	struct registry (*judge)(const struct setting_list *, const struct setting *);
	/* It asks them all, whatever their order. */
	bool asks_all;
} habits[TOOL_COUNT] = {
	[TOOL_PIP] = { { "pypi.org", "pypi.python.org" }, judge_for_pip, true },
	[TOOL_UV] = { { "pypi.org", "pypi.python.org" }, judge_for_uv, false },
	[TOOL_GO] = { { "proxy.golang.org" }, judge_for_go, false },
	[TOOL_MAVEN] = { { "repo.maven.apache.org", "repo1.maven.org" }, judge_for_maven, false },
};

struct chain {
	const struct habit *habit;
	const struct known_logins *logins;
	struct fallback found;
	bool has_passed_over;
	/* The public registry is asked first, so a login would change nothing. */
	bool is_public_first;
};

static bool is_public(const struct habit *habit, const char *host)
{
	for (const char *const *each = habit->public_hosts; *each; each++)
		if (text_equals(*each, host))
			return true;
	return false;
}

static void reach_open_registry(struct chain *chain, const char *host)
{
	chain->is_public_first |= !chain->has_passed_over && !chain->habit->asks_all;
	if (!is_public(chain->habit, host))
		strings_add(&chain->found.to, host);
	for (const char *const *each = chain->habit->public_hosts; *each && is_public(chain->habit, host);
	     each++)
		strings_add(&chain->found.to, *each);
}

static void follow(struct chain *chain, const char *value, struct registry registry)
{
	AUTO(strings_free) struct strings urls = { 0 };
	struct host_pattern pattern;
	struct error unused;

	registry_split(value, &urls, NULL);
	for (size_t i = 0; i < urls.count; i++) {
		if (host_pattern_parse_url(urls.items[i], &pattern, &unused) < 0)
			continue;
		pattern.port = 0;
		AUTO_FREE char *host = host_pattern_format(&pattern);
		bool is_withheld = text_equals(urls.items[i], WITHHELD_REGISTRY);
		bool lacks_login =
		        strings_contain(&chain->logins->withheld, host) ||
		        (registry.has_other_login && !strings_contain(&chain->logins->brokered, host));

		if (!is_public(chain->habit, host) && (is_withheld || lacks_login)) {
			if (!chain->has_passed_over && !is_withheld)
				chain->found.from = take_pointer(&host);
			chain->has_passed_over = true;
		} else if (is_public(chain->habit, host) ||
		           (registry.part == PART_DEFAULT &&
		            !(chain->found.from && text_equals(host, chain->found.from)))) {
			reach_open_registry(chain, host);
		}
	}
}

struct fallback fallback_find(enum tool_id tool, const struct setting_list *settings,
                              const struct known_logins *logins)
{
	struct chain chain = { .habit = &habits[tool], .logins = logins };
	struct registry last = { 0 };
	const char *last_url = NULL;

	FOR_EACH_SETTING(setting, settings) {
		if (!chain.habit->judge || setting->role != ROLE_REGISTRY || !setting->kept)
			continue;
		struct registry registry = chain.habit->judge(settings, setting);

		if (registry.part == PART_ADDED) {
			follow(&chain, setting->kept, registry);
		} else if (registry.part >= PART_DEFAULT && registry.part >= last.part) {
			last = registry;
			last_url = setting->kept;
		}
	}
	if (last_url)
		follow(&chain, last_url, last);
	else if (chain.has_passed_over)
		reach_open_registry(&chain, chain.habit->public_hosts[0]);
	if (!chain.has_passed_over || chain.is_public_first || last.part == PART_ONLY)
		fallback_free(&chain.found);
	return chain.found;
}

void fallback_free(struct fallback *fallback)
{
	free(fallback->from);
	strings_free(&fallback->to);
	*fallback = (struct fallback){ 0 };
}
