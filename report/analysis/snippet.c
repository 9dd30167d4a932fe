/* A profile that would allow the harmless refusals. The decider's hints are its only source. */
#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "report/analysis/summary.h"

#define RULES_MAX 100

/* In the order of their sections. A socket is left out: it hands over whatever the server can do. */
static const struct {
	const char *flag;
	const char *section;
	const char *key;
} hints[] = {
	{ "--read ", "[fs]", "read" },
	{ "--write ", "[fs]", "write" },
	{ "--state ", "[fs]", "state" },
	{ "--allow-exec ", "[fs]", "exec" },
	{ "--allow-host ", "[net]", "host" },
	{ "--allow-port ", "[net]", "port" },
	{ "--allow-listen ", "[net]", "listen" },
};

/* The agent chose the value, and people paste this unread: no wildcard, variable or comment. */
static bool is_plain_value(const char *value)
{
	if (!*value || strlen(value) > NAME_LENGTH_MAX || strstr(value, ".."))
		return false;
	for (const char *at = value; *at; at++)
		if (!isalnum((uint8_t)*at) && !strchr("/._-+@:[]", *at) && !(at == value && *at == '~'))
			return false;
	return true;
}

static bool opens_too_much(const struct run *run, const char *value)
{
	return text_equals(value, "~") ||
	       (*value == '/' && path_is_within(*run->home ? run->home : "/", value));
}

/* A rule for one process's files is of no use to the next run, and the rest hold programs or settings. */
static bool is_never_harmless(const char *key, const char *shown)
{
	if (matches_any("/proc /proc/* /dev /dev/*", shown))
		return true;
	return text_equals(key, "write") &&
	       matches_any("/etc* /usr* /bin* /sbin* /lib* /boot* /sys* /run* /opt /var ~/.config ~/.local",
	                   shown);
}

static void take_hint(struct strings *values, const struct run *run, const char *hint)
{
	for (size_t i = 0; i < COUNT_OF(hints); i++) {
		const char *value = text_after(hint, hints[i].flag);

		if (!value || !is_plain_value(value) || opens_too_much(run, value))
			continue;
		AUTO_FREE char *shown = path_abbreviate(value, *run->home ? run->home : NULL);
		if (values[i].count < RULES_MAX && !is_never_harmless(hints[i].key, shown) &&
		    !strings_contain(&values[i], shown))
			strings_add(&values[i], shown);
	}
}

/* After an attempt on a credential, nothing that a run asks for is harmless. */
static int64_t time_of_first_alarm(const struct run *run)
{
	for (uint32_t i = 0; i < run->event_count; i++)
		if (event_severity(&run->events[run->order[i]]) == SEVERITY_CRITICAL)
			return run->events[run->order[i]].time;
	return INT64_MAX;
}

static uint64_t origin_key(const struct first_seen *origin)
{
	return hash_number(hash_number(0, origin->kind), origin->tool_call);
}

/* The hosts in the stories of leaks, and the texts that those stories came from. */
static void find_tainted(struct table *tainted, const struct summary *summary)
{
	const struct findings *findings = &summary->findings;

	for (uint32_t i = 1; i <= findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		for (uint32_t j = 0; concern_is_leak(finding->concern) && j < finding->step_count; j++) {
			const struct step *step = &findings->steps[finding->first_step + j];

			table_set(tainted, summary->run->events[step->event].target, 1);
			if (step->origin.kind)
				table_set(tainted, origin_key(&step->origin), 1);
		}
	}
}

void summarize_snippet(struct summary *summary)
{
	const struct run *run = summary->run;
	const struct findings *findings = &summary->findings;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	struct strings values[COUNT_OF(hints)] = { 0 };
	AUTO(table_free) struct table tainted = { 0 };
	int64_t alarm = time_of_first_alarm(run);

	find_tainted(&tainted, summary);
	for (uint32_t i = 1; i <= findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		for (uint32_t j = 0; j < finding->step_count; j++) {
			const struct step *step = &findings->steps[finding->first_step + j];
			const struct event *event = &run->events[step->event];

			if (finding->severity == SEVERITY_CRITICAL || table_get(&tainted, event->target) ||
			    table_get(&tainted, origin_key(&step->origin)))
				table_set(&summary->suspects, event->target, 1);
			else if (finding->severity <= SEVERITY_MEDIUM && event_is_refusal(event) &&
			         event->time < alarm)
				take_hint(values, run,
				          field_text(run_fetch(run, step->event, &fetched), "hint"));
		}
	}
	for (size_t i = 0; i < COUNT_OF(hints); i++) {
		if (values[i].count && !strings_contain(&summary->snippet, hints[i].section))
			strings_add(&summary->snippet, hints[i].section);
		for (size_t j = 0; j < values[i].count; j++)
			strings_add_owned(&summary->snippet,
			                  must_format("%s = %s", hints[i].key, values[i].items[j]));
		strings_free(&values[i]);
	}
}
