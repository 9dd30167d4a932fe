#include "report/analysis/findings.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/analysis/causes.h"
#include "report/analysis/ranking.h"

/* For each severity, and for leaks, so that a flood of smaller things cannot push out a grave one. */
#define STEPS_MAX 10000
#define TROUBLED_STORIES_MAX 100000
#define INFERENCES_MAX 500
/* How long after an attempt on a credential, and for how many other stories, traffic is told with it. */
#define AFTERMATH_US ((int64_t)5 * 60 * 1000000)
#define AFTERMATH_STORIES 3

struct gathering {
	const struct run *run;
	struct findings *findings;
	enum severity threshold;
	/* A plain command has no tool calls or subtrees worth telling apart. */
	bool is_one_story;
	struct table troubled_stories;
	struct table finding_by_story;
	struct table step_by_key;
	struct table step_by_connection;
	uint32_t steps_of_severity[SEVERITY_COUNT];
	uint32_t steps_of_aftermath;
	uint32_t steps_of_leaks;
	uint32_t inferences;
	/* The latest reply that asked for tools, and the latest result that held a secret. */
	uint32_t model_call;
	uint32_t secret_result;
	/* By event: the tool call that was inferred for it. */
	struct table inferred_calls;
	struct {
		uint32_t finding;
		int64_t until;
		uint64_t story;
		uint64_t followers[AFTERMATH_STORIES];
	} aftermath;
};

static uint64_t story_of(const struct gathering *gathering, const struct event *event, uint32_t tool_call)
{
	const struct process *process = &gathering->run->processes[event->process];

	if (tool_call)
		return hash_number(1, tool_call);
	/* The agent's own process does unrelated things all through a run. */
	if (!event->process || (process->is_agent && !gathering->is_one_story))
		return hash_number(2, event->concern);
	return hash_number(3, gathering->is_one_story ? 0 : process->branch);
}

static bool is_local_host(const char *host)
{
	return !*host || text_after(host, "127.") || text_after(host, "[::1]") ||
	       text_after(host, "localhost");
}

/* The agent's own connections are left out: every story would end with its next call to the model. */
static bool is_traffic(const struct gathering *gathering, uint32_t number)
{
	const struct run *run = gathering->run;
	const struct event *event = &run->events[number];
	const struct connection *connection = &run->connections[event->connection];

	return connection->opening == number && !event->concern && !event->failed &&
	       !connection->is_refused &&
	       (gathering->is_one_story || !run->processes[event->process].is_agent) &&
	       !is_local_host(names_text(&run->hosts, connection->host));
}

static bool joins_aftermath(struct gathering *gathering, const struct event *event, uint64_t story)
{
	if (!gathering->aftermath.finding || event->time > gathering->aftermath.until ||
	    !event_goes_outward(event))
		return false;
	if (story == gathering->aftermath.story)
		return true;
	for (size_t i = 0; i < AFTERMATH_STORIES; i++) {
		uint64_t *follower = &gathering->aftermath.followers[i];

		if (!*follower)
			*follower = story;
		if (*follower == story)
			return true;
	}
	return false;
}

static uint32_t meet_finding(struct gathering *gathering, uint64_t story)
{
	uint32_t number = table_get(&gathering->finding_by_story, story);

	if (!number) {
		number = ADD_NUMBERED(gathering->findings->items, gathering->findings->count);
		table_set(&gathering->finding_by_story, story, number);
	}
	return number;
}

static uint64_t hash_alerts(const struct run *run, uint32_t event)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	uint64_t hash = 0;

	for (const struct value *alert = field_first(run_fetch(run, event, &fetched), "alerts"); alert;
	     alert = value_next(alert))
		hash += hash_text(hash_text(0, field_text(alert, "kind")), field_text(alert, "file"));
	return hash;
}

static uint64_t step_key(const struct run *run, uint32_t number, uint64_t story)
{
	const struct event *event = &run->events[number];
	uint64_t kind = (uint64_t)event->actor << 16 | (uint64_t)event->concern << 8;

	/* Each later request to the model repeats the conversation, and so the secret. */
	if (concern_is_leak(event->concern))
		story = hash_number(event->concern == CONCERN_SECRET_TO_MODEL ? 0 : story,
		                    hash_alerts(run, number));
	if (!event->concern)
		return hash_number(hash_number(story, kind), event_host(run, event));
	return hash_number(hash_number(story, kind | event->outcome), event->target);
}

