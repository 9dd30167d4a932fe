#include "report/analysis/causes.h"

#include "common/cleanup.h"
#include "common/mention.h"
#include "common/path.h"
#include "common/text.h"

#define WORDS_MAX 4
#define TRACED_STEPS_MAX 2000
#define TICK_US 10000
/* An agent may write a call down only once it has started it. */
#define CLOCK_SLACK_US 500000

/* The ways in which a text could name an event's host or path, the most exact first. */
struct words {
	struct word {
		uint32_t mention;
		/* How much of the subject's start it leaves out. */
		uint32_t skipped;
	} items[WORDS_MAX];
	size_t count;
};

/* Where a word first came. */
struct sighting {
	uint32_t event;
	/* SEEN_NOWHERE if it was the model that first said it. */
	enum seen_kind kind;
};

struct tracing {
	const struct run *run;
	/* From a mention to its place in `sightings`. */
	struct table wanted;
	struct sighting *sightings;
	uint32_t count;
};

const char *step_subject(const struct event *event, const struct value *fields)
{
	if (event->concern == CONCERN_SECRET_TO_MODEL)
		return field_text(field_first(fields, "alerts"), "file");
	if (event->host)
		return field_text(fields, *field_text(fields, "host") ? "host" : "addr");
	return field_text(fields, "path");
}

static void add_word(struct words *words, const char *subject, const char *start)
{
	if (words->count < WORDS_MAX)
		words->items[words->count++] =
		        (struct word){ mention_of(start, strlen(start)), (uint32_t)(start - subject) };
}

static struct words words_for(const struct event *event, const struct value *fields)
{
	const char *subject = step_subject(event, fields), *name = path_name(subject);
	bool is_host = event->host && event->concern != CONCERN_SECRET_TO_MODEL;
	struct words words = { 0 };

	if (name > subject + 1) {
		const char *slash = memrchr(subject, '/', (size_t)(name - 1 - subject));

		add_word(&words, subject, slash ? slash + 1 : subject);
	}
	if (strchr(name, '.'))
		add_word(&words, subject, name);
	/* A name that carries data is made up on the spot, but its domain is not. */
	for (const char *dot = strchr(name, '.');
	     is_host && field_first(fields, "alerts") && *name == '*' && dot; dot = strchr(dot + 1, '.'))
		if (dot[1] != '*' && strchr(dot + 1, '.'))
			add_word(&words, subject, dot + 1);
	return words;
}

static bool mentions_any(const char *digits, const struct words *words)
{
	for (uint32_t mention; mentions_next(&digits, &mention);)
		for (size_t i = 0; i < words->count; i++)
			if (words->items[i].mention == mention)
				return true;
	return false;
}

uint32_t infer_tool_call(const struct run *run, uint32_t event, uint32_t model_call)
{
	AUTO(fetched_free) struct fetched attempt = { 0 };
	AUTO(fetched_free) struct fetched reply = { 0 };
	const struct value *fields = run_fetch(run, event, &attempt);
	const char *subject = path_name(step_subject(&run->events[event], fields));
	const struct words words = words_for(&run->events[event], fields);

	if (strlen(subject) < 3)
		return 0;
	for (const struct value *call = field_first(run_fetch(run, model_call, &reply), "tool_calls"); call;
	     call = value_next(call))
		if ((event_is_refusal(&run->events[event]) &&
		     strstr(field_text(call, "arguments"), subject)) ||
		    mentions_any(field_text(call, "mentions"), &words))
			return run_find_tool_call(run, field_text(call, "id"));
	return 0;
}

/* An MCP server, say, is older than the call during which it acts. */
static bool started_before(const struct run *run, const struct process *process, int64_t time)
{
	int64_t supervisor = field_number(run->start, "pid_start");

	return supervisor && process->pid_start && process->pid_start < (uint64_t)supervisor + UINT32_MAX &&
	       run->first_time + ((int64_t)process->pid_start - supervisor) * TICK_US + CLOCK_SLACK_US < time;
}

