#include "report/catalog/entry.h"

#include <fnmatch.h>

#include "common/cleanup.h"
#include "common/record.h"
#include "common/text.h"
#include "report/record/store.h"
#include "report/render/render.h"

static void put_worst_finding(struct json_writer *json, const struct summary *summary)
{
	const struct finding *worst = summary->findings.count ? &summary->findings.items[1] : NULL;

	json_put_string(json, "severity", worst ? severity_names[worst->severity] : NULL);
	if (worst)
		json_put_plain(json, "finding", finding_title(summary, worst, document_size.clip));
	else
		json_put_string(json, "finding", NULL);
}

bool entry_source_has_changed(const struct run *run)
{
	AUTO(seal_free) struct seal seal = { 0 };

	/* The seal comes just after the end, while the supervisor lives. */
	if (run_has_supervisor(run))
		return false;
	seal_check(run->folder, RECORD_EVENTS_FILE, &seal);
	return seal.state == SEAL_ABSENT ? run->end && field_is_set(run->start, "seal")
	                                 : seal.state != SEAL_WHOLE;
}

char *entry_make(const struct run *run, bool has_changed)
{
	static const char *const start_keys[] = { "run",   "user", "uid",    "machine", "workspace",
		                                  "agent", "argv", "labels", NULL };
	static const char *const end_keys[] = { "status", "signal", "timed_out", NULL };
	AUTO(summary_free) struct summary summary;
	struct json_writer json = JSON_STREAM;
	char time[TIME_TEXT_SIZE];

	summary_make(&summary, run, false);
	time_format(run->first_time, time);
	json_open_object(&json, NULL);
	json_copy_fields(&json, run->start, start_keys);
	json_put_string(&json, "time", time);
	json_put_string(&json, "record", run->folder);
	json_put_string(&json, "state", run_state(run));
	json_put_int(&json, "duration_us", run_duration(run));
	json_copy_fields(&json, run->end, end_keys);
	json_put_bool(&json, "observed", run_is_observed(run));
	json_put_bool(&json, "changed", has_changed);
	put_worst_finding(&json, &summary);
	json_put_int(&json, "refused", (int64_t)summary.refused);
	json_put_int(&json, "alerts", (int64_t)summary.alerts);
	json_put_int(&json, "input_tokens", (int64_t)(summary.models.input_tokens & INT64_MAX));
	json_put_int(&json, "output_tokens", (int64_t)(summary.models.output_tokens & INT64_MAX));
	/* Every host of the record, also one that was only looked up, or refused as routine. */
	json_put_strings(&json, "hosts", run->hosts.texts.items);
	json_close_object(&json);
	return json.out.data;
}

static bool has_any_host(const struct value *entry, const struct strings *patterns)
{
	for (const struct value *host = field_first(entry, "hosts"); host; host = value_next(host))
		for (size_t i = 0; i < patterns->count; i++)
			/* A run with more hosts than are kept may have had any. */
			if (host_matches(patterns->items[i], value_text(host)) ||
			    text_equals(value_text(host), NAMES_OTHERS))
				return true;
	return false;
}

static bool has_label(const struct value *entry, const char *wanted)
{
	AUTO_FREE char *key = must_strndup(wanted, strcspn(wanted, "="));
	const struct value *label = value_get(value_get(entry, "labels"), key);
	const char *pattern = wanted + strlen(key) + 1;

	return label &&
	       (text_equals(pattern, value_text(label)) || fnmatch(pattern, value_text(label), 0) == 0);
}

bool entry_matches(const struct value *entry, const struct entry_filter *filter)
{
	int64_t time = 0;

	for (size_t i = 0; i < filter->labels.count; i++)
		if (!has_label(entry, filter->labels.items[i]))
			return false;
	time_parse(field_text(entry, "time"), &time);
	return time >= filter->since_us &&
	       name_position(severity_names, SEVERITY_COUNT, field_text(entry, "severity")) >=
	               filter->severity &&
	       (filter->hosts.count == 0 || has_any_host(entry, &filter->hosts));
}
