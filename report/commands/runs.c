#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/record.h"
#include "common/text.h"
#include "common/units.h"
#include "report/catalog/catalog.h"
#include "report/catalog/entry.h"
#include "report/commands/commands.h"
#include "report/record/store.h"
#include "report/render/render.h"

#define COLUMN_CLIP 40

static const char help[] =
        "Usage: agentjail runs [OPTIONS] [DIR...]\n"
        "Lists your past runs, oldest first; or those anywhere beneath each DIR, such as unpacked CI "
        "artifacts.\n\n"
        "      --host HOST          that reached for this host; a name or a pattern such as '*.example.com'\n"
        "      --label KEY=VALUE    that have this label\n"
        "      --since WHEN         that started within a duration such as 30d, or from a date such as "
        "2026-03-01 (UTC)\n"
        "      --severity LEVEL     whose worst finding is at least low, medium, high or critical\n"
        "      --json\n";

static const struct option options[] = {
	{ "host", required_argument, NULL, 'H' },
	{ "label", required_argument, NULL, 'L' },
	{ "since", required_argument, NULL, 'S' },
	{ "severity", required_argument, NULL, 'V' },
	{ "json", no_argument, NULL, 'J' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct listing {
	struct entry_filter filter;
	bool as_json;
	struct strings folders;
	/* Each is the run's time, and then its entry, so that they sort. */
	struct strings matching;
	/* Runs and folders that could not be read. */
	size_t unread;
};

static void listing_free(struct listing *listing)
{
	strings_free(&listing->filter.hosts);
	strings_free(&listing->filter.labels);
	strings_free(&listing->folders);
	strings_free(&listing->matching);
}

static int parse_since(const char *text, int64_t *since_us, struct error *error)
{
	AUTO_FREE char *midnight = must_format("%sT00:00:00Z", text);
	uint64_t age;

	if (time_parse(text, since_us) || time_parse(midnight, since_us))
		return 0;
	if (!parse_duration(text, &age))
		return FAIL(error, EINVAL,
		            "--since: \"%s\" is neither a duration such as 30d nor a date such as 2026-03-01",
		            text);
	*since_us = time_now_us() - (int64_t)(age < INT64_MAX ? age : INT64_MAX);
	return 0;
}

static int take_option(void *context, int option, const char *value, struct error *error)
{
	struct listing *listing = context;

	switch (option) {
	case 'H':
		strings_add(&listing->filter.hosts, value);
		return strchr(value, '/') ? FAIL(error, EINVAL, "--host takes a host's name, not a URL") : 0;
	case 'L':
		strings_add(&listing->filter.labels, value);
		return strchr(value, '=') ? 0
		                          : FAIL(error, EINVAL, "--label: \"%s\" is not KEY=VALUE", value);
	case 'S':
		return parse_since(value, &listing->filter.since_us, error);
	case 'V':
		return parse_choice(value, severity_names, SEVERITY_COUNT, &listing->filter.severity, error);
	default:
		listing->as_json = true;
		return 0;
	}
}

static void note_unread(struct listing *listing, const char *path, const char *why)
{
	say("%s was not read: %s", path, why);
	listing->unread++;
}

static int find_runs_beneath(struct listing *listing, const char *named, struct error *error)
{
	AUTO_FREE char *root = realpath(named, NULL);
	FTS *walk = root ? fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL)
	                 : NULL;

	if (!walk)
		return FAIL_ERRNO(error, "cannot search %s", named);
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
			note_unread(listing, entry->fts_path, strerror(entry->fts_errno));
		} else if (entry->fts_info == FTS_D && store_holds_record(entry->fts_path)) {
			strings_add(&listing->folders, entry->fts_path);
			fts_set(walk, entry, FTS_SKIP);
		} else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
		           text_ends_with(entry->fts_name, ".zip")) {
			say("%s was not searched: unpack it first", entry->fts_path);
		}
	}
	fts_close(walk);
	return 0;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void choose_entries(struct listing *listing)
{
	AUTO(document_free) struct document document = { 0 };
	AUTO(catalog_close) struct catalog catalog;
	struct strings *folders = &listing->folders;
	struct error error;

	catalog_open(&catalog);
	if (folders->count > 0)
		qsort(folders->items, folders->count, sizeof(char *), compare_texts);
	for (size_t i = 0; i < folders->count; i++) {
		if (i > 0 && text_equals(folders->items[i], folders->items[i - 1]))
			continue;
		AUTO_FREE char *text = catalog_entry(&catalog, folders->items[i], &error);
		const struct value *entry = text ? document_parse(&document, text, strlen(text)) : NULL;

		/* Whatever the filters, since what they look for may be what was taken out. */
		if (entry && field_is_true(entry, "changed"))
			say("%s does not match its seal; see agentjail verify", folders->items[i]);
		if (!entry)
			note_unread(listing, folders->items[i],
			            text ? "its summary is too large" : error.text);
		else if (entry_matches(entry, &listing->filter))
			strings_add_owned(&listing->matching,
			                  must_format("%s%s", field_text(entry, "time"), text));
	}
	if (listing->matching.count > 0)
		qsort(listing->matching.items, listing->matching.count, sizeof(char *), compare_texts);
}

