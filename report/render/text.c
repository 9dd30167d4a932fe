#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "report/render/render.h"

#define GUTTER 10
#define WRAP_WIDTH_MIN 20

static const char *const colours[STYLE_COUNT] = {
	[STYLE_FAINT] = "2", [STYLE_STRONG] = "1", [STYLE_BAD] = "1;31", [STYLE_WARNING] = "33",
	[STYLE_DATA] = "36", [STYLE_ACTOR] = "1",  [STYLE_ASIDE] = "2",
};

static void print_span(const struct printer *printer, enum style style, const char *text, size_t length)
{
	bool is_coloured = printer->has_colour && colours[style] && length > 0;

	if (is_coloured)
		fprintf(printer->out, "\033[%sm", colours[style]);
	fwrite(text, 1, length, printer->out);
	if (is_coloured)
		fputs("\033[0m", printer->out);
}

/* How much of the span goes on this line: whole words, unless one fills a line alone. */
static size_t fit_words(const struct span *span, size_t *room, size_t full_room)
{
	size_t left = *room, length = text_fit(span->text, span->length, &left);

	if (length < span->length) {
		const char *space = memrchr(span->text, ' ', length);

		if (space)
			length = (size_t)(space - span->text) + 1;
		else if (*room < full_room && (span->length <= full_room || *room < full_room / 2))
			length = 0;
	}
	*room = left;
	return length;
}

void print_line(const struct printer *printer, const char *lead, const char *line)
{
	size_t indent = line_width(lead);
	size_t full_room = printer->width >= indent + WRAP_WIDTH_MIN ? printer->width - indent : SIZE_MAX;
	size_t room = full_room;
	struct span span;

	fputs(printer->margin ?: "", printer->out);
	while (span_next(&lead, &span))
		print_span(printer, span.style, span.text, span.length);
	while (span_next(&line, &span))
		for (;;) {
			size_t length =
			        full_room == SIZE_MAX ? span.length : fit_words(&span, &room, full_room);

			print_span(printer, span.style, span.text, length);
			span.text += length;
			span.length -= length;
			if (span.length == 0)
				break;
			fprintf(printer->out, "\n%*s", (int)indent, "");
			room = full_room;
			/* What starts a line must not pass for a CI runner's command. */
			if (*span.text == ':' || *span.text == ' ' || *span.text & 0x80) {
				fputs(*span.text == ' ' && span.length > 1 && isalnum((uint8_t)span.text[1])
				              ? ""
				              : "…",
				      printer->out);
				room--;
			}
		}
	fputc('\n', printer->out);
}

static void add_cell(struct buffer *line, const char *cell, const struct column *column, size_t width,
                     bool is_last)
{
	int padding = (int)(width - line_width(cell));

	if (line->length)
		line_say(line, STYLE_PLAIN, "  ");
	if (column->is_number)
		line_say(line, STYLE_PLAIN, "%*s", padding, "");
	buffer_append_text(line, cell);
	if (!column->is_number && !is_last)
		line_say(line, STYLE_PLAIN, "%*s", padding, "");
}

static char *lay_out_row(const struct section *section, char *const *cells, const size_t *widths)
{
	struct buffer line = NEW_LINE;
	size_t count = section->column_count;

	while (count > 1 && !*cells[count - 1])
		count--;
	for (size_t i = 0; i < count; i++)
		add_cell(&line, cells[i], &section->columns[i], widths[i], i + 1 == count);
	return line_take(&line);
}

void table_lay_out(struct strings *lines, const struct section *section)
{
	AUTO(strings_free) struct strings titles = { 0 };
	size_t widths[COLUMNS_MAX] = { 0 }, count = section->column_count;

	if (count == 0)
		return;
	for (size_t i = 0; i < count; i++) {
		strings_add_owned(&titles, said(STYLE_FAINT, "%s", section->columns[i].title));
		widths[i] = strlen(section->columns[i].title);
	}
	for (size_t i = 0; i < section->cells.count; i++)
		if (line_width(section->cells.items[i]) > widths[i % count])
			widths[i % count] = line_width(section->cells.items[i]);
	strings_add_owned(lines, lay_out_row(section, titles.items, widths));
	for (size_t i = 0; i < section->cells.count; i += count)
		strings_add_owned(lines, lay_out_row(section, section->cells.items + i, widths));
}

