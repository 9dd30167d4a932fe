#include <string.h>

#include "common/cleanup.h"
#include "common/record.h"
#include "report/render/render.h"
#include "report/render/workspace.h"

void json_flush(struct json_writer *json, FILE *out)
{
	struct buffer *text = &json->out;

	/* The last byte stays, since the writer goes by it in placing commas. These characters occur
	 * only within strings, where an escape means the same. */
	for (size_t at = 0; at + 1 < text->length;) {
		size_t plain = strcspn(text->data + at, "<#");

		if (plain > text->length - 1 - at)
			plain = text->length - 1 - at;
		fwrite(text->data + at, 1, plain, out);
		at += plain;
		if (at + 1 == text->length)
			break;
		char byte = text->data[at++];
		fputs(byte == '<' ? "\\u003c" : text->data[at] == '#' ? "\\u0023" : "#", out);
	}
	buffer_consume(text, text->length - (text->length > 0));
}

void json_finish(struct json_writer *json, FILE *out)
{
	json_flush(json, out);
	fprintf(out, "%s\n", buffer_text(&json->out));
	json_writer_free(json);
}

void json_put_plain(struct json_writer *json, const char *key, char *line)
{
	AUTO_FREE char *plain = line_plain(line);

	json_put_string(json, key, plain);
	free(line);
}

static void put_count(struct json_writer *json, const char *key, uint64_t count)
{
	json_put_int(json, key, (int64_t)(count & INT64_MAX));
}

void json_copy_fields(struct json_writer *json, const struct value *fields, const char *const *keys)
{
	for (; *keys; keys++)
		if (field_is_set(fields, *keys))
			value_put_json(value_get(fields, *keys), json, *keys);
}

static void put_lines(struct json_writer *json, const char *key, const struct strings *lines)
{
	json_open_array(json, key);
	for (size_t i = 0; i < lines->count; i++)
		json_put_plain(json, NULL, must_strdup(lines->items[i]));
	json_close_array(json);
}

static void put_origin(struct json_writer *json, const struct wording *wording,
                       const struct first_seen *origin)
{
	static const char *const sources[] = { "", "tool_result", "prompt", "instructions" };
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *call = run_fetch_tool_call(wording->run, origin->tool_call, &fetched);
	struct buffer line = NEW_LINE;

	describe_source(&line, wording, origin);
	json_open_object(json, "first_seen");
	json_put_string(json, "what", origin->is_of_command ? "command" : "subject");
	json_put_string(json, "in", sources[origin->kind]);
	json_put_plain(json, "text", line_take(&line));
	if (call)
		json_put_string(json, "tool_call", field_text(call, "id"));
	json_close_object(json);
}

static void put_step(struct json_writer *json, const struct run *run, const struct step *step)
{
	static const char *const keys[] = { "time",
		                            "type",
		                            "source",
		                            "pid",
		                            "comm",
		                            "verdict",
		                            "rule",
		                            "rule_key",
		                            "hint",
		                            "op",
		                            "host",
		                            "addr",
		                            "port",
		                            "name",
		                            "conn",
		                            "alerts",
		                            "redacted",
		                            "host_inferred",
		                            "host_candidates",
		                            NULL };
	static const char *const path_key[] = { "path", NULL }, *const call_keys[] = { "id", "name",
		                                                                       "command", "subject",
		                                                                       NULL };
	const struct wording wording = { run, document_size.clip };
	const struct event *event = &run->events[step->event];
	AUTO(fetched_free) struct fetched fetched = { 0 };

	json_open_object(json, NULL);
	json_put_plain(json, "text", step_text(&wording, step));
	json_put_string(json, "kind", concern_kinds[event->concern].name);
	json_copy_fields(json, run_fetch(run, step->event, &fetched), keys);
	if (event->type != EVENT_HTTP)
		json_copy_fields(json, fetched.fields, path_key);
	put_count(json, "count", step->count);
	put_count(json, "bytes_sent", step->sent);
	if (step->origin.kind)
		put_origin(json, &wording, &step->origin);
	if (step->tool_call) {
		json_open_object(json, "tool_call");
		json_copy_fields(json, run_fetch_tool_call(run, step->tool_call, &fetched), call_keys);
		if (run->events[run->tool_calls[step->tool_call].request].is_by_agent)
			json_put_string(json, "source", "agent");
		json_put_string(json, "link",
		                step->is_inferred || run->tool_calls[step->tool_call].is_inferred ? "inferred"
		                                                                                  : "exact");
		json_close_object(json);
	}
	json_close_object(json);
}

static void put_findings(struct json_writer *json, FILE *out, const struct summary *summary)
{
	const struct findings *findings = &summary->findings;

	json_open_array(json, "findings");
	for (uint32_t i = 1; i <= findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		json_open_object(json, NULL);
		json_put_string(json, "severity", severity_names[finding->severity]);
		json_put_string(json, "kind", concern_kinds[finding->concern].name);
		json_put_plain(json, "title", finding_title(summary, finding, document_size.clip));
		json_open_array(json, "steps");
		for (uint32_t j = 0; j < finding->step_count; j++) {
			put_step(json, summary->run, &findings->steps[finding->first_step + j]);
			json_flush(json, out);
		}
		json_close_array(json);
		json_close_object(json);
	}
	json_close_array(json);
}

