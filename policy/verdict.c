#include "policy/verdict.h"

#include "common/cleanup.h"
#include "policy/keys.h"

char *verdict_describe(const struct verdict *verdict)
{
	const struct rule *rule = verdict->rule;

	if (!rule)
		return must_strdup(verdict->reason);
	return must_join((const char *[]){ key_table[rule->key].name, " = ", rule->value, " (", rule->origin,
	                                   ")", NULL });
}

void verdict_put_json(const struct verdict *verdict, struct json_writer *json)
{
	AUTO_FREE char *text = verdict_describe(verdict);

	json_put_string(json, "rule", text);
	if (verdict->rule)
		json_put_string(json, "rule_key", key_table[verdict->rule->key].name);
}

bool verdict_is_grantable(const struct verdict *verdict)
{
	return !verdict->rule || !key_table[verdict->rule->key].restricts;
}