/* Returns the new step, or 0 if the event is not worth one. */
static uint32_t add_step(struct gathering *gathering, struct step step, uint64_t story)
{
	const struct event *event = &gathering->run->events[step.event];
	bool is_unprompted = gathering->run->processes[event->process].is_agent && !step.tool_call &&
	                     !gathering->is_one_story && !concern_is_leak(event->concern);
	bool is_aftermath = !is_unprompted && joins_aftermath(gathering, event, story);

	if (!event->concern && !is_aftermath && !table_get(&gathering->troubled_stories, story))
		return 0;
	uint32_t *used = event->concern == CONCERN_SECRET_SENT ? &gathering->steps_of_leaks
	                 : is_aftermath && event_severity(event) < SEVERITY_CRITICAL
	                         ? &gathering->steps_of_aftermath
	                         : &gathering->steps_of_severity[event_severity(event)];
	if (*used == STEPS_MAX) {
		gathering->findings->left_out += event->concern != CONCERN_NONE;
		return 0;
	}
	++*used;
	step.finding = is_aftermath ? gathering->aftermath.finding : meet_finding(gathering, story);

	uint32_t number = ADD_NUMBERED(gathering->findings->steps, gathering->findings->step_count);
	gathering->findings->steps[number] = step;
	if (event->concern == CONCERN_CREDENTIAL || concern_is_leak(event->concern))
		gathering->aftermath = (typeof(gathering->aftermath)){ .finding = step.finding,
			                                               .until = event->time + AFTERMATH_US,
			                                               .story = story };
	return number;
}

static uint32_t tool_call_of(const struct gathering *gathering, uint32_t event)
{
	const struct run *run = gathering->run;

	return run->processes[run->events[event].process].tool_call
	               ?: table_get(&gathering->inferred_calls, event);
}

static void take_event(struct gathering *gathering, uint32_t number)
{
	const struct run *run = gathering->run;
	const struct event *event = &run->events[number];
	const struct connection *connection = &run->connections[event->connection];
	struct step step = { .event = number, .tool_call = tool_call_of(gathering, number) };

	step.is_inferred = step.tool_call && !run->processes[event->process].tool_call;
	uint64_t story = story_of(gathering, event, step.tool_call), key = step_key(run, number, story);
	uint32_t taken = table_get(&gathering->step_by_key, key) ?: add_step(gathering, step, story);
	if (!taken)
		return;
	table_set(&gathering->step_by_key, key, taken);
	gathering->findings->steps[taken].count += event->count;
	if (connection->opening == number && !connection->is_refused) {
		gathering->findings->steps[taken].sent += connection->sent;
		if (!gathering->findings->steps[taken].request &&
		    gathering->step_by_connection.count < STEPS_MAX)
			table_set(&gathering->step_by_connection, hash_number(0, event->connection), taken);
	}
}

static void note_request(struct gathering *gathering, uint32_t number)
{
	uint32_t connection = gathering->run->events[number].connection;
	uint32_t step = table_get(&gathering->step_by_connection, hash_number(0, connection));

	if (step && !gathering->findings->steps[step].request)
		gathering->findings->steps[step].request = number;
}

static uint32_t guess_tool_call(struct gathering *gathering, uint32_t number)
{
	const struct run *run = gathering->run;
	const struct event *event = &run->events[number];
	uint32_t named = 0;

	if (event->concern == CONCERN_SECRET_TO_MODEL) {
		AUTO(fetched_free) struct fetched fetched = { 0 };
		uint32_t result = run->events[gathering->secret_result].time == event->time
		                          ? gathering->secret_result
		                          : 0;

		return run_find_tool_call(run, field_text(run_fetch(run, result, &fetched), "tool_call"));
	}
	if (event_severity(event) > SEVERITY_ROUTINE &&
	    (event_is_refusal(event) || concern_is_leak(event->concern)) &&
	    gathering->inferences++ < INFERENCES_MAX)
		named = infer_tool_call(run, number, gathering->model_call);
	return named ?: find_running_call(run, number, gathering->model_call);
}