static void put_host(struct json_writer *json, const struct run *run, const struct host_summary *host)
{
	json_open_object(json, NULL);
	json_put_string(json, "host", names_text(&run->hosts, host->host));
	if (host->guess) {
		AUTO(fetched_free) struct fetched fetched = { 0 };

		json_copy_fields(json, run_fetch(run, host->guess, &fetched),
		                 (const char *[]){ "host_inferred", "host_candidates", NULL });
	}
	json_open_array(json, "processes");
	for (size_t i = 0; i < HOST_ACTORS_MAX && host->actors[i]; i++)
		json_put_string(json, NULL, names_text(&run->commands, host->actors[i]));
	json_close_array(json);
	put_count(json, "connections", host->connections);
	put_count(json, "refused", host->refused);
	put_count(json, "would_refuse", host->would_refuse);
	put_count(json, "requests", host->requests);
	put_count(json, "errors", host->errors);
	put_count(json, "bytes_sent", host->sent);
	put_count(json, "bytes_received", host->received);
	if (host->median_latency_us) {
		put_count(json, "latency_p50_us", host->median_latency_us);
		put_count(json, "latency_p95_us", host->slow_latency_us);
	}
	json_close_object(json);
}

static void put_models(struct json_writer *json, const struct tally *models)
{
	json_open_array(json, "models");
	for (uint32_t i = 1; i <= models->count; i++) {
		json_open_object(json, NULL);
		json_put_string(json, "model", names_text(&models->names, i));
		put_count(json, "calls", models->sums[i].count);
		put_count(json, "errors", models->sums[i].errors);
		put_count(json, "input_tokens", models->sums[i].input_tokens);
		put_count(json, "output_tokens", models->sums[i].output_tokens);
		put_count(json, "cached_tokens", models->sums[i].cached_tokens);
		put_count(json, "duration_us", models->sums[i].duration_us);
		json_close_object(json);
	}
	json_close_array(json);
}

static void put_totals(struct json_writer *json, const struct summary *summary)
{
	json_open_object(json, "totals");
	put_count(json, "events", summary->run->event_count);
	put_count(json, "refused", summary->refused);
	put_count(json, "would_refuse", summary->would_refuse);
	put_count(json, "folded", summary->folded);
	put_count(json, "alerts", summary->alerts);
	put_count(json, "left_out_of_findings", summary->findings.left_out);
	put_count(json, "processes", summary->run->process_count);
	put_count(json, "tool_calls", summary->run->tool_call_count);
	put_count(json, "files_changed", summary->run->changed_paths.count);
	put_count(json, "bytes_sent", summary->sent);
	put_count(json, "bytes_received", summary->received);
	json_close_object(json);
}

/* An array of some fields of each event that is of the type and concern. */
static void put_events(struct json_writer *json, FILE *out, const struct run *run, struct event like,
                       const char *const *keys)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };

	for (uint32_t i = 0; i < run->event_count; i++) {
		const struct event *event = &run->events[run->order[i]];

		if (event->type != like.type || event->concern != like.concern)
			continue;
		json_open_object(json, NULL);
		json_copy_fields(json, run_fetch(run, run->order[i], &fetched), keys);
		json_close_object(json);
		json_flush(json, out);
	}
	json_close_array(json);
}

void render_json(FILE *out, const struct summary *summary, bool content)
{
	static const char *const start_keys[] = { "run",    "time",          "argv",      "workspace",
		                                  "user",   "machine",       "agent",     "labels",
		                                  "layers", "mode",          "container", "container_name",
		                                  "pod",    "pod_namespace", NULL };
	static const char *const end_keys[] = { "status", "signal", "timed_out", "stopped_on",
		                                "reason", "usage",  NULL };
	static const char *const change_keys[] = { "path", "change", "diff", NULL };
	static const char *const turn_keys[] = { "time", "model", "user_text", "reply", "tool_calls", NULL };
	const struct run *run = summary->run;
	struct json_writer json = JSON_STREAM;

	json_open_object(&json, NULL);
	json_copy_fields(&json, run->start, start_keys);
	json_put_string(&json, "state", run_state(run));
	json_put_int(&json, "duration_us", run_duration(run));
	json_copy_fields(&json, run->end, end_keys);
	json_put_bool(&json, "observed", run_is_observed(run));
	json_open_object(&json, "watched");
	for (enum sight sight = 0; sight < SIGHT_COUNT; sight++)
		json_put_bool(&json, sight_names[sight], summary->watched[sight]);
	json_close_object(&json);
	json_put_string(&json, "seal", seal_state_name(run));
	if (run->seal.state == SEAL_WHOLE)
		json_put_string(&json, "digest", run->seal.digest.text);
	put_totals(&json, summary);
	put_findings(&json, out, summary);
	json_open_array(&json, "hosts");
	for (uint32_t i = 0; i < summary->host_count; i++)
		put_host(&json, run, &summary->hosts[i]);
	json_close_array(&json);
	put_models(&json, &run->models);
	json_open_array(&json, "protected_changes");
	put_events(&json, out, run, (struct event){ .type = EVENT_FILE, .concern = CONCERN_PROTECTED_CHANGE },
	           change_keys);
	workspace_put_json(&json, run);
	put_lines(&json, "warnings", &summary->warnings);
	put_lines(&json, "gaps", &summary->gaps);
	put_lines(&json, "not_seen", &summary->blind_spots);
	json_put_strings(&json, "profile", summary->snippet.items);
	if (content) {
		json_open_array(&json, "conversation");
		put_events(&json, out, run, (struct event){ .type = EVENT_LLM }, turn_keys);
	}
	json_close_object(&json);
	json_finish(&json, out);
}
