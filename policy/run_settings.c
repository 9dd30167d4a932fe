#include "policy/run_settings.h"

#include "common/cleanup.h"
#include "common/observer_protocol.h"
#include "common/text.h"
#include "policy/keys.h"

static int add_rule(struct run_settings *settings, struct cursor *entries, struct error *error)
{
	const char *section = cursor_text(entries);
	const char *name = cursor_text(entries);
	const char *value = cursor_text(entries);
	const char *origin = cursor_text(entries);
	struct rule *rule;
	enum key key = 0;

	while (key < KEY_COUNT &&
	       !(text_equals(key_table[key].section, section) && text_equals(key_table[key].name, name)))
		key++;
	/* From a newer launcher. Here rules only explain refusals, so none is worth refusing the run for. */
	if (key == KEY_COUNT)
		return 0;
	/* A path has been resolved, and must not be read as a pattern again. */
	if (key_table[key].type == VALUE_PATH) {
		policy_add_path(&settings->policy, key, value, origin);
		return 0;
	}
	int r = policy_add(&settings->policy, key, value, ORIGIN_PROFILE_FILE, origin, &rule, error);
	if (r == 0 && key == KEY_PROVIDER && rule->host)
		strings_add_owned(
		        &settings->provider_hosts,
		        must_format("%s%s", rule->host->kind == HOST_SUFFIX ? "*." : "", rule->host->name));
	return r;
}

static int add_entry(struct run_settings *settings, struct cursor *entries, struct error *error)
{
	switch (cursor_big_endian(entries, 1)) {
	case SETTING_HOME:
		free(settings->home);
		settings->home = must_strdup(cursor_text(entries));
		return 0;
	case SETTING_VARIABLE:
		strings_add(&settings->environment, cursor_text(entries));
		return 0;
	case SETTING_SECRET:
		redactor_unpack(&settings->redactor, entries);
		return 0;
	case SETTING_FACT:
		strings_add(&settings->facts, cursor_text(entries));
		strings_add(&settings->facts, cursor_text(entries));
		return 0;
	case SETTING_RULE:
		return add_rule(settings, entries, error);
	default:
		return FAIL(error, EPROTO, "an entry of an unknown kind");
	}
}

int run_settings_parse(struct run_settings *settings, const char *bytes, size_t length, struct error *error)
{
	struct cursor entries = CURSOR_OVER(bytes, length);
	int r = 0;

	while (r == 0 && entries.left > 0 && !entries.overrun)
		r = add_entry(settings, &entries, error);
	if (r == 0 && entries.overrun)
		r = FAIL(error, EPROTO, "they end within an entry");
	if (r < 0)
		error_prefix(error, "cannot read the run's settings");
	return r;
}

void run_settings_free(struct run_settings *settings)
{
	free(settings->home);
	strings_free(&settings->environment);
	redactor_free(&settings->redactor);
	policy_free(&settings->policy);
	strings_free(&settings->provider_hosts);
	strings_free(&settings->facts);
}