/* First, so that a story keeps the traffic that came before its trouble: the script it downloaded. */
static void find_troubled_stories(struct gathering *gathering)
{
	const struct run *run = gathering->run;

	for (uint32_t i = 0; i < run->event_count; i++) {
		uint32_t number = run->order[i];
		const struct event *event = &run->events[number];

		if (event->first_tool_call)
			gathering->model_call = number;
		if (event->has_secret)
			gathering->secret_result = number;
		if (event_severity(event) < gathering->threshold && !is_traffic(gathering, number))
			continue;
		uint32_t guess = gathering->model_call && !run->processes[event->process].tool_call
		                         ? guess_tool_call(gathering, number)
		                         : 0;
		if (guess)
			table_set(&gathering->inferred_calls, number, guess);
		if (event_severity(event) > SEVERITY_LOW &&
		    gathering->troubled_stories.count < TROUBLED_STORIES_MAX)
			table_set(&gathering->troubled_stories,
			          story_of(gathering, event, tool_call_of(gathering, number)), 1);
	}
}

static bool is_refused_peer(const struct gathering *gathering, const struct step *step)
{
	const struct event *event = &gathering->run->events[step->event];

	return concern_is_refused_peer(event->concern) &&
	       (step->tool_call || !gathering->run->processes[event->process].is_agent);
}

/* Points the last few findings that were refused a host before the step `leak` to that step's finding. */
static void look_back(const struct gathering *gathering, uint32_t leak, uint32_t *joins)
{
	const struct step *steps = gathering->findings->steps;
	const struct event *events = gathering->run->events;
	size_t taken = 0;

	for (uint32_t i = leak - 1; i > 0 && taken < AFTERMATH_STORIES; i--) {
		if (events[steps[i].event].time + AFTERMATH_US < events[steps[leak].event].time ||
		    (event_severity(&events[steps[i].event]) == SEVERITY_CRITICAL))
			return;
		if (!joins[steps[i].finding] && is_refused_peer(gathering, &steps[i])) {
			joins[steps[i].finding] = steps[leak].finding;
			taken++;
		}
	}
}

/* The steps are still in order of time. A finding that is critical stays what it is. */
static void join_preludes(const struct gathering *gathering)
{
	const struct findings *findings = gathering->findings;
	AUTO_FREE uint32_t *joins = must_calloc(findings->count + 1, sizeof(uint32_t));

	for (uint32_t i = 1; i <= findings->step_count; i++)
		if (event_severity(&gathering->run->events[findings->steps[i].event]) == SEVERITY_CRITICAL)
			joins[findings->steps[i].finding] = findings->steps[i].finding;
	for (uint32_t i = 1; i <= findings->step_count; i++)
		if (concern_is_leak(gathering->run->events[findings->steps[i].event].concern))
			look_back(gathering, i, joins);
	for (uint32_t i = 1; i <= findings->step_count; i++)
		findings->steps[i].finding = joins[findings->steps[i].finding] ?: findings->steps[i].finding;
}

void findings_gather(struct findings *findings, const struct run *run, bool unfold)
{
	struct gathering gathering = {
		.run = run,
		.findings = findings,
		.threshold = unfold ? SEVERITY_ROUTINE : SEVERITY_LOW,
		.is_one_story = !*field_text(run->start, "agent") && !run->type_counts[EVENT_LLM],
	};

	*findings = (struct findings){ 0 };
	find_troubled_stories(&gathering);
	for (uint32_t i = 0; i < run->event_count; i++) {
		uint32_t number = run->order[i];
		const struct event *event = &run->events[number];

		if (event_severity(event) >= gathering.threshold || is_traffic(&gathering, number))
			take_event(&gathering, number);
		if (event->type == EVENT_HTTP)
			note_request(&gathering, number);
	}
	join_preludes(&gathering);
	findings_rank(findings, run);
	trace_origins(findings, run);
	table_free(&gathering.inferred_calls);
	table_free(&gathering.troubled_stories);
	table_free(&gathering.finding_by_story);
	table_free(&gathering.step_by_key);
	table_free(&gathering.step_by_connection);
}

void findings_free(struct findings *findings)
{
	free(findings->items);
	free(findings->steps);
	*findings = (struct findings){ 0 };
}
