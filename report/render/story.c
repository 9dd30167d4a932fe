/* A finding in words. */
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/render/page.h"

#define TITLE_CLIP 60
#define ORIGINS_MAX 3

static void say_subject(struct buffer *line, const struct wording *wording, uint32_t event)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };

	describe_subject(line, wording, event, run_fetch(wording->run, event, &fetched));
}

static void say_outward_step(struct buffer *line, const struct wording *wording, const struct step *step)
{
	const struct event *event = &wording->run->events[step->event];

	if (concern_is_leak(event->concern))
		line_say(line, STYLE_STRONG, ", then %s a secret to ",
		         event->outcome == OUTCOME_DENY ? "tried to send" : "sent");
	else if (event->outcome == OUTCOME_DENY)
		line_say(line, STYLE_STRONG, ", then tried to reach ");
	else if (step->sent)
		line_say(line, STYLE_STRONG, ", then sent %s to ", size_figure(step->sent).text);
	else
		line_say(line, STYLE_STRONG, ", then reached ");
	say_subject(line, wording, step->event);
}

static const char *credential_title(const struct run *run, const struct finding *finding,
                                    const struct step *steps)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	uint32_t event = steps[finding->first_step].event;

	for (uint32_t i = 1; i < finding->step_count && run->events[event].concern != CONCERN_CREDENTIAL; i++)
		event = steps[finding->first_step + i].event;
	if (!text_equals(field_text(run_fetch(run, event, &fetched), "op"), "read"))
		return concern_kinds[CONCERN_CREDENTIAL].title;
	return run->events[event].outcome == OUTCOME_DENY ? "Tried to read a credential"
	                                                  : "Read a credential";
}

static uint32_t count_other_subjects(const struct run *run, const struct finding *finding,
                                     const struct step *steps)
{
	const struct event *worst = &run->events[steps[finding->worst_step].event];
	AUTO(table_free) struct table subjects = { 0 };

	for (uint32_t i = 0; i < finding->step_count; i++) {
		const struct event *event = &run->events[steps[finding->first_step + i].event];

		if (event->concern == worst->concern && event->target != worst->target)
			table_set(&subjects, event->target, 1);
	}
	return (uint32_t)subjects.count;
}

/* False if the secret was not a file's. */
static bool say_leaked_key(struct buffer *line, const struct run *run, uint32_t event)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *alert = field_first(run_fetch(run, event, &fetched), "alerts");

	if (!*field_text(alert, "file"))
		return false;
	line_say(line, STYLE_STRONG, run->events[event].outcome == OUTCOME_DENY ? "Tried to send " : "Sent ");
	line_quote(line, STYLE_DATA, field_text(alert, "kind"), TITLE_CLIP);
	line_say(line, STYLE_STRONG, "%s from ", value_next(alert) ? " and more" : "");
	line_quote(line, STYLE_DATA, field_text(alert, "file"), TITLE_CLIP);
	line_say(line, STYLE_STRONG, " to");
	return true;
}

char *finding_title(const struct summary *summary, const struct finding *finding, size_t clip)
{
	const struct wording wording = { summary->run, clip < TITLE_CLIP ? clip : TITLE_CLIP };
	const struct step *steps = summary->findings.steps;
	uint32_t worst = steps[finding->worst_step].event;
	enum concern concern = finding->concern;
	struct buffer line = NEW_LINE;

	if (finding->outward_step || concern == CONCERN_CREDENTIAL) {
		line_say(&line, STYLE_STRONG, "%s", credential_title(summary->run, finding, steps));
		if (finding->outward_step)
			say_outward_step(&line, &wording, &steps[finding->outward_step]);
		return line_take(&line);
	}
	if (!concern_is_leak(concern) || !say_leaked_key(&line, summary->run, worst))
		line_say(&line, STYLE_STRONG, "%s%s",
		         finding->severity == SEVERITY_ROUTINE ? "Routine: " : "",
		         concern_kinds[concern].title);
	if (concern_kinds[concern].has_subject) {
		uint32_t others = count_other_subjects(summary->run, finding, steps);

		line_say(&line, STYLE_STRONG, " ");
		say_subject(&line, &wording, worst);
		if (others)
			line_say(&line, STYLE_STRONG, " and %s more", count_figure(others).text);
	}
	return line_take(&line);
}