void story_lay_out(struct strings *pairs, const struct story *story)
{
	enum style style = story->severity >= SEVERITY_HIGH     ? STYLE_BAD
	                   : story->severity == SEVERITY_MEDIUM ? STYLE_WARNING
	                                                        : STYLE_FAINT;
	char *badge = said(style, "%-*s", GUTTER, severity_names[story->severity]);

	for (char *letter = badge; *letter; letter++)
		*letter = (char)toupper((uint8_t)*letter);
	strings_add_owned(pairs, badge);
	strings_add(pairs, story->title);
	for (const struct story_line *line = story->lines; line < story->lines + story->line_count; line++) {
		strings_add_owned(pairs, said(STYLE_FAINT, "%*s  %*s", GUTTER - 2, line->time.text,
		                              2 * (int)line->depth, ""));
		strings_add(pairs, line->text);
	}
}

static void print_section(const struct printer *printer, const struct section *section)
{
	AUTO_FREE char *title = said(STYLE_STRONG, "%-*s", GUTTER, section->title);
	AUTO_FREE char *gutter = said(STYLE_PLAIN, "%*s", GUTTER, "");
	AUTO(strings_free) struct strings rows = { 0 };
	struct printer unwrapped = *printer;

	/* A table has no title beside it: its heading says what it is, and it needs the width. */
	unwrapped.width = 0;
	table_lay_out(&rows, section);
	for (size_t i = 0; i < rows.count; i++)
		print_line(&unwrapped, "", rows.items[i]);
	for (size_t i = 0; i < section->notes.count; i++)
		print_line(printer, rows.count ? "" : i ? gutter : title, section->notes.items[i]);
	for (size_t i = 0; section->code && i < section->code->count; i++)
		fprintf(printer->out, "%*s%s\n", GUTTER, "", section->code->items[i]);
}

void render_text(const struct printer *printer, const struct page *page)
{
	AUTO_FREE char *prompt = said(STYLE_FAINT, "$ ");

	print_line(printer, prompt, page->command);
	print_line(printer, "", page->subtitle);
	print_line(printer, "", page->headline);
	fputc('\n', printer->out);
	for (size_t i = 0; i < page->story_count; i++) {
		AUTO(strings_free) struct strings pairs = { 0 };

		story_lay_out(&pairs, &page->stories[i]);
		for (size_t j = 0; j < pairs.count; j += 2)
			print_line(printer, pairs.items[j], pairs.items[j + 1]);
		fputc('\n', printer->out);
	}
	for (size_t i = 0; i < page->story_notes.count; i++)
		print_line(printer, "", page->story_notes.items[i]);
	if (page->story_notes.count && !page->is_tight)
		fputc('\n', printer->out);
	for (size_t i = 0; i < page->section_count; i++) {
		print_section(printer, &page->sections[i]);
		if (page->sections[i].column_count && !page->is_tight)
			fputc('\n', printer->out);
	}
}

static size_t count_lines(const struct printer *printer, const struct summary *summary,
                          const struct page_size *size)
{
	AUTO(page_free) struct page page;
	AUTO_FREE char *text = NULL;
	struct printer trial = *printer;
	size_t length = 0, lines = 0;

	page_make(&page, summary, size, false);
	trial.out = open_memstream(&text, &length);
	if (!trial.out)
		return SIZE_MAX;
	render_text(&trial, &page);
	fclose(trial.out);
	for (size_t i = 0; i < length; i++)
		lines += text[i] == '\n';
	return lines;
}

void render_screen(const struct printer *printer, size_t height, const struct summary *summary, bool content)
{
	static const struct page_size sizes[] = {
		{ .story_lines = 30, .steps_per_story = 6, .rows = 8, .clip = 100 },
		{ .story_lines = 16, .steps_per_story = 5, .rows = 5, .clip = 100 },
		{ .story_lines = 12, .steps_per_story = 4, .rows = 4, .clip = 56 },
		{ .story_lines = 6, .steps_per_story = 3, .rows = 3, .clip = 56, .is_tight = true },
		{ .story_lines = 1, .steps_per_story = 3, .rows = 2, .clip = 56, .is_tight = true },
		{ .story_lines = 1, .steps_per_story = 2, .rows = 1, .clip = 48, .is_tight = true },
	};
	AUTO(page_free) struct page page;
	struct page_size size;
	size_t tried = 0;

	do {
		size = sizes[tried++];
		size.width = printer->width;
	} while (tried < COUNT_OF(sizes) && count_lines(printer, summary, &size) > height);
	page_make(&page, summary, &size, content);
	render_text(printer, &page);
}
