#include "policy/verdict.h"

#include "policy/keys.h"

char *verdict_describe(const struct verdict *verdict)
{
	const struct rule *rule = verdict->rule;

	if (!rule)
		return must_strdup(verdict->reason);
	return must_join((const char *[]){ key_table[rule->key].name, " = ", rule->value, " (", rule->origin,
	                                   ")", NULL });
}

bool verdict_is_grantable(const struct verdict *verdict)
{
	return !verdict->rule || !key_table[verdict->rule->key].restricts;
}