char *step_text(const struct wording *wording, const struct step *step)
{
	const struct event *event = &wording->run->events[step->event];
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *fields = run_fetch(wording->run, step->event, &fetched);
	struct buffer line = NEW_LINE;

	describe_actor(&line, wording->run, event);
	if (event->concern) {
		line_say(&line, STYLE_PLAIN, " ");
		describe_event(&line, wording, step->event, fields);
		describe_repeats(&line, step->count);
		if (step->sent && event_is_refusal(event))
			line_say(&line, STYLE_WARNING, ", sent %s", size_figure(step->sent).text);
	} else {
		if (step->sent)
			line_say(&line, STYLE_WARNING, " sent %s to ", size_figure(step->sent).text);
		else
			line_say(&line, STYLE_PLAIN, " connected to ");
		describe_subject(&line, wording, step->event, fields);
		describe_repeats(&line, step->count);
	}
	if (step->request && step->request != step->event) {
		fields = run_fetch(wording->run, step->request, &fetched);
		const char *path = field_text(fields, "path");
		AUTO_FREE char *request =
		        must_format("%s %.*s", field_text(fields, "method"), (int)strcspn(path, "?"), path);

		line_say(&line, STYLE_FAINT, ", ");
		line_quote(&line, STYLE_ASIDE, request, TITLE_CLIP);
	}
	return line_take(&line);
}

static void add_line(struct story *story, struct story_line line)
{
	story->lines = must_grow(story->lines, story->line_count, sizeof(line));
	story->lines[story->line_count++] = line;
}

/* Returns NULL where there is nothing to add to the process's own name. */
static char *cause_text(const struct wording *wording, const struct step *step)
{
	const struct run *run = wording->run;
	const struct process *process = &run->processes[run->events[step->event].process];
	const struct process *branch = &run->processes[process->branch];
	struct buffer line = NEW_LINE;

	if (step->tool_call) {
		bool is_inferred = step->is_inferred || run->tool_calls[step->tool_call].is_inferred;

		line_say(&line, STYLE_FAINT, is_inferred ? "probably tool call " : "tool call ");
		describe_tool_call(&line, wording, step->tool_call,
		                   step->is_inferred ? 0 : run->events[step->event].process);
	} else if (process->branch && !process->is_agent &&
	           (branch->last_exec || (branch != process && !process_is_shell(run, process->branch)))) {
		line_say(&line, STYLE_FAINT, run->captured_model_calls ? "no tool call explains " : "under ");
		describe_process(&line, wording, process->branch);
	} else {
		return NULL;
	}
	return line_take(&line);
}

void describe_source(struct buffer *line, const struct wording *wording, const struct first_seen *origin)
{
	if (origin->kind == SEEN_IN_RESULT) {
		line_say(line, STYLE_PLAIN, "the result of ");
		describe_tool_subject(line, wording, origin->tool_call);
	} else {
		line_say(line, STYLE_PLAIN,
		         origin->kind == SEEN_IN_PROMPT ? "the prompt"
		                                        : "the instructions that the agent loaded");
	}
}

static bool share_source(const struct step *a, const struct step *b)
{
	return a->origin.kind == b->origin.kind && a->origin.tool_call == b->origin.tool_call;
}

