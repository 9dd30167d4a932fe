/* One file that needs no network. The summary is plain HTML, so it shows where scripts are blocked, as
 * in most CI artifact viewers; the script adds the timeline, the conversation and the events. */
#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "report/render/render.h"

static const unsigned char style_sheet[] = {
#include "report.css.inc"
};

static const unsigned char script[] = {
#include "report.js.inc"
};

/* html/report.js has the same list. */
static const char *const style_classes[STYLE_COUNT] = {
	"", "plain", "faint", "strong", "bad", "warning", "data", "actor", "aside",
};

static void put_escaped(FILE *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (strchr("<>&\"'", text[i]))
			fprintf(out, "&#%d;", text[i]);
		else
			fputc(text[i], out);
}

static void put_element(FILE *out, const char *opening, const char *line, const char *closing)
{
	fputs(opening, out);
	for (struct span span; span_next(&line, &span);) {
		if (span.style != STYLE_PLAIN)
			fprintf(out, "<span class=\"%s\">", style_classes[span.style]);
		put_escaped(out, span.text, span.length);
		if (span.style != STYLE_PLAIN)
			fputs("</span>", out);
	}
	fputs(closing, out);
}

static void put_head(FILE *out, const struct page *page, const char *nonce)
{
	const char *command = page->command;

	fprintf(out,
	        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; "
	        "form-action 'none'; style-src 'nonce-%s'; script-src 'nonce-%s'\">\n"
	        "<meta name=\"viewport\" content=\"width=device-width, "
	        "initial-scale=1\">\n<title>agentjail: ",
	        nonce, nonce);
	for (struct span span; span_next(&command, &span);)
		put_escaped(out, span.text, span.length);
	fprintf(out, "</title>\n<style nonce=\"%s\">\n", nonce);
	fwrite(style_sheet, 1, sizeof(style_sheet), out);
	fputs("</style>\n", out);
}

static void put_story(FILE *out, const struct story *story)
{
	const char *severity = severity_names[story->severity];

	fprintf(out, "<article class=\"finding %s\"><h3><span class=\"badge\">%s</span> ", severity,
	        severity);
	put_element(out, "", story->title, "</h3><ol>\n");
	for (const struct story_line *line = story->lines; line < story->lines + story->line_count; line++) {
		fprintf(out, "<li%s><time>%s</time>", line->depth ? " class=\"caused\"" : "",
		        line->time.text);
		put_element(out, "<p>", line->text, "</p></li>\n");
	}
	fputs("</ol></article>\n", out);
}

static void put_table(FILE *out, const struct section *section)
{
	fputs("<div class=\"scrolls\"><table><tr>", out);
	for (size_t i = 0; i < section->column_count; i++)
		fprintf(out, "<th%s>%s</th>", section->columns[i].is_number ? " class=\"number\"" : "",
		        section->columns[i].title);
	for (size_t i = 0; i < section->cells.count; i++) {
		size_t column = i % section->column_count;

		if (column == 0)
			fputs("</tr>\n<tr>", out);
		put_element(out, section->columns[column].is_number ? "<td class=\"number\">" : "<td>",
		            section->cells.items[i], "</td>");
	}
	fputs("</tr></table></div>\n", out);
}

static void put_section(FILE *out, const struct section *section)
{
	fprintf(out, "<section class=\"fact\"><h2>%s</h2><div>\n", section->title);
	if (section->column_count)
		put_table(out, section);
	for (size_t i = 0; i < section->notes.count; i++)
		put_element(out, "<p>", section->notes.items[i], "</p>\n");
	for (size_t i = 0; section->code && i < section->code->count; i++) {
		fputs(i ? "" : "<pre class=\"snippet\">", out);
		put_escaped(out, section->code->items[i], strlen(section->code->items[i]));
		fputs(i + 1 < section->code->count ? "\n" : "\n</pre>", out);
	}
	fputs("</div></section>\n", out);
}

void render_html(FILE *out, const struct summary *summary, const struct page *page,
                 const struct filter *filter, bool content)
{
	char nonce[40];

	/* The hashes are keyed at random, so no record can hold this. */
	snprintf(nonce, sizeof(nonce), "%016" PRIx64 "%016" PRIx64, hash_text(0, "nonce"),
	         hash_text(1, "nonce"));
	put_head(out, page, nonce);
	fputs("<body>\n<header><p class=\"brand\">agentjail</p>\n", out);
	put_element(out, "<h1>", page->command, "</h1>\n");
	put_element(out, "<p>", page->subtitle, "</p>\n</header>\n<main>\n");
	put_element(out, "<section id=\"findings\"><p class=\"headline\">", page->headline, "</p>\n");
	for (size_t i = 0; i < page->story_count; i++)
		put_story(out, &page->stories[i]);
	for (size_t i = 0; i < page->story_notes.count; i++)
		put_element(out, "<p>", page->story_notes.items[i], "</p>\n");
	fputs("</section>\n<div id=\"facts\">\n", out);
	for (size_t i = 0; i < page->section_count; i++)
		put_section(out, &page->sections[i]);
	fputs("</div>\n<section id=\"explorer\"><noscript>The timeline, the conversation and the events need "
	      "scripts.</noscript></section>\n</main>\n<script type=\"application/json\" id=\"data\">",
	      out);
	put_html_data(out, summary, filter, content);
	fprintf(out, "</script>\n<script nonce=\"%s\">\n", nonce);
	fwrite(script, 1, sizeof(script), out);
	fputs("</script>\n</body>\n</html>\n", out);
}
