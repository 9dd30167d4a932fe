/* The `start` event of an attached run. */
#include <string.h>

#include "common/cleanup.h"
#include "common/record.h"
#include "common/seal.h"
#include "observer/survey/survey.h"

static const char *mode_of(const struct attach_options *options)
{
	if (options->profiles.count > 0)
		return options->audit ? "audit" : "enforce";
	return options->metadata_only ? "metadata" : "observe";
}

static void put_layers(const struct survey *survey, struct json_writer *event)
{
	json_open_array(event, "layers");
	if (survey->options->profiles.count > 0)
		json_put_string(event, NULL, "cgroup-bpf");
	if (survey_applies_file_rules(survey))
		json_put_string(event, NULL, "bpf-lsm");
	json_close_array(event);
}

static void put_labels(const struct strings *labels, struct json_writer *event)
{
	json_open_object(event, "labels");
	for (size_t i = 0; i < labels->count; i++) {
		AUTO_FREE char *key = must_strndup(labels->items[i], strcspn(labels->items[i], "="));

		json_put_string(event, key, labels->items[i] + strlen(key) + 1);
	}
	json_close_object(event);
}

int survey_record_start(const struct survey *survey, int events, struct error *error)
{
	const struct attach_options *options = survey->options;
	struct json_writer event = event_begin(&survey->redactor, time_now_us(), "start", "kernel");

	json_put_int(&event, "format", RECORD_FORMAT);
	json_put_string(&event, "run", survey->run);
	json_put_int(&event, "seal", SEAL_FORMAT);
	json_put_string(&event, "version", AGENTJAIL_VERSION);
	json_put_int(&event, "pid", survey->observer);
	json_put_int(&event, "pid_start", survey->observer_status.start_ticks);
	json_put_string(&event, "comm", "agentjail-observer");
	json_put_bool(&event, "attached", true);
	json_put_string(&event, "mode", mode_of(options));
	json_put_strings(&event, "argv", survey->argv.items);
	json_put_string(&event, "cwd", survey->cwd);
	json_put_string(&event, "workspace", survey->workspace);
	json_put_string(&event, "home", survey->home);
	json_put_string(&event, "cgroup", survey->cgroup);
	container_put(&survey->container, &event);
	put_layers(survey, &event);
	json_put_bool(&event, "observe", true);
	json_put_bool(&event, "audit", options->audit);
	json_put_bool(&event, "metadata_only", options->metadata_only);
	json_put_strings(&event, "ports", options->ports.items);
	json_put_strings(&event, "networks", options->networks.items);
	json_put_strings(&event, "resolvers", survey->facts.resolvers.items);
	put_labels(&options->labels, &event);
	json_put_strings(&event, "notes", survey->notes.items);
	json_put_strings(&event, "unwatched", survey->unwatched.items);
	policy_put_json(&survey->policy, &event, "policy");

	int r = record_write(&(struct record){ .fd = events, .source = "kernel" }, &event);
	return r < 0 ? FAIL(error, -r, "cannot write the record in %s: %s", options->record, strerror(-r))
	             : 0;
}
