#include "report/render/page.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/render/sections.h"

const struct page_size document_size = { .story_lines = 150, .steps_per_story = 12, .rows = 30, .clip = 240 };
const struct page_size unlimited_size = {
	.story_lines = SIZE_MAX, .steps_per_story = SIZE_MAX, .rows = SIZE_MAX, .clip = 4096
};

static void say_start_time(struct buffer *line, int64_t time_us)
{
	time_t seconds = time_us / 1000000;
	struct tm local;
	char text[64];

	if (localtime_r(&seconds, &local) && strftime(text, sizeof(text), "%Y-%m-%d %H:%M %Z", &local)) {
		line_separate(line);
		line_say(line, STYLE_FAINT, "%s", text);
	}
}

static void say_owner(struct buffer *line, const struct value *start, const char *kind, const char *field)
{
	if (!*field_text(start, field))
		return;
	line_separate(line);
	line_say(line, STYLE_FAINT, "%s ", kind);
	line_quote(line, STYLE_DATA, field_text(start, field), NAME_CLIP);
}

static void write_heading(const struct making *making)
{
	const struct run *run = making->summary->run;
	struct buffer line = NEW_LINE;

	if (field_first(run->start, "argv"))
		describe_argv(&line, &making->wording, value_get(run->start, "argv"));
	else
		line_say(&line, STYLE_PLAIN, "an unknown command");
	making->page->command = line_take(&line);

	if (*run->id)
		line_quote(&line, STYLE_ASIDE, run->id, NAME_CLIP);
	else if (run->event_count)
		say_start_time(&line, run->first_time);
	say_owner(&line, run->start, "pod", "pod");
	say_owner(&line, run->start, "container",
	          field_is_set(run->start, "container_name") ? "container_name" : "container");
	if (*run->workspace) {
		line_separate(&line);
		describe_path(&line, &making->wording, run->workspace);
	}
	line_separate(&line);
	line_say(&line, STYLE_FAINT, "%s · ", duration_figure(run_duration(run)).text);
	if (run->end)
		describe_status(&line, run->end);
	else
		line_say(&line, STYLE_WARNING, run->is_live ? "running" : "no end recorded");
	size_t shown = 0;
	for (const struct value *label = field_first(run->start, "labels");
	     label && label->key && shown++ < making->size->rows; label = value_next(label)) {
		AUTO_FREE char *pair = must_format("%s=%s", label->key, value_text(label));

		line_separate(&line);
		line_quote(&line, STYLE_ASIDE, pair, NAME_CLIP);
	}
	making->page->subtitle = line_take(&line);
}

static size_t list_sights(struct buffer *text, const struct summary *summary, bool watched)
{
	size_t total = 0, count = 0;

	for (enum sight sight = 0; sight < SIGHT_COUNT; sight++)
		total += summary->watched[sight] == watched;
	for (enum sight sight = 0; sight < SIGHT_COUNT; sight++)
		if (summary->watched[sight] == watched)
			buffer_printf(text, "%s%s%s",
			              count++ == 0                             ? ""
			              : sight == SIGHT_COUNT - 1 || total == 2 ? " and "
			                                                       : ", ",
			              sight == SIGHT_TRAFFIC && summary->is_only_brokered ? "unbrokered "
			                                                                  : "",
			              sight_names[sight]);
	return total;
}

/* "No findings" alone would be taken to cover what nothing looked at. */
static void say_findings(struct buffer *line, const struct summary *summary)
{
	AUTO(buffer_free) struct buffer watched = NEW_LINE;
	AUTO(buffer_free) struct buffer unwatched = NEW_LINE;
	size_t missed = list_sights(&unwatched, summary, false);
	uint32_t count = summary->findings.count;

	list_sights(&watched, summary, true);
	line_say(line, STYLE_STRONG, "%s finding%s", count ? count_figure(count).text : "No", plural(count));
	if (missed && !count && watched.length)
		line_say(line, STYLE_STRONG, " in %s", buffer_text(&watched));
	if (missed)
		line_say(line, STYLE_WARNING, "; %s %s not watched", buffer_text(&unwatched),
		         missed == 1 && !summary->watched[SIGHT_TRAFFIC] ? "was" : "were");
	line_say(line, missed ? STYLE_WARNING : STYLE_STRONG, ".");
}

