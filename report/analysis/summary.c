#include "report/analysis/summary.h"

#include "common/cleanup.h"

static void add_actor(struct host_summary *host, uint32_t actor)
{
	for (size_t i = 0; actor && i < HOST_ACTORS_MAX; i++) {
		if (!host->actors[i])
			host->actors[i] = actor;
		if (host->actors[i] == actor)
			return;
	}
	host->has_more_actors |= actor != 0;
}

static void count_for_host(struct host_summary *host, const struct run *run, uint32_t number)
{
	const struct event *event = &run->events[number];
	const struct connection *connection = &run->connections[event->connection];

	if (event->concern != CONCERN_WIDENED)
		add_actor(host, event->actor);
	if (event->count && (!host->gravest_event ||
	                     event_severity(event) > event_severity(&run->events[host->gravest_event])))
		host->gravest_event = number;
	if (event_severity(event) > host->severity)
		host->severity = event_severity(event);
	if (event->outcome == OUTCOME_DENY)
		host->refused += event->count;
	if (event->outcome == OUTCOME_WOULD_DENY)
		host->would_refuse += event->count;
	if (event->concern == CONCERN_WIDENED || event_is_refusal(event))
		host->was_widened = event->concern == CONCERN_WIDENED;
	host->requests += event->type == EVENT_HTTP;
	host->errors += event->failed && !event_is_refusal(event) && event->type != EVENT_LLM;
	if (connection->opening == number && !connection->is_refused) {
		host->connections += event->count;
		host->guess = host->guess ?: connection->guess;
		host->was_reached |= !event->failed || connection->sent || connection->received;
		host->sent += connection->sent;
		host->received += connection->received;
	}
}

static void count_concern(struct summary *summary, const struct event *event, bool unfold)
{
	summary->by_concern[event->concern] += event->count;
	summary->alerts += concern_kinds[event->concern].is_alert;
	if (event_severity(event) == SEVERITY_ROUTINE && !unfold)
		summary->folded += event->count;
	else if (event->outcome == OUTCOME_DENY)
		summary->refused += event->count;
	else if (event->outcome == OUTCOME_WOULD_DENY)
		summary->would_refuse += event->count;
}

static int compare_samples(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A sample is a host in the upper half and a latency in the lower, so one sort serves all hosts. */
static void measure_latency(struct host_summary *by_number, const struct run *run)
{
	AUTO_FREE uint64_t *samples = must_calloc(run->type_counts[EVENT_HTTP], sizeof(uint64_t));
	size_t count = 0;

	for (const struct event *event = run->events + 1; event <= run->events + run->event_count; event++)
		if (event->type == EVENT_HTTP && event->latency_us)
			samples[count++] = (uint64_t)event_host(run, event) << 32 | event->latency_us;
	qsort(samples, count, sizeof(uint64_t), compare_samples);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct host_summary *host = &by_number[samples[first] >> 32];

		while (end < count && samples[end] >> 32 == samples[first] >> 32)
			end++;
		host->median_latency_us = (uint32_t)samples[first + (end - first - 1) / 2];
		host->slow_latency_us = (uint32_t)samples[first + ((end - first) * 95 - 1) / 100];
	}
}

static int host_rank(const struct host_summary *host)
{
	if (host->severity > SEVERITY_MEDIUM)
		return (int)host->severity;
	/* What did leave the machine stands above what was stopped, which the findings tell. */
	return host->connections ? 2 : host->severity > SEVERITY_ROUTINE;
}

static int compare_hosts(const void *a, const void *b)
{
	const struct host_summary *first = a, *second = b;

	if (host_rank(first) != host_rank(second))
		return host_rank(second) - host_rank(first);
	if (first->sent != second->sent)
		return COMPARE(second->sent, first->sent);
	return COMPARE(second->connections + second->refused, first->connections + first->refused)
	               ?: COMPARE(first->host, second->host);
}

static void list_hosts(struct summary *summary)
{
	for (uint32_t number = 1; number <= summary->run->hosts.texts.count; number++) {
		struct host_summary host = summary->hosts[number];

		/* Looked up and no more, or an address whose connection turned out to have a name. */
		if (!host.connections && !host.requests && !host.severity)
			continue;
		host.host = number;
		summary->hosts[summary->host_count++] = host;
		summary->hosts_reached += host.was_reached;
		summary->sent += host.sent;
		summary->received += host.received;
	}
	qsort(summary->hosts, summary->host_count, sizeof(struct host_summary), compare_hosts);
}

static void add_up_models(struct sum *total, const struct tally *models)
{
	for (uint32_t i = 1; i <= models->count; i++) {
		total->count += models->sums[i].count;
		total->errors += models->sums[i].errors;
		total->input_tokens += models->sums[i].input_tokens;
		total->output_tokens += models->sums[i].output_tokens;
		total->cached_tokens += models->sums[i].cached_tokens;
	}
}

void summary_make(struct summary *summary, const struct run *run, bool unfold)
{
	*summary = (struct summary){ .run = run };
	summary->hosts = must_calloc(run->hosts.texts.count + 1, sizeof(struct host_summary));
	for (uint32_t i = 0; i < run->event_count; i++) {
		const struct event *event = &run->events[run->order[i]];

		count_concern(summary, event, unfold);
		count_for_host(&summary->hosts[event_host(run, event)], run, run->order[i]);
	}
	measure_latency(summary->hosts, run);
	list_hosts(summary);
	add_up_models(&summary->models, &run->models);
	findings_gather(&summary->findings, run, unfold);
	summarize_coverage(summary);
	summarize_snippet(summary);
}

void summary_free(struct summary *summary)
{
	findings_free(&summary->findings);
	free(summary->hosts);
	strings_free(&summary->gaps);
	strings_free(&summary->blind_spots);
	strings_free(&summary->warnings);
	strings_free(&summary->snippet);
	table_free(&summary->suspects);
	*summary = (struct summary){ 0 };
}