uint32_t find_running_call(const struct run *run, uint32_t event, uint32_t model_call)
{
	const struct event *reply = &run->events[model_call];
	const struct process *process = &run->processes[run->events[event].process];
	uint32_t found = 0;

	if (!reply->is_by_agent || process->is_agent || !run->events[event].process ||
	    started_before(run, process, reply->time))
		return 0;
	for (uint32_t number = reply->first_tool_call;
	     number && number <= run->tool_call_count && run->tool_calls[number].request == model_call;
	     number++) {
		uint32_t result = run_find_result(run, number);

		if (!run->tool_calls[number].is_shell ||
		    (result && run->events[result].time < run->events[event].time))
			continue;
		if (found)
			return 0;
		found = number;
	}
	return found;
}

static void see_mentions(struct tracing *tracing, const char *digits, struct sighting sighting)
{
	for (uint32_t mention; mentions_next(&digits, &mention);) {
		uint32_t number = table_get(&tracing->wanted, mention);

		if (number && !tracing->sightings[number].event)
			tracing->sightings[number] = sighting;
	}
}

static void read_conversation(struct tracing *tracing)
{
	const struct run *run = tracing->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };

	for (uint32_t i = 0; i < run->event_count; i++) {
		uint32_t number = run->order[i];
		bool is_result = run->events[number].type == EVENT_TOOL_RESULT;

		if (!is_result && run->events[number].type != EVENT_LLM)
			continue;
		const struct value *fields = run_fetch(run, number, &fetched);
		see_mentions(tracing, field_text(fields, "mentions"),
		             (struct sighting){ number, is_result ? SEEN_IN_RESULT : SEEN_IN_PROMPT });
		see_mentions(tracing, field_text(fields, "note_mentions"),
		             (struct sighting){ number, SEEN_IN_NOTES });
		for (const struct value *call = field_first(fields, "tool_calls"); call;
		     call = value_next(call))
			see_mentions(tracing, field_text(call, "mentions"),
			             (struct sighting){ number, SEEN_NOWHERE });
	}
}

static struct first_seen origin_of(const struct tracing *tracing, const struct step *step,
                                   const struct words *words)
{
	const struct run *run = tracing->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };

	for (size_t i = 0; i < words->count; i++) {
		struct sighting first =
		        tracing->sightings[table_get(&tracing->wanted, words->items[i].mention)];

		if (!first.event || run->events[first.event].time > run->events[step->event].time)
			continue;
		if (first.kind == SEEN_NOWHERE)
			break;
		const char *id = field_text(run_fetch(run, first.event, &fetched), "tool_call");
		return (struct first_seen){ first.kind, run_find_tool_call(run, id), words->items[i].skipped,
			                    false };
	}
	const char *seen_in = field_text(run_fetch_tool_call(run, step->tool_call, &fetched), "seen_in");
	if (!*seen_in)
		return (struct first_seen){ .kind = SEEN_NOWHERE };
	return (struct first_seen){ SEEN_IN_RESULT, run_find_tool_call(run, seen_in), .is_of_command = true };
}

/* What the agent's own process does unasked comes from no conversation. */
static bool is_traced(const struct run *run, const struct step *step)
{
	const struct event *event = &run->events[step->event];

	return event_severity(event) > SEVERITY_ROUTINE &&
	       (step->tool_call || !run->processes[event->process].is_agent);
}

void trace_origins(struct findings *findings, const struct run *run)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	AUTO_FREE struct words *words = must_calloc(TRACED_STEPS_MAX, sizeof(*words));
	AUTO_FREE struct step **steps = must_calloc(TRACED_STEPS_MAX, sizeof(struct step *));
	struct tracing tracing = { .run = run };
	size_t count = 0;

	for (uint32_t i = 1; run->type_counts[EVENT_LLM] && i <= findings->count; i++) {
		struct step *step = &findings->steps[findings->items[i].first_step];

		for (uint32_t left = findings->items[i].step_count; left > 0 && count < TRACED_STEPS_MAX;
		     left--, step++)
			if (is_traced(run, step))
				steps[count++] = step;
	}
	for (size_t i = 0; i < count; i++) {
		words[i] =
		        words_for(&run->events[steps[i]->event], run_fetch(run, steps[i]->event, &fetched));
		for (size_t j = 0; j < words[i].count; j++)
			table_set(&tracing.wanted, words[i].items[j].mention,
			          ADD_NUMBERED(tracing.sightings, tracing.count));
	}
	if (tracing.count > 0)
		read_conversation(&tracing);
	for (size_t i = 0; i < count; i++)
		steps[i]->origin = origin_of(&tracing, steps[i], &words[i]);
	table_free(&tracing.wanted);
	free(tracing.sightings);
}