static void print_json(const struct strings *matching)
{
	struct json_writer json = JSON_STREAM;

	json_open_object(&json, NULL);
	json_open_array(&json, "runs");
	for (size_t i = 0; i < matching->count; i++, json_flush(&json, stdout)) {
		buffer_append_text(&json.out, i ? "," : "");
		buffer_append_text(&json.out, strchr(matching->items[i], '{'));
	}
	json_close_array(&json);
	json_close_object(&json);
	json_finish(&json, stdout);
}

static void add_quoted(struct section *table, enum style style, const char *text, size_t clip)
{
	struct buffer line = NEW_LINE;

	line_quote(&line, style, text, clip);
	strings_add_owned(&table->cells, line_take(&line));
}

static void add_row(struct section *table, const struct value *entry, bool by_folder)
{
	const struct run no_run = { .home = "", .workspace = "" };
	const char *time = field_text(entry, "time"), *severity = field_text(entry, "severity");
	uint64_t tokens = (uint64_t)field_number(entry, "input_tokens") +
	                  (uint64_t)field_number(entry, "output_tokens");
	AUTO_FREE char *uid =
	        field_is_set(entry, "uid") ? must_format("uid %" PRId64, field_number(entry, "uid")) : NULL;
	AUTO_FREE char *workspace = path_abbreviate(field_text(entry, "workspace"), getenv("HOME"));
	struct buffer line = NEW_LINE;

	add_quoted(table, STYLE_DATA, field_text(entry, by_folder ? "record" : "run"), UNCLIPPED);
	strings_add_owned(&table->cells, said(STYLE_PLAIN, "%.10s %.5s", time, time + strlen("YYYY-MM-DDT")));
	add_quoted(table, STYLE_DATA, *field_text(entry, "user") || !uid ? field_text(entry, "user") : uid,
	           COLUMN_CLIP);
	add_quoted(table, STYLE_DATA, workspace, COLUMN_CLIP);
	describe_argv(&line, &(struct wording){ &no_run, COLUMN_CLIP }, value_get(entry, "argv"));
	strings_add_owned(&table->cells, line_take(&line));
	if (field_is_set(entry, "status"))
		describe_status(&line, entry);
	else
		line_quote(&line, STYLE_ASIDE, field_text(entry, "state"), COLUMN_CLIP);
	strings_add_owned(&table->cells, line_take(&line));
	strings_add_owned(&table->cells, said(STYLE_PLAIN, "%s", tokens ? count_figure(tokens).text : ""));
	if (*severity) {
		line_say(&line, STYLE_WARNING,
		         "%s: ", severity_names[name_position(severity_names, SEVERITY_COUNT, severity)]);
		line_quote(&line, STYLE_ASIDE, field_text(entry, "finding"), (size_t)2 * COLUMN_CLIP);
	}
	strings_add_owned(&table->cells, line_take(&line));
}

static void print_table(const struct strings *matching, bool by_folder)
{
	AUTO(document_free) struct document document = { 0 };
	AUTO(strings_free) struct strings lines = { 0 };
	struct section table = {
		.columns = { { "RUN", false },
		             { "STARTED (UTC)", false },
		             { "USER", false },
		             { "WORKSPACE", false },
		             { "COMMAND", false },
		             { "STATUS", false },
		             { "TOKENS", true },
		             { "WORST FINDING", false } },
		.column_count = 8,
	};

	for (size_t i = 0; i < matching->count; i++) {
		const char *text = strchr(matching->items[i], '{');

		add_row(&table, document_parse(&document, text, strlen(text)), by_folder);
	}
	table_lay_out(&lines, &table);
	for (size_t i = 0; i < lines.count; i++)
		print_line(&(struct printer){ .out = stdout }, "", lines.items[i]);
	strings_free(&table.cells);
}

int command_runs(int argc, char **argv, struct error *error)
{
	static const struct syntax syntax = { help, ":h", options, take_option };
	AUTO(listing_free) struct listing listing = { 0 };
	int r = parse_options(argc, argv, &syntax, &listing, error);

	if (r >= 0 && optind == argc)
		r = store_list_runs(&listing.folders, error);
	for (int i = optind; r >= 0 && i < argc; i++)
		r = find_runs_beneath(&listing, argv[i], error);
	if (r < 0)
		return r;
	choose_entries(&listing);
	if (listing.as_json)
		print_json(&listing.matching);
	else if (listing.matching.count > 0)
		print_table(&listing.matching, optind < argc);
	else
		printf("No run matches, of %s.\n", count_figure(listing.folders.count).text);
	return listing.unread ? FAIL(error, EIO, "the list leaves out what could not be read") : 0;
}
