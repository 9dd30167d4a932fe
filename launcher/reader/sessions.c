#include <inttypes.h>

#include "common/cleanup.h"
#include "launcher/reader/reader.h"
#include "policy/concern.h"

void sessions_record(const struct plan *plan, int64_t since_us, struct record *record)
{
	if (!plan->agent || !matches_any(READER_AGENTS, plan->agent))
		return;
	AUTO(buffer_free) struct buffer request = reader_request(plan, &plan->redactor);
	AUTO(buffer_free) struct buffer answer = BUFFER_UP_TO(READER_BYTES_MAX);
	AUTO_FREE char *since = must_format("%" PRId64, since_us);
	const struct rule *rule;
	struct error error;

	reader_add_term(&request, TERM_AGENT, plan->agent);
	reader_add_term(&request, TERM_SINCE, since);
	if (policy_find(&plan->policy, KEY_METADATA_ONLY))
		reader_add_term(&request, TERM_METADATA_ONLY, "");
	FOR_EACH_RULE(rule, &plan->policy, KEY_STATE) {
		reader_add_term(&request, TERM_READABLE, rule->value);
		reader_add_term(&request, TERM_STATE, rule->value);
	}
	secrets_add_workspace(&request, plan);
	if (reader_ask(plan, READER_JOB_SESSION, &request, &answer, &error) >= 0)
		(void)record_write_lines(record, answer.data, answer.length);
	else if (!plan->options->quiet)
		say("the report will have no tool calls or tokens: %s", error.text);
}
