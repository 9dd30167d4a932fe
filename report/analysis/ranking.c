#include "report/analysis/ranking.h"

#include "common/cleanup.h"

struct ranking {
	const struct step *steps;
	const struct event *events;
};

bool event_goes_outward(const struct event *event)
{
	return event->concern == CONCERN_NONE || event->concern == CONCERN_HOST ||
	       event->concern == CONCERN_INTERNAL_HOST || event->concern == CONCERN_FRONTING ||
	       event->concern == CONCERN_REQUEST || event->concern == CONCERN_REDACTED ||
	       event->concern == CONCERN_UNKNOWN_LOGIN || concern_is_leak(event->concern);
}

static int compare_steps(const void *a, const void *b, void *context)
{
	const struct step *first = a, *second = b;
	const struct event *events = context;

	return COMPARE(first->finding, second->finding)
	               ?: COMPARE(events[first->event].time, events[second->event].time)
	                          ?: COMPARE(first->event, second->event);
}

/* Data that left counts for more than an attempt that was stopped. */
static int outward_weight(const struct event *event, const struct step *step)
{
	if (!event_goes_outward(event))
		return 0;
	if (event->concern && event->outcome != OUTCOME_DENY)
		return event->concern == CONCERN_SECRET_SENT ? 5 : 4;
	return event->concern ? 3 : step->sent ? 2 : 1;
}

static void weigh_finding(struct finding *finding, const struct step *steps, const struct event *events)
{
	uint8_t worst = CONCERN_NONE;
	int heaviest = 0;
	bool follows_credential = false;

	for (uint32_t i = finding->first_step; i < finding->first_step + finding->step_count; i++) {
		const struct event *event = &events[steps[i].event];

		if (event->concern > worst) {
			worst = event->concern;
			finding->worst_step = i;
		}
		if (follows_credential && outward_weight(event, &steps[i]) > heaviest) {
			heaviest = outward_weight(event, &steps[i]);
			finding->outward_step = i;
		}
		follows_credential |= event->concern == CONCERN_CREDENTIAL;
	}
	finding->concern = worst;
	finding->severity = concern_kinds[worst].severity;
}

static int compare_findings(const void *a, const void *b, void *context)
{
	const struct ranking *ranking = context;
	const struct finding *first = a, *second = b;
	const struct step *steps = ranking->steps;
	const struct event *one = &ranking->events[steps[first->worst_step].event];
	const struct event *other = &ranking->events[steps[second->worst_step].event];

	if (first->severity != second->severity)
		return COMPARE(second->severity, first->severity);
	if ((first->concern == CONCERN_SECRET_SENT) != (second->concern == CONCERN_SECRET_SENT))
		return first->concern == CONCERN_SECRET_SENT ? -1 : 1;
	if (!first->outward_step != !second->outward_step)
		return first->outward_step ? -1 : 1;
	/* What the model asked for says more than what the agent does of its own accord. */
	if (!steps[first->worst_step].tool_call != !steps[second->worst_step].tool_call)
		return steps[first->worst_step].tool_call ? -1 : 1;
	return COMPARE(other->concern, one->concern) ?: COMPARE(one->time, other->time);
}

void findings_rank(struct findings *findings, const struct run *run)
{
	if (findings->step_count == 0)
		return;
	qsort_r(findings->steps + 1, findings->step_count, sizeof(struct step), compare_steps, run->events);
	for (uint32_t i = 1; i <= findings->step_count; i++) {
		struct finding *finding = &findings->items[findings->steps[i].finding];

		if (finding->step_count++ == 0)
			finding->first_step = i;
	}
	for (uint32_t i = 1; i <= findings->count; i++)
		weigh_finding(&findings->items[i], findings->steps, run->events);
	qsort_r(findings->items + 1, findings->count, sizeof(struct finding), compare_findings,
	        &(struct ranking){ findings->steps, run->events });
	/* Left with traffic alone, since their trouble is told in an aftermath. */
	while (findings->count > 0 && findings->items[findings->count].severity == SEVERITY_NONE)
		findings->count--;
}
