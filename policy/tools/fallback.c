#include "policy/tools/fallback.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/host.h"
#include "policy/tools/logins.h"

static bool has_sibling(const struct setting_list *settings, const struct setting *setting, const char *key,
                        const char *value)
{
	for (const struct setting *other = settings->items; other < settings->items + settings->count;
	     other++)
		if (other->group == setting->group && text_equals(other->key, key) &&
		    text_equals(other->value, value))
			return true;
	return false;
}

enum part {
	/* It is asked only for the packages that name it, or for none. */
	PART_ASIDE,
	/* It is asked as well as the public registry. */
	PART_ADDED,
	/* It takes that one's place. */
	PART_DEFAULT,
};

static enum part part_for_pip(const struct setting_list *settings, const struct setting *setting)
{
	(void)settings;
	if (key_matches(setting->key, "*extra-index-url *find-links"))
		return PART_ADDED;
	return key_matches(setting->key, "index-url global.index-url install.index-url") ? PART_DEFAULT
	                                                                                 : PART_ASIDE;
}

static enum part part_for_uv(const struct setting_list *settings, const struct setting *setting)
{
	if (text_equals(setting->key, "index.url"))
		return has_sibling(settings, setting, "index.default", "true")    ? PART_DEFAULT
		       : has_sibling(settings, setting, "index.explicit", "true") ? PART_ASIDE
		                                                                  : PART_ADDED;
	if (key_matches(setting->key, "index-url pip.index-url default-index"))
		return PART_DEFAULT;
	return key_matches(setting->key, "*-install-mirror") ? PART_ASIDE : PART_ADDED;
}

static enum part part_for_go(const struct setting_list *settings, const struct setting *setting)
{
	(void)settings;
	return text_equals(setting->key, "GOPROXY") ? PART_DEFAULT : PART_ASIDE;
}

static bool mirrors_central(const char *mirror_of)
{
	AUTO_FREE char *list = must_format(",%s,", mirror_of);

	return !strstr(list, "!central") &&
	       (strstr(list, ",*,") || strstr(list, ",external:*,") || strstr(list, ",central,"));
}

static enum part part_for_maven(const struct setting_list *settings, const struct setting *setting)
{
	for (const struct setting *other = settings->items; other < settings->items + settings->count;
	     other++)
		if (other->group == setting->group &&
		    (key_matches(other->key, "*.mirrorOf") ? mirrors_central(other->value)
		                                           : key_matches(other->key, "*repository.id") &&
		                                                     text_equals(other->value, "central")))
			return PART_DEFAULT;
	return key_matches(setting->key, "*.url") ? PART_ADDED : PART_ASIDE;
}

/* npm, Yarn, pnpm and Cargo ask one registry for each name. */
static const struct {
	const char *public_hosts[3];
	enum part (*part_of)(const struct setting_list *, const struct setting *);
	/* It asks them all, whatever their order. */
	bool asks_all;
} habits[TOOL_COUNT] = {
	[TOOL_PIP] = { { "pypi.org" }, part_for_pip, true },
	[TOOL_UV] = { { "pypi.org" }, part_for_uv, false },
	[TOOL_GO] = { { "proxy.golang.org" }, part_for_go, false },
	[TOOL_MAVEN] = { { "repo.maven.apache.org", "repo1.maven.org" }, part_for_maven, false },
};

const char *const *fallback_public_hosts(enum tool_id tool)
{
	return habits[tool].public_hosts;
}

static bool is_public(enum tool_id tool, const char *host)
{
	for (const char *const *each = habits[tool].public_hosts; *each; each++)
		if (text_equals(*each, host))
			return true;
	return false;
}

struct chain {
	char *first_locked;
	bool reaches_public, has_default;
};

static void follow(struct chain *chain, enum tool_id tool, const char *value, const struct strings *locked)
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

		if (is_public(tool, host))
			chain->reaches_public |= chain->first_locked || habits[tool].asks_all;
		else if (!chain->first_locked &&
		         (strings_contain(locked, host) || text_equals(urls.items[i], WITHHELD_REGISTRY)))
			chain->first_locked = take_pointer(&host);
	}
}

char *fallback_find(enum tool_id tool, const struct setting_list *settings, const struct strings *locked)
{
	struct chain chain = { 0 };

	/* In the order in which they are asked. */
	for (enum part part = PART_ADDED; habits[tool].part_of && part <= PART_DEFAULT; part++) {
		for (size_t i = 0; i < settings->count; i++) {
			const struct setting *setting = &settings->items[i];

			if (setting->role != ROLE_REGISTRY || !setting->kept ||
			    habits[tool].part_of(settings, setting) != part)
				continue;
			follow(&chain, tool, setting->kept, locked);
			chain.has_default |= part == PART_DEFAULT;
		}
	}
	if (chain.has_default && !chain.reaches_public)
		free(take_pointer(&chain.first_locked));
	return chain.first_locked;
}
