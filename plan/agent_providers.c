/* For an agent that works with many providers. It gets the key of the one in use, and no other. */
#include <ctype.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "plan/agent.h"

/* A rule reads "NAME[,NAME...] WORD...", and each word says by its form what it is. */
static enum key key_of_word(const char *word)
{
	return !isupper((unsigned char)word[0]) ? KEY_PROVIDER
	       : text_ends_with(word, "_URL")   ? KEY_PROVIDER_URL
	                                        : KEY_PASS;
}

static const char *value_of(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value ? value : NULL;
}

static bool has_name(const struct rule *provider, const char *name)
{
	AUTO_FREE char *names = must_format(",%.*s,", (int)strcspn(provider->value, " \t"), provider->value);
	AUTO_FREE char *wanted = must_format(",%s,", name);

	return strstr(names, wanted);
}

/* The first of the provider's keys that is set, as a new string; or NULL. */
static char *find_set_key(const struct rule *provider)
{
	AUTO(strings_free) struct strings words = { 0 };

	agent_split_words(provider->value, &words);
	for (size_t i = 1; i < words.count; i++)
		if (key_of_word(words.items[i]) == KEY_PASS && value_of(words.items[i]))
			return must_strdup(words.items[i]);
	return NULL;
}

/* The provider that the command line names, as a new string; or NULL. A flag that ends in a slash takes
 * PROVIDER/MODEL. */
static char *find_named(const struct plan *plan, const struct strings *flags)
{
	for (size_t i = 0; i < flags->count; i++) {
		AUTO_FREE char *flag = must_strndup(flags->items[i], strcspn(flags->items[i], "/"));
		const char *value = agent_option(plan, flag[0] && flag[1] == '-' ? NULL : flag, flag);

		if (value && (!text_ends_with(flags->items[i], "/") || strchr(value, '/')))
			return must_strndup(value, strcspn(value, "/"));
	}
	return NULL;
}

static int add_provider(struct plan *plan, const struct rule *provider, bool with_key, struct error *error)
{
	AUTO(strings_free) struct strings words = { 0 };
	AUTO_FREE char *origin = must_format("%s's provider %.*s", plan->agent,
	                                     (int)strcspn(provider->value, ", \t"), provider->value);
	int r = 0;

	agent_split_words(provider->value, &words);
	for (size_t i = 1; r >= 0 && i < words.count; i++) {
		const char *word = words.items[i];
		enum key key = key_of_word(word);

		if (key == KEY_PROVIDER_URL && value_of(word))
			r = policy_add(&plan->policy, key, value_of(word), ORIGIN_AGENTJAIL, origin, NULL,
			               error);
		if (r >= 0 && (key != KEY_PASS || with_key))
			r = policy_add(&plan->policy, key == KEY_PROVIDER ? key : KEY_PASS, word,
			               ORIGIN_AGENTJAIL, origin, NULL, error);
	}
	if (r < 0)
		error_prefix(error, "%s", origin);
	return r;
}

/* The provider of the only key that is set. If there are several, it says so unless the user passes one. */
static const struct rule *choose_by_key(struct plan *plan, const char *flag)
{
	AUTO(strings_free) struct strings keys = { 0 };
	const struct rule *rule, *found = NULL;

	FOR_EACH_RULE(rule, &plan->policy, KEY_MODEL_PROVIDER) {
		char *key = find_set_key(rule);

		if (key) {
			strings_add_owned(&keys, key);
			found = rule;
		}
	}
	if (keys.count <= 1)
		return found;
	FOR_EACH_RULE(rule, &plan->policy, KEY_PASS)
		if (strings_contain(&keys, rule->value))
			return NULL;
	notes_add(&plan->notes, NOTE_INFO,
	          "keys of several providers are set, and %s gets none; give it %.*s PROVIDER%s, or pass "
	          "one, as in --env %s",
	          plan->agent, (int)strcspn(flag, "/"), flag, strchr(flag, '/') ? "/MODEL" : "",
	          keys.items[0]);
	return NULL;
}

/* Without a flag, the choice lies in files that the agent can write, which must not decide a grant.
 * Then every provider's hosts are open, for a stored login, and a key passes only if it is the only one. */
int agent_add_providers(struct plan *plan, struct error *error)
{
	AUTO(strings_free) struct strings flags = { 0 };
	const struct rule *rule;
	bool is_known = false;

	agent_words(plan, KEY_PROVIDER_FLAGS, &flags);
	if (flags.count == 0)
		return 0;
	AUTO_FREE char *named = find_named(plan, &flags);
	const struct rule *by_key = named ? NULL : choose_by_key(plan, flags.items[0]);
	FOR_EACH_RULE(rule, &plan->policy, KEY_MODEL_PROVIDER) {
		if (named && !has_name(rule, named))
			continue;
		is_known = true;
		if (add_provider(plan, rule, named || rule == by_key, error) < 0)
			return -EINVAL;
	}
	if (named && !is_known)
		notes_add(&plan->notes, NOTE_INFO,
		          "no profile knows the provider %s; name its host and its key with --allow-host and "
		          "--env",
		          named);
	return 0;
}
