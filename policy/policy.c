#include "policy/policy.h"

#include <string.h>

#include "common/cleanup.h"
#include "policy/environment.h"
#include "policy/keys.h"

static void rule_free(struct rule *rule)
{
	free(rule->value);
	free(rule->origin);
	free(rule->host);
	free(rule);
}

static struct rule *rule_new(enum key key, enum origin_kind kind, const char *origin)
{
	struct rule *rule = must_calloc(1, sizeof(*rule));

	rule->key = key;
	rule->origin_kind = kind;
	rule->origin = must_strdup(origin);
	return rule;
}

static void stretch_add(struct stretch *stretch, size_t index)
{
	if (stretch->start == stretch->end)
		stretch->start = index;
	stretch->end = index + 1;
}

static void stretch_remove(struct stretch *stretch, size_t index)
{
	stretch->start -= stretch->start > index;
	stretch->end -= stretch->end > index;
}

struct rule *policy_append(struct policy *policy, struct rule *rule)
{
	stretch_add(&policy->stretches[rule->key], policy->count);
	if (rule->host)
		stretch_add(&policy->hosts, policy->count);
	policy->rules = must_grow(policy->rules, policy->count, sizeof(struct rule *));
	return policy->rules[policy->count++] = rule;
}

int policy_add(struct policy *policy, enum key key, const char *value, enum origin_kind kind,
               const char *origin, struct rule **added, struct error *error)
{
	struct rule *rule = rule_new(key, kind, origin);
	int r = rule_parse_value(rule, value, error);

	if (r < 0) {
		rule_free(rule);
		return r;
	}
	policy_append(policy, rule);
	if (added)
		*added = rule;
	return 0;
}

struct rule *policy_add_path(struct policy *policy, enum key key, const char *path, const char *origin)
{
	struct rule *rule = rule_new(key, ORIGIN_AGENTJAIL, origin);

	rule->value = must_strdup(path);
	return policy_append(policy, rule);
}

struct rule *policy_add_path_for(struct policy *policy, enum key key, const char *path,
                                 const struct rule *model)
{
	struct rule *rule = policy_add_path(policy, key, path, model->origin);

	rule->origin_kind = model->origin_kind;
	rule->profile = model->profile;
	rule->optional = true;
	return rule;
}

void policy_change_key(struct policy *policy, struct rule *rule, enum key key)
{
	rule->key = key;
	policy->stretches[key] = (struct stretch){ 0, policy->count };
}

static struct rule *take_rule(struct policy *policy, size_t index)
{
	struct rule *rule = policy->rules[index];

	for (enum key key = 0; key < KEY_COUNT; key++)
		stretch_remove(&policy->stretches[key], index);
	stretch_remove(&policy->hosts, index);
	policy->count--;
	memmove(policy->rules + index, policy->rules + index + 1,
	        (policy->count - index) * sizeof(struct rule *));
	return rule;
}

void policy_remove(struct policy *policy, size_t index)
{
	rule_free(take_rule(policy, index));
}

void policy_skip(struct policy *policy, size_t index, const char *reason)
{
	struct rule *rule = take_rule(policy, index);

	rule->skip_reason = reason;
	policy->skipped = must_grow(policy->skipped, policy->skipped_count, sizeof(struct rule *));
	policy->skipped[policy->skipped_count++] = rule;
}

void policy_free(struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		rule_free(policy->rules[i]);
	for (size_t i = 0; i < policy->skipped_count; i++)
		rule_free(policy->skipped[i]);
	free(policy->rules);
	free(policy->skipped);
	strings_free(&policy->profiles);
	*policy = (struct policy){ 0 };
}

const struct rule *policy_next(const struct policy *policy, enum key key, size_t *index)
{
	if (*index < policy->stretches[key].start)
		*index = policy->stretches[key].start;
	while (*index < policy->stretches[key].end) {
		const struct rule *rule = policy->rules[(*index)++];

		if (rule->key == key)
			return rule;
	}
	return NULL;
}

const struct rule *policy_find(const struct policy *policy, enum key key)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, key)
		if (key_table[key].type != VALUE_SWITCH || rule->number)
			return rule;
	return NULL;
}

const struct rule *policy_limit(const struct policy *policy, enum key key)
{
	const struct rule *rule, *lowest = NULL;

	FOR_EACH_RULE(rule, policy, key)
		if (!lowest || rule->number < lowest->number)
			lowest = rule;
	return lowest;
}

void policy_put_rules(const struct policy *policy, struct rule *const *rules, size_t count,
                      struct json_writer *json, const char *key)
{
	json_open_array(json, key);
	for (size_t i = 0; i < count; i++) {
		const struct rule *rule = rules[i];
		AUTO_FREE char *shown = rule_shown_value(policy, rule);

		json_open_object(json, NULL);
		json_put_string(json, "section", key_table[rule->key].section);
		json_put_string(json, "key", key_table[rule->key].name);
		json_put_string(json, "value", shown);
		json_put_string(json, "origin", rule->origin);
		if (rule->skip_reason)
			json_put_string(json, "reason", rule->skip_reason);
		json_close_object(json);
	}
	json_close_array(json);
}

void policy_put_json(const struct policy *policy, struct json_writer *json, const char *key)
{
	json_open_object(json, key);
	json_put_strings(json, "profiles", policy->profiles.items);
	policy_put_rules(policy, policy->rules, policy->count, json, "rules");
	json_close_object(json);
}
