#include <string.h>

#include "common/cleanup.h"
#include "report/render/page.h"

#define ACTOR_CLIP 24
#define COLUMN_GAP 2

enum {
	HOST,
	PROCESSES,
	REFUSED,
	WOULD_REFUSE,
	CONNECTIONS,
	REQUESTS,
	RATE,
	ERRORS,
	LATENCY,
	SENT,
	RECEIVED
};

static const struct column columns[] = {
	[HOST] = { "host", false },        [PROCESSES] = { "processes", false },
	[REFUSED] = { "refused", true },   [WOULD_REFUSE] = { "would refuse", true },
	[CONNECTIONS] = { "conns", true }, [REQUESTS] = { "requests", true },
	[RATE] = { "/min", true },         [ERRORS] = { "errors", true },
	[LATENCY] = { "latency", true },   [SENT] = { "sent", true },
	[RECEIVED] = { "received", true },
};

/* The order in which a narrow terminal loses them. */
static const size_t expendable[] = { RECEIVED, RATE, LATENCY, REQUESTS, ERRORS, CONNECTIONS };

static char *count_cell(enum style style, uint64_t count)
{
	return count ? said(style, "%s", count_figure(count).text) : must_strdup("");
}

static char *actors_cell(const struct run *run, const struct host_summary *host, size_t limit)
{
	struct buffer line = NEW_LINE;
	size_t i = 0;

	for (; i < HOST_ACTORS_MAX && i < limit && host->actors[i]; i++) {
		if (i)
			line_say(&line, STYLE_PLAIN, ", ");
		line_quote(&line, STYLE_DATA, names_text(&run->commands, host->actors[i]), ACTOR_CLIP);
	}
	if (host->has_more_actors || (i < HOST_ACTORS_MAX && host->actors[i]))
		line_say(&line, STYLE_FAINT, ", …");
	return line_take(&line);
}

static void add_host_row(struct strings *cells, const struct run *run, const struct host_summary *host,
                         const struct page_size *size)
{
	double minutes = (double)run_duration(run) / 60e6;
	uint64_t uses = host->requests ?: host->connections;
	struct buffer name = NEW_LINE;

	line_quote(&name, STYLE_DATA, names_text(&run->hosts, host->host), size->clip / 2);
	if (host->guess)
		line_say(&name, STYLE_FAINT, " (inferred)");
	if (host->was_widened)
		line_say(&name, STYLE_FAINT, " (now allowed)");
	strings_add_owned(cells, line_take(&name));
	strings_add_owned(cells, actors_cell(run, host, size->rows / 2 ?: 1));
	strings_add_owned(cells, count_cell(host->severity > SEVERITY_ROUTINE ? STYLE_BAD : STYLE_FAINT,
	                                    host->refused));
	strings_add_owned(cells, count_cell(STYLE_WARNING, host->would_refuse));
	strings_add_owned(cells, count_cell(STYLE_PLAIN, host->connections));
	strings_add_owned(cells, count_cell(STYLE_PLAIN, host->requests));
	/* Over a few seconds, a rate by the minute is only a guess. */
	strings_add_owned(cells, uses && minutes >= 0.5 ? said(STYLE_PLAIN, "%.1f", (double)uses / minutes)
	                                                : must_strdup(""));
	strings_add_owned(cells, count_cell(STYLE_WARNING, host->errors));
	strings_add_owned(cells, host->median_latency_us ? said(STYLE_PLAIN, "%s",
	                                                        duration_figure(host->median_latency_us).text)
	                                                 : must_strdup(""));
	strings_add_owned(cells, host->sent ? said(STYLE_PLAIN, "%s", size_figure(host->sent).text)
	                                    : must_strdup(""));
	strings_add_owned(cells, host->received ? said(STYLE_PLAIN, "%s", size_figure(host->received).text)
	                                        : must_strdup(""));
}

/* 0 for a column that is left out: one with nothing in it, or one that there is no room for. */
static void choose_widths(size_t *widths, const struct strings *cells, size_t room)
{
	size_t total = 0;

	for (size_t i = 0; i < cells->count; i++) {
		size_t column = i % COUNT_OF(columns), width = line_width(cells->items[i]);

		if (width && width < strlen(columns[column].title))
			width = strlen(columns[column].title);
		if (width > widths[column])
			widths[column] = width;
	}
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		total += widths[i] ? widths[i] + COLUMN_GAP : 0;
	for (size_t i = 0; room && total > room + COLUMN_GAP && i < COUNT_OF(expendable); i++) {
		total -= widths[expendable[i]] ? widths[expendable[i]] + COLUMN_GAP : 0;
		widths[expendable[i]] = 0;
	}
}

void hosts_tabulate(struct section *section, const struct run *run, const struct host_summary *hosts,
                    size_t count, const struct page_size *size)
{
	AUTO(strings_free) struct strings cells = { 0 };
	size_t widths[COUNT_OF(columns)] = { 0 };

	for (size_t i = 0; i < count; i++)
		add_host_row(&cells, run, &hosts[i], size);
	choose_widths(widths, &cells, size->width);
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (widths[i])
			section->columns[section->column_count++] = columns[i];
	for (size_t i = 0; i < cells.count; i++)
		if (widths[i % COUNT_OF(columns)])
			strings_add(&section->cells, cells.items[i]);
}
