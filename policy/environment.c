#include "policy/environment.h"

#include <fnmatch.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

static char *name_of(const char *assignment)
{
	return must_strndup(assignment, strcspn(assignment, "="));
}

static bool matches(const char *pattern, const char *name)
{
	return (pattern[0] == '*' || pattern[0] == name[0]) && fnmatch(pattern, name, 0) == 0;
}

static bool is_secret(const struct policy *policy, const char *name)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_SECRET)
		if (matches(rule->value, name))
			return true;
	return variable_is_secret(name);
}

static bool is_passed(const struct policy *policy, const char *name)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_PASS)
		if (matches(rule->value, name) &&
		    (text_equals(rule->value, name) || !is_secret(policy, name)))
			return true;
	return false;
}

const char *environment_get(char *const *variables, const char *name)
{
	for (; variables && *variables; variables++) {
		const char *rest = text_after(*variables, name);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

void environment_set(struct strings *environment, const char *name, const char *value)
{
	char *assignment = must_format("%s=%s", name, value);

	for (size_t i = 0; i < environment->count; i++) {
		if (strncmp(environment->items[i], assignment, strlen(name) + 1) == 0) {
			free(environment->items[i]);
			environment->items[i] = assignment;
			return;
		}
	}
	strings_add_owned(environment, assignment);
}

static void set_assignment(struct strings *environment, const char *assignment)
{
	AUTO_FREE char *name = name_of(assignment);

	environment_set(environment, name, assignment + strlen(name) + 1);
}

void environment_build(const struct policy *policy, char *const *outside, struct strings *inside)
{
	const struct rule *rule;

	for (char *const *each = outside; *each; each++) {
		AUTO_FREE char *name = name_of(*each);

		if (strchr(*each, '=') && is_passed(policy, name))
			set_assignment(inside, *each);
	}
	/* The user's own word comes last, wherever the built-in profiles stand in the order. */
	FOR_EACH_RULE(rule, policy, KEY_SET)
		if (rule_is_built_in(rule))
			set_assignment(inside, rule->value);
	FOR_EACH_RULE(rule, policy, KEY_PASS) {
		const char *value = rule_is_built_in(rule) ? NULL : environment_get(outside, rule->value);

		if (value)
			environment_set(inside, rule->value, value);
	}
	FOR_EACH_RULE(rule, policy, KEY_SET)
		if (!rule_is_built_in(rule))
			set_assignment(inside, rule->value);
}

void environment_collect_secrets(const struct policy *policy, char *const *variables,
                                 struct redactor *redactor)
{
	for (; variables && *variables; variables++) {
		AUTO_FREE char *name = name_of(*variables);

		if (strchr(*variables, '=') && is_secret(policy, name))
			redactor_add_secret(redactor, name, *variables + strlen(name) + 1);
		redactor_add_variable(redactor, *variables);
	}
}

char *assignment_shown(const struct policy *policy, const char *assignment)
{
	AUTO_FREE char *name = name_of(assignment);

	return is_secret(policy, name) ? must_format("%s=[redacted:%s]", name, name)
	                               : must_strdup(assignment);
}

char *rule_shown_value(const struct policy *policy, const struct rule *rule)
{
	/* Its arguments often hold a webhook's address, which is a secret of no known shape. */
	if (rule->key == KEY_NOTIFY && strpbrk(rule->value, " \t"))
		return must_format("%.*s ...", (int)strcspn(rule->value, " \t"), rule->value);
	return rule->key == KEY_SET ? assignment_shown(policy, rule->value) : must_strdup(rule->value);
}
