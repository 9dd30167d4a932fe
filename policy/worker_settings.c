#include "policy/worker_settings.h"

#include <string.h>

#include "policy/keys.h"

void worker_settings_add(struct buffer *settings, enum observer_setting kind, const char *const *texts,
                         size_t count)
{
	buffer_append_char(settings, (char)kind);
	for (size_t i = 0; i < count; i++)
		buffer_append(settings, texts[i], strlen(texts[i]) + 1);
}

void worker_settings_add_run(struct buffer *settings, const char *home, const struct strings *environment,
                             const struct redactor *redactor, const struct policy *policy)
{
	if (home)
		worker_settings_add(settings, SETTING_HOME, (const char *[]){ home }, 1);
	for (size_t i = 0; i < environment->count; i++)
		worker_settings_add(settings, SETTING_VARIABLE, (const char *[]){ environment->items[i] }, 1);
	buffer_append_char(settings, SETTING_SECRET);
	redactor_pack(redactor, settings);
	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];
		const struct key_info *key = &key_table[rule->key];

		worker_settings_add(settings, SETTING_RULE,
		                    (const char *[]){ key->section, key->name, rule->value, rule->origin },
		                    4);
	}
}
