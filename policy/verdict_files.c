#include "common/path.h"
#include "common/text.h"
#include "policy/verdict.h"

struct grants policy_grants(const struct policy *policy)
{
	/* One exec rule turns the list on: from then on, being readable is not enough to run. */
	unsigned readable =
	        ACCESS_BIT(ACCESS_READ) | (policy_find(policy, KEY_EXEC) ? 0 : ACCESS_BIT(ACCESS_EXEC));
	unsigned writable = readable | ACCESS_BIT(ACCESS_WRITE) | ACCESS_BIT(ACCESS_MKDIR);

	return (struct grants){ {
		[KEY_READ] = readable,
		[KEY_WRITE] = policy_find(policy, KEY_READONLY) ? readable : writable,
		[KEY_STATE] = writable,
		[KEY_STATE_JSON] = writable,
		[KEY_DEVICE] = writable & ~ACCESS_BIT(ACCESS_EXEC),
		[KEY_PRIVATE] = writable,
		[KEY_EXEC] = ACCESS_BIT(ACCESS_READ) | ACCESS_BIT(ACCESS_EXEC),
	} };
}

const struct rule *policy_find_covering(const struct policy *policy, enum key key, const char *path)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, key)
		if (path_is_within(path, rule->value))
			return rule;
	return NULL;
}

/* The innermost, since a private folder can lie in another. */
static const struct rule *find_private(const struct policy *policy, const char *path)
{
	const struct rule *rule, *found = NULL;

	FOR_EACH_RULE(rule, policy, KEY_PRIVATE)
		if (path_is_within(path, rule->value) &&
		    (!found || path_is_within(rule->value, found->value)))
			found = rule;
	return found;
}

/* "FOLDER/." closes the folder itself, and not what is in it. */
static bool is_closed(const struct policy *policy, const struct rule *private, const char *path)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_CLOSED)
		if (path_is_within(rule->value, private->value) &&
		    (path_is_within(path, rule->value) ||
		     text_equals(text_after(rule->value, path) ?: "", "/.")))
			return true;
	return false;
}

const struct rule *policy_find_grant(const struct policy *policy, enum access access, const char *path)
{
	struct grants grants = policy_grants(policy);
	const struct rule *private = find_private(policy, path);
	bool carried_in = false;

	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];
		unsigned granted = rule->key == KEY_PRIVATE ? 0 : grants.by_key[rule->key];

		if (!granted || !path_is_within(path, rule->value))
			continue;
		if (granted & ACCESS_BIT(access))
			return rule;
		/* A tree that is mounted into a private folder keeps its own rights. */
		carried_in |= private && (granted & ACCESS_BIT(ACCESS_READ)) &&
		              path_is_within(rule->value, private->value);
	}
	if (!private || carried_in || is_closed(policy, private, path))
		return NULL;
	return grants.by_key[KEY_PRIVATE] & ACCESS_BIT(access) ? private : NULL;
}

struct verdict policy_judge_path(const struct policy *policy, enum access access, const char *path)
{
	bool changes = access == ACCESS_WRITE || access == ACCESS_MKDIR;
	const struct rule *rule = policy_find_covering(policy, KEY_HIDE, path);

	if (rule || (changes && (rule = policy_find_covering(policy, KEY_PROTECT, path))))
		return (struct verdict){ .rule = rule };
	if ((rule = policy_find_covering(policy, KEY_COPY, path)))
		return (struct verdict){ .allowed = access == ACCESS_READ, .rule = rule };
	if ((rule = policy_find_grant(policy, access, path)))
		return (struct verdict){ .allowed = true, .rule = rule };
	if (access == ACCESS_MKDIR && text_ends_with(path, LOCK_ENDING) &&
	    (rule = policy_find_covering(policy, KEY_MKDIR, path)))
		return (struct verdict){ .allowed = true, .rule = rule };
	if (changes && (rule = policy_find(policy, KEY_READONLY)))
		return (struct verdict){ .rule = rule };
	if (access == ACCESS_EXEC && policy_find(policy, KEY_EXEC))
		return (struct verdict){ .reason = "not on the list of programs" };
	return (struct verdict){ .reason = changes ? "no rule makes it writable"
		                                   : "no rule makes it readable" };
}

struct verdict policy_judge_mode_change(const struct policy *policy, const char *path)
{
	struct verdict verdict = policy_judge_path(policy, ACCESS_WRITE, path);

	/* Root owns /dev/null and /dev/shm, and everyone depends on their modes. */
	if (verdict.allowed && verdict.rule->key == KEY_DEVICE && !path_is_beneath(path, verdict.rule->value))
		return (struct verdict){ .reason = "a device that the whole machine shares" };
	return verdict;
}
