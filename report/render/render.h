/* The formats. Errors in writing are left in the stream, for one check when it is closed. */
#pragma once

#include <stdio.h>

#include "report/analysis/filter.h"
#include "report/render/page.h"

struct printer {
	FILE *out;
	bool has_colour;
	/* Longer lines are wrapped; 0 for never. */
	size_t width;
	/* Before every line: four spaces make Markdown take it literally. */
	const char *margin;
};

/* Prints `lead`, then the line, wrapping it to keep clear of the lead. */
void print_line(const struct printer *printer, const char *lead, const char *line);
/* The lines of a section's table, its heading first, with the columns lined up. */
void table_lay_out(struct strings *lines, const struct section *section);
/* The same for a story, its title first; the lines of each are pairs of a lead and a text. */
void story_lay_out(struct strings *pairs, const struct story *story);

void render_text(const struct printer *printer, const struct page *page);
/* Renders as much of the summary as fits in `height` lines, or else the least that tells the worst. */
void render_screen(const struct printer *printer, size_t height, const struct summary *summary, bool content);
void render_markdown(FILE *out, const struct page *page);
void render_json(FILE *out, const struct summary *summary, bool content);
/* `filter` chooses the events that the page carries. */
void render_html(FILE *out, const struct summary *summary, const struct page *page,
                 const struct filter *filter, bool content);
/* What the page's script draws from. */
void put_html_data(FILE *out, const struct summary *summary, const struct filter *filter, bool content);

/* Writes what has gathered so far, in a form that neither a CI runner nor an HTML parser acts on. */
void json_flush(struct json_writer *json, FILE *out);
/* Writes the rest and a newline, and frees the writer. */
void json_finish(struct json_writer *json, FILE *out);
/* `keys` ends with NULL. Those that `fields` lacks are left out. */
void json_copy_fields(struct json_writer *json, const struct value *fields, const char *const *keys);
/* A line without its styles. It frees `line`. */
void json_put_plain(struct json_writer *json, const char *key, char *line);
#define JSON_STREAM JSON_WRITER_UP_TO((size_t)512 << 20)