static void write_headline(const struct making *making)
{
	const struct summary *summary = making->summary;
	struct buffer line = NEW_LINE;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	uint64_t reached = summary->hosts_reached;

	say_findings(&line, summary);
	if (summary->refused)
		line_say(&line, STYLE_PLAIN, " Refused %s attempt%s.", count_figure(summary->refused).text,
		         plural(summary->refused));
	if (summary->would_refuse)
		line_say(&line, STYLE_PLAIN, " Would have refused %s.",
		         count_figure(summary->would_refuse).text);
	if (summary->sent)
		line_say(&line, STYLE_PLAIN, " Sent %s to %s host%s.", size_figure(summary->sent).text,
		         count_figure(reached).text, plural(reached));
	else if (reached)
		line_say(&line, STYLE_PLAIN, " Reached %s host%s.", count_figure(reached).text,
		         plural(reached));
	if (summary->gaps.count && !summary->run->is_live)
		line_say(&line, STYLE_WARNING, " The record has gaps.");
	if (field_is_set(run_fetch(summary->run, summary->run->secrets, &fetched), "incomplete"))
		line_say(&line, STYLE_WARNING, " Not every secret was looked for.");
	if (summary->warnings.count)
		line_say(&line, STYLE_WARNING, " It began with %zu warning%s.", summary->warnings.count,
		         plural(summary->warnings.count));
	making->page->headline = line_take(&line);
}

static void note_folded(const struct making *making)
{
	struct buffer line = NEW_LINE;
	const char *lead = ": ";

	line_say(&line, STYLE_FAINT, "Folded %s routine refusal%s",
	         count_figure(making->summary->folded).text, plural(making->summary->folded));
	for (size_t i = 0; i < CONCERN_COUNT; i++) {
		if (concern_kinds[i].severity != SEVERITY_ROUTINE || !making->summary->by_concern[i])
			continue;
		line_say(&line, STYLE_FAINT, "%s%s", lead, concern_kinds[i].title);
		lead = ", ";
	}
	line_say(&line, STYLE_FAINT, " (--all)");
	making->page->has_folded_note = true;
	strings_add_owned(&making->page->story_notes, line_take(&line));
}

static void write_stories(const struct making *making)
{
	const struct findings *findings = &making->summary->findings;
	struct page *page = making->page;

	for (size_t lines = 0; page->story_count < findings->count && lines < making->size->story_lines;) {
		page->stories = must_grow(page->stories, page->story_count, sizeof(struct story));
		struct story *story = &page->stories[page->story_count++];

		story_tell(story, making->summary, &findings->items[page->story_count], making->size);
		lines += story->line_count + 2;
	}
	uint64_t more = findings->count - page->story_count;
	if (more)
		strings_add_owned(&page->story_notes,
		                  said(STYLE_PLAIN, "%s more finding%s, %s at worst (--all)",
		                       count_figure(more).text, plural(more),
		                       severity_names[findings->items[page->story_count + 1].severity]));
	if (findings->left_out)
		strings_add_owned(
		        &page->story_notes,
		        said(STYLE_WARNING,
		             "%s more events than findings can hold (list them with --verdict or --type)",
		             count_figure(findings->left_out).text));
	if (making->summary->folded)
		note_folded(making);
}

void page_make(struct page *page, const struct summary *summary, const struct page_size *size, bool content)
{
	const struct making making = { page, summary, size, { summary->run, size->clip } };

	*page = (struct page){ .is_tight = size->is_tight };
	write_heading(&making);
	write_headline(&making);
	write_stories(&making);
	sections_write(&making, content);
}

void page_free(struct page *page)
{
	free(page->command);
	free(page->subtitle);
	free(page->headline);
	for (size_t i = 0; i < page->story_count; i++)
		story_free(&page->stories[i]);
	free(page->stories);
	strings_free(&page->story_notes);
	for (size_t i = 0; i < page->section_count; i++) {
		strings_free(&page->sections[i].cells);
		strings_free(&page->sections[i].notes);
	}
	*page = (struct page){ 0 };
}
