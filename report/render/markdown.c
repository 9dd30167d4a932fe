/* GitHub's and GitLab's Markdown. Text from the record goes only in code spans: outside one, even
 * escaped text can become a link, a mention or an emoji. */
#include <string.h>

#include "common/cleanup.h"
#include "report/render/render.h"

static const char *const marks[SEVERITY_COUNT] = {
	[SEVERITY_ROUTINE] = "⚪ Routine",   [SEVERITY_LOW] = "🔵 Low",
	[SEVERITY_MEDIUM] = "🟡 Medium",  [SEVERITY_HIGH] = "🟠 High",
	[SEVERITY_CRITICAL] = "🔴 Critical",
};

static void put_fence(FILE *out, size_t length)
{
	while (length-- > 0)
		fputc('`', out);
}

/* Parsers stop looking for a code span's end when its fence is very long, so the text's own backticks
 * are broken up before they can call for one. */
#define BACKTICKS_MAX 3

static void put_code(FILE *out, const struct span *span, bool in_table)
{
	size_t fence = memchr(span->text, '`', span->length) ? BACKTICKS_MAX + 1 : 1, backticks = 0;

	put_fence(out, fence);
	fputs(fence > 1 ? " " : "", out);
	for (size_t i = 0; i < span->length; i++) {
		char byte = span->text[i];

		backticks = byte == '`' ? backticks + 1 : 0;
		if (backticks > BACKTICKS_MAX)
			fputs("\\x60", out);
		else if (byte == '|' && in_table)
			fputs("\\x7c", out);
		else
			fputc(byte, out);
	}
	fputs(fence > 1 ? " " : "", out);
	put_fence(out, fence);
}

static void put_line(FILE *out, const char *line, bool in_table)
{
	for (struct span span; span_next(&line, &span);) {
		if (span.length == 0)
			continue;
		if (span.style >= STYLE_DATA)
			put_code(out, &span, in_table);
		else if (span.style == STYLE_BAD && span.text[span.length - 1] != ' ')
			fprintf(out, "**%.*s**", (int)span.length, span.text);
		else
			fwrite(span.text, 1, span.length, out);
	}
}

static void put_paragraph(FILE *out, const char *lead, const char *line, const char *end)
{
	fputs(lead, out);
	put_line(out, line, false);
	fputs(end, out);
}

static void put_story(FILE *out, const struct story *story)
{
	fprintf(out, "### %s: ", marks[story->severity]);
	put_paragraph(out, "", story->title, "\n\n");
	for (const struct story_line *line = story->lines; line < story->lines + story->line_count; line++) {
		fprintf(out, "%*s- %s", 2 * (int)line->depth, "", line->time.text);
		put_paragraph(out, *line->time.text ? " " : "", line->text, "\n");
	}
	fputc('\n', out);
}

static void put_table(FILE *out, const struct section *section)
{
	for (size_t i = 0; i < section->column_count; i++)
		fprintf(out, "| %s ", section->columns[i].title);
	fputs("|\n", out);
	for (size_t i = 0; i < section->column_count; i++)
		fputs(section->columns[i].is_number ? "|--:" : "|---", out);
	fputs("|\n", out);
	for (size_t i = 0; i < section->cells.count; i++) {
		fputs("| ", out);
		put_line(out, section->cells.items[i], true);
		fputs((i + 1) % section->column_count ? " " : " |\n", out);
	}
	fputc('\n', out);
}

static void put_section(FILE *out, const struct section *section)
{
	fprintf(out, "### %s\n\n", section->title);
	if (section->column_count)
		put_table(out, section);
	for (size_t i = 0; i < section->notes.count; i++)
		put_paragraph(out, "", section->notes.items[i], "\n\n");
	if (!section->code)
		return;
	fputs("```ini\n", out);
	for (size_t i = 0; i < section->code->count; i++)
		fprintf(out, "%s\n", section->code->items[i]);
	fputs("```\n\n", out);
}

void render_markdown(FILE *out, const struct page *page)
{
	put_paragraph(out, "## agentjail: ", page->command, "\n\n");
	put_paragraph(out, "", page->subtitle, "\n\n");
	put_paragraph(out, "**", page->headline, "**\n\n");
	for (size_t i = 0; i < page->story_count; i++)
		put_story(out, &page->stories[i]);
	for (size_t i = 0; i < page->story_notes.count; i++)
		put_paragraph(out, "", page->story_notes.items[i], "\n\n");
	for (size_t i = 0; i < page->section_count; i++)
		put_section(out, &page->sections[i]);
}
