#include "report/top/screens.h"

#include <inttypes.h>
#include <string.h>

#include "common/cleanup.h"
#include "report/render/views.h"

#define HOST_CLIP 40
#define COMMAND_CLIP 60

/* The first of `room` rows to show, so that the selected one is among them. */
static size_t scroll_to(size_t selected, size_t room)
{
	return selected >= room ? selected - room + 1 : 0;
}

/* Frees the table's cells. */
static void add_table(struct screen *screen, struct section *table, size_t selected_row)
{
	screen->selected_line = screen->lines.count + 1 + selected_row;
	table_lay_out(&screen->lines, table);
	strings_free(&table->cells);
}

static void add_story(struct screen *screen, const struct summary *summary, uint32_t finding, size_t end)
{
	const struct page_size size = { .steps_per_story = 4, .clip = screen->width / 2 };
	AUTO(story_free) struct story story;
	AUTO(strings_free) struct strings pairs = { 0 };

	story_tell(&story, summary, &summary->findings.items[finding], &size);
	story_lay_out(&pairs, &story);
	for (size_t i = 0; i < pairs.count && screen->lines.count < end; i += 2)
		strings_add_owned(&screen->lines, must_format("%s%s", pairs.items[i], pairs.items[i + 1]));
}

static void add_findings(struct screen *screen, const struct summary *summary, size_t end)
{
	if (summary->findings.count)
		strings_add(&screen->lines, "");
	for (uint32_t i = 1; i <= summary->findings.count && screen->lines.count < end; i++)
		add_story(screen, summary, i, end);
}

static void add_question(struct screen *screen, const struct watched *watched)
{
	const struct question *first = watched_question(watched, NULL);
	struct buffer line = NEW_LINE;
	size_t count = 0;

	if (!first)
		return;
	for (size_t i = 0; i < watched->queue.count; i++)
		count += question_waits(&watched->queue.items[i]);
	line_say(&line, STYLE_WARNING, "%zu waiting for an answer. First: %s ", count, question_verb(first));
	line_quote(&line, STYLE_ACTOR, first->subject, screen->width / 2);
	strings_add(&screen->lines, "");
	strings_add_owned(&screen->lines, line_take(&line));
}

static char *command_cell(const struct run *run)
{
	struct buffer line = NEW_LINE;

	describe_argv(&line, &(struct wording){ run, COMMAND_CLIP }, value_get(run->start, "argv"));
	return line_take(&line);
}

static void add_run_row(struct strings *cells, const struct watched *watched)
{
	const struct summary *summary = &watched->summary;
	uint64_t refused = summary->refused + summary->would_refuse;
	struct buffer id = NEW_LINE;

	line_quote(&id, STYLE_ACTOR,
	           strrchr(watched->run.id, '-') ? strrchr(watched->run.id, '-') + 1 : watched->run.id,
	           HOST_CLIP);
	strings_add_owned(cells, line_take(&id));
	strings_add_owned(cells, said(STYLE_PLAIN, "%s",
	                              watched->run.is_live ? duration_figure(run_duration(&watched->run)).text
	                                                   : "ended"));
	strings_add_owned(cells, said(STYLE_PLAIN, "%" PRIu64 "%%", watched->cpu_percent));
	strings_add_owned(cells, said(STYLE_PLAIN, "%s", size_figure(watched->usage.memory).text));
	strings_add_owned(cells, said(STYLE_PLAIN, "%" PRIu64, watched->usage.processes));
	strings_add_owned(cells, said(STYLE_PLAIN, "%" PRIu32, summary->hosts_reached));
	strings_add_owned(cells, said(refused ? STYLE_BAD : STYLE_PLAIN, "%s", count_figure(refused).text));
	strings_add_owned(
	        cells,
	        said(STYLE_PLAIN, "%s",
	             run_is_observed(&watched->run)
	                     ? count_figure(summary->models.input_tokens + summary->models.output_tokens).text
	                     : "-"));
	strings_add_owned(cells, command_cell(&watched->run));
}

static struct section runs_table(void)
{
	return (struct section){
		.columns = { { "run", false },
		             { "time", true },
		             { "cpu", true },
		             { "memory", true },
		             { "procs", true },
		             { "hosts", true },
		             { "refused", true },
		             { "tokens", true },
		             { "command", false } },
		.column_count = 9,
	};
}

void screen_of_runs(struct screen *screen, const struct watch *watch, size_t selected)
{
	struct section table = runs_table();
	size_t room = screen->height * 2 / 3 ?: 1, first = scroll_to(selected, room);

	strings_add_owned(&screen->lines, said(STYLE_STRONG, "agentjail top: %zu live run%s", watch->count,
	                                       plural(watch->count)));
	strings_add(&screen->lines, "");
	if (watch->count == 0) {
		strings_add_owned(
		        &screen->lines,
		        said(STYLE_FAINT, "A run shows here as soon as it starts: agentjail -- COMMAND"));
		return;
	}
	for (size_t i = first; i < watch->count && i < first + room; i++)
		add_run_row(&table.cells, watch->runs[i]);
	add_table(screen, &table, selected - first);
	add_question(screen, watch->runs[selected]);
	add_findings(screen, &watch->runs[selected]->summary, screen->height);
}

static void add_hosts(struct screen *screen, const struct summary *summary, size_t selected)
{
	struct section table = { 0 };
	size_t room = screen->height / 4 ?: 1, first = scroll_to(selected, room);
	size_t count = summary->host_count - first < room ? summary->host_count - first : room;

	if (summary->host_count == 0)
		return;
	strings_add(&screen->lines, "");
	hosts_tabulate(
	        &table, summary->run, summary->hosts + first, count,
	        &(struct page_size){ .rows = 4, .clip = (size_t)2 * HOST_CLIP, .width = screen->width });
	add_table(screen, &table, selected - first);
	if (count < summary->host_count)
		strings_add_owned(&screen->lines, said(STYLE_FAINT, "host %zu of %s", selected + 1,
		                                       count_figure(summary->host_count).text));
}

static bool is_worth_a_line(const struct event *event)
{
	return event_severity(event) != SEVERITY_ROUTINE && event->type != EVENT_EXIT && event->count > 0;
}

static void add_latest_events(struct screen *screen, const struct run *run)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	uint32_t first = run->event_count;

	strings_add(&screen->lines, "");
	for (size_t lines = screen->lines.count; first > 0 && lines < screen->height;)
		lines += is_worth_a_line(&run->events[run->order[--first]]);
	for (; first < run->event_count; first++) {
		if (!is_worth_a_line(&run->events[run->order[first]]))
			continue;
		AUTO_FREE char *lead = event_lead(run, run->order[first]);
		AUTO_FREE char *text =
		        event_text(&(struct wording){ run, screen->width / 2 }, run->order[first], &fetched);
		strings_add_owned(&screen->lines, must_format("%s%s", lead, text));
	}
}

void screen_of_run(struct screen *screen, const struct watched *watched, size_t selected)
{
	struct section table = runs_table();

	add_run_row(&table.cells, watched);
	add_table(screen, &table, 0);
	screen->selected_line = 0;
	add_hosts(screen, &watched->summary, selected);
	add_findings(screen, &watched->summary, screen->height * 3 / 4);
	add_latest_events(screen, &watched->run);
}
