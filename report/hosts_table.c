#include "common/cleanup.h"
#include "report/page.h"

#define ACTOR_CLIP 24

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
	if (host->was_widened)
		line_say(&name, STYLE_FAINT, " (now allowed)");
	strings_add_owned(cells, line_take(&name));
	strings_add_owned(cells, actors_cell(run, host, size->rows / 2));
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

/* Takes the cells, and keeps the columns in which some row has something. */
static void fill_table(struct section *section, const struct column *columns, size_t count,
                       struct strings *cells)
{
	bool is_used[COLUMNS_MAX] = { false };

	for (size_t i = 0; i < cells->count; i++)
		is_used[i % count] |= cells->items[i][0] != '\0';
	for (size_t i = 0; i < count; i++)
		if (is_used[i])
			section->columns[section->column_count++] = columns[i];
	for (size_t i = 0; i < cells->count; i++)
		if (is_used[i % count])
			strings_add(&section->cells, cells->items[i]);
	strings_free(cells);
}

void hosts_tabulate(struct section *section, const struct run *run, const struct host_summary *hosts,
                    size_t count, const struct page_size *size)
{
	static const struct column columns[] = {
		{ "host", false },   { "processes", false }, { "refused", true },  { "would refuse", true },
		{ "conns", true },   { "requests", true },   { "/min", true },     { "errors", true },
		{ "latency", true }, { "sent", true },       { "received", true },
	};
	struct strings cells = { 0 };

	for (size_t i = 0; i < count; i++)
		add_host_row(&cells, run, &hosts[i], size);
	fill_table(section, columns, COUNT_OF(columns), &cells);
}
