#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/subject.h"
#include "policy/environment.h"

#define ORIGIN_COLUMN 60

static int show_json(const struct plan *plan, struct error *error)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(OUTPUT_SIZE_MAX);

	json.redactor = &plan->redactor;
	json_open_object(&json, NULL);
	json_put_string(&json, "workspace", plan->workspace);
	json_put_string(&json, "agent", plan->agent);
	json_put_string(&json, "home", plan->home.folder);
	json_put_bool(&json, "gate", plan->layers[LAYER_GATE]);
	json_put_bool(&json, "mounts", plan->layers[LAYER_MOUNTS]);
	notes_put_json(&plan->notes, &json);
	policy_put_json(&plan->policy, &json, "policy");
	policy_put_rules(&plan->policy, plan->policy.skipped, plan->policy.skipped_count, &json, "skipped");
	json_close_object(&json);
	return output_json(&json, 0, error);
}

static void show_rule(const struct plan *plan, const struct rule *rule, struct buffer *out)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO_FREE char *value = rule_shown_value(&plan->policy, rule);
	bool has_secret = redact(&plan->redactor, value, strlen(value), &redacted) > 0;
	AUTO_FREE char *setting =
	        must_format("%s = %s", key_table[rule->key].name, has_secret ? redacted.data : value);

	if (rule->skip_reason)
		output_line(out, "# %-*s  # %s: %s", ORIGIN_COLUMN - 2, setting, rule->origin,
		            rule->skip_reason);
	else
		output_line(out, "%-*s  # %s", ORIGIN_COLUMN, setting, rule->origin);
}

/* The user's own come last, where they are seen. */
static void show_skipped(const struct plan *plan, bool built_in, struct buffer *out)
{
	const char *heading = built_in ? "\n# Built-in rules that are skipped here:\n"
	                               : "\n# Your rules that are skipped here:\n";

	for (size_t i = 0; i < plan->policy.skipped_count; i++) {
		if (rule_is_built_in(plan->policy.skipped[i]) != built_in)
			continue;
		buffer_append_text(out, heading);
		heading = "";
		show_rule(plan, plan->policy.skipped[i], out);
	}
}

static int show_text(const struct plan *plan, struct error *error)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(buffer_free) struct buffer names = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	const char *section = "";
	const struct rule *rule;

	for (size_t i = 0; i < plan->policy.profiles.count; i++)
		buffer_printf(&names, " %s", plan->policy.profiles.items[i]);
	output_line(&out, "# workspace: %s", plan->workspace);
	if (plan->home.folder && plan->home.is_fresh)
		output_line(&out, "# home: private to each run, and removed at its end");
	else if (plan->home.folder)
		output_line(&out, "# home: private to this workspace, and kept in %s", plan->home.folder);
	output_line(&out, "# profiles:%s", buffer_text(&names));
	for (size_t i = 0; i < plan->notes.count; i++)
		output_line(&out, "# %s%s", note_label(&plan->notes.items[i]), plan->notes.items[i].text);
	for (enum key key = 0; key < KEY_COUNT; key++) {
		FOR_EACH_RULE(rule, &plan->policy, key) {
			if (!text_equals(section, key_table[key].section))
				buffer_printf(&out, "\n[%s]\n", section = key_table[key].section);
			show_rule(plan, rule, &out);
		}
	}
	show_skipped(plan, true, &out);
	show_skipped(plan, false, &out);
	return output_text(&out, 0, error);
}

int command_show(const struct options *options, struct error *error)
{
	AUTO(subject_free) struct subject subject = { 0 };
	int r = subject_find(&subject, options, error);
	const struct plan *plan = subject.plan;

	if (r < 0)
		return r;
	return options->json ? show_json(plan, error) : show_text(plan, error);
}