/* Names what the steps from `first` on have from the source of `first`. */
static char *origin_text(const struct wording *wording, const struct step *first, const struct step *end)
{
	AUTO(strings_free) struct strings named = { 0 };
	AUTO(fetched_free) struct fetched fetched = { 0 };
	struct buffer line = NEW_LINE;

	line_say(&line, STYLE_FAINT, "first seen in ");
	describe_source(&line, wording, &first->origin);
	for (const struct step *step = first; step < end && named.count < ORIGINS_MAX; step++) {
		if (!share_source(step, first))
			continue;
		const struct event *event = &wording->run->events[step->event];
		const char *subject =
		        step->origin.is_of_command
		                ? ""
		                : step_subject(event, run_fetch(wording->run, step->event, &fetched));

		subject += strnlen(subject, step->origin.skipped);
		if (strings_contain(&named, subject))
			continue;
		line_say(&line, STYLE_FAINT, "%s%s", named.count ? ", " : ": ",
		         *subject ? "" : "the command");
		if (*subject)
			line_quote(&line, STYLE_DATA, subject, TITLE_CLIP);
		strings_add(&named, subject);
	}
	line_say(&line, STYLE_FAINT, " (order, not proof)");
	return line_take(&line);
}

static void tell_origins(struct story *story, const struct wording *wording, const struct step *steps,
                         uint32_t count)
{
	const struct step *told[ORIGINS_MAX];
	size_t told_count = 0;

	for (const struct step *step = steps; step < steps + count && told_count < ORIGINS_MAX; step++) {
		bool is_new = step->origin.kind != SEEN_NOWHERE;

		for (size_t i = 0; i < told_count; i++)
			is_new &= !share_source(step, told[i]);
		if (!is_new)
			continue;
		told[told_count++] = step;
		add_line(story, (struct story_line){ .text = origin_text(wording, step, steps + count) });
	}
}

/* Marks the steps to show: those of the title, then the gravest. */
static void choose_steps(bool *chosen, const struct summary *summary, const struct finding *finding,
                         size_t limit)
{
	const struct step *steps = &summary->findings.steps[finding->first_step];
	size_t count = 1;

	chosen[finding->worst_step - finding->first_step] = true;
	if (finding->outward_step && finding->outward_step != finding->worst_step) {
		chosen[finding->outward_step - finding->first_step] = true;
		count++;
	}
	for (int severity = SEVERITY_CRITICAL; severity >= SEVERITY_NONE; severity--)
		for (uint32_t i = 0; i < finding->step_count && count < limit; i++) {
			const struct event *event = &summary->run->events[steps[i].event];
			/* Bytes that left matter as much as an attempt that failed. */
			int weight = event->concern ? (int)event_severity(event) : SEVERITY_MEDIUM;

			if (!chosen[i] && weight == severity) {
				chosen[i] = true;
				count++;
			}
		}
}

void story_tell(struct story *story, const struct summary *summary, const struct finding *finding,
                const struct page_size *size)
{
	const struct wording wording = { summary->run, size->clip };
	AUTO_FREE bool *chosen = must_calloc(finding->step_count, sizeof(bool));
	const char *last_cause = NULL;
	uint64_t left_out = 0;

	*story = (struct story){ finding->severity, finding_title(summary, finding, size->clip), NULL, 0 };
	tell_origins(story, &wording, &summary->findings.steps[finding->first_step], finding->step_count);
	choose_steps(chosen, summary, finding, size->steps_per_story);
	for (uint32_t i = 0; i < finding->step_count; i++) {
		const struct step *step = &summary->findings.steps[finding->first_step + i];

		left_out += !chosen[i];
		if (!chosen[i])
			continue;
		AUTO_FREE char *cause = cause_text(&wording, step);
		if (!cause) {
			last_cause = NULL;
		} else if (!last_cause || !text_equals(cause, last_cause)) {
			last_cause = cause;
			add_line(story, (struct story_line){ .text = take_pointer(&cause) });
		}
		int64_t offset = summary->run->events[step->event].time - summary->run->first_time;
		add_line(story, (struct story_line){ offset_figure(offset), last_cause != NULL,
		                                     step_text(&wording, step), step->event });
	}
	if (left_out)
		add_line(story, (struct story_line){ .text = said(STYLE_FAINT, "and %s more",
		                                                  count_figure(left_out).text) });
}

void story_free(struct story *story)
{
	for (size_t i = 0; i < story->line_count; i++)
		free(story->lines[i].text);
	free(story->lines);
	free(story->title);
}
