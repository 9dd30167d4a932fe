/* One file that needs no network. The summary is plain HTML, so it shows where scripts are blocked, as
 * in most CI artifact viewers; the script adds the timeline, the conversation and the events. */
#include <inttypes.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/render/render.h"

static const unsigned char style_sheet[] = {
#include "report.css.inc"
};

static const unsigned char script[] = {
#include "report.js.inc"
};

/* html/text.js has the same list. */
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

/* A link to an event among its neighbours, or plain text for event 0. */
static void put_link(FILE *out, const char *opening, uint32_t event, const char *line, const char *closing)
{
	fputs(opening, out);
	if (event)
		fprintf(out, "<a href=\"#tab=events&amp;event=%" PRIu32 "\">", event);
	put_element(out, "", line, event ? "</a>" : "");
	fputs(closing, out);
}

static void put_story(FILE *out, const struct story *story, uint32_t worst_event)
{
	const char *severity = severity_names[story->severity];

	fprintf(out, "<article class=\"finding %s\"><h3><span class=\"badge\">%s</span> ", severity,
	        severity);
	put_link(out, "", worst_event, story->title, "</h3><ol>\n");
	for (const struct story_line *line = story->lines; line < story->lines + story->line_count; line++) {
		fprintf(out, "<li%s><time>%s</time>", line->depth ? " class=\"caused\"" : "",
		        line->time.text);
		put_link(out, "<p>", line->event, line->text, "</p></li>\n");
	}
	fputs("</ol></article>\n", out);
}

/* The summary covers the whole run even then, so the two must not be taken for each other. */
static void put_filter_note(FILE *out, const struct filter *filter)
{
	AUTO(buffer_free) struct buffer line = NEW_LINE;

	line_say(&line, STYLE_WARNING,
	         "The summary is of the whole run. The tabs hold only the events chosen with");
	for (size_t i = 0; i < filter->processes.count + filter->hosts.count; i++) {
		bool is_process = i < filter->processes.count;

		line_say(&line, STYLE_STRONG, is_process ? " --process " : " --host ");
		line_quote(&line, STYLE_DATA,
		           is_process ? filter->processes.items[i]
		                      : filter->hosts.items[i - filter->processes.count],
		           UNCLIPPED);
	}
	for (unsigned i = 1; i < EVENT_TYPE_COUNT; i++)
		if (filter->types >> i & 1)
			line_say(&line, STYLE_STRONG, " --type %s", event_type_names[i]);
	for (unsigned i = 1; i < OUTCOME_COUNT; i++)
		if (filter->outcomes >> i & 1)
			line_say(&line, STYLE_STRONG, " --verdict %s", outcome_names[i]);
	put_element(out, "<p class=\"made-with\">", buffer_text(&line), "</p>\n");
}

static void put_findings(FILE *out, const struct summary *summary, const struct page *page)
{
	const struct findings *findings = &summary->findings;

	put_element(out, "<section id=\"findings\"><p class=\"headline\">", page->headline, "</p>\n");
	for (size_t i = 0; i < page->story_count; i++)
		put_story(out, &page->stories[i], findings->steps[findings->items[i + 1].worst_step].event);
	for (size_t i = 0; i < page->story_notes.count; i++)
		put_element(out, "<p>", page->story_notes.items[i],
		            page->has_folded_note && i + 1 == page->story_notes.count
		                    ? " <a class=\"unfold\" href=\"#tab=events&amp;severity=routine\">Show "
		                      "them</a></p>\n"
		                    : "</p>\n");
	fputs("</section>\n", out);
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
		put_link(out, section->columns[column].is_number ? "<td class=\"number\">" : "<td>",
		         column == 0 && section->hosts
		                 ? section->hosts[i / section->column_count].gravest_event
		                 : 0,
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
	if (!filter_is_empty(filter))
		put_filter_note(out, filter);
	put_findings(out, summary, page);
	fputs("<div id=\"facts\">\n", out);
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
