/* A summary put into words and tables, ready for the text, Markdown and HTML renderers, which differ
 * only in how they draw it. Every string here is a line, in the sense of line.h. */
#pragma once

#include "report/analysis/summary.h"
#include "report/render/describe.h"

/* How much a page holds. What is left out is counted in a note. */
struct page_size {
	size_t story_lines;
	size_t steps_per_story;
	size_t rows;
	size_t clip;
	/* In columns, that a table should keep within; 0 for any. */
	size_t width;
	/* No blank lines between sections. */
	bool is_tight;
};

extern const struct page_size document_size, unlimited_size;

struct story_line {
	/* Empty for a line that gives the cause of the steps under it. */
	struct figure time;
	unsigned depth;
	char *text;
	/* What it tells of, or 0. */
	uint32_t event;
};

struct story {
	enum severity severity;
	char *title;
	struct story_line *lines;
	size_t line_count;
};

struct column {
	const char *title;
	bool is_number;
};

#define COLUMNS_MAX 12

struct section {
	const char *title;
	struct column columns[COLUMNS_MAX];
	size_t column_count;
	/* Row after row. */
	struct strings cells;
	/* In the table of hosts, what each row is about; else NULL. */
	const struct host_summary *hosts;
	struct strings notes;
	/* Plain text to copy, or NULL. */
	const struct strings *code;
};

#define SECTIONS_MAX 12

struct page {
	char *command;
	char *subtitle;
	char *headline;
	struct story *stories;
	size_t story_count;
	struct strings story_notes;
	/* The last of those is about the routine refusals. */
	bool has_folded_note;
	struct section sections[SECTIONS_MAX];
	size_t section_count;
	bool is_tight;
};

/* With `content`, it has the conversation too. */
void page_make(struct page *page, const struct summary *summary, const struct page_size *size, bool content);
void page_free(struct page *page);

/* Fills the section's table, leaving out the columns that are empty. */
void hosts_tabulate(struct section *section, const struct run *run, const struct host_summary *hosts,
                    size_t count, const struct page_size *size);

char *finding_title(const struct summary *summary, const struct finding *finding, size_t clip);
/* With the process's name and the count. */
char *step_text(const struct wording *wording, const struct step *step);
/* "the result of Read docs/SETUP.md" */
void describe_source(struct buffer *line, const struct wording *wording, const struct first_seen *origin);
void story_tell(struct story *story, const struct summary *summary, const struct finding *finding,
                const struct page_size *size);
void story_free(struct story *story);
