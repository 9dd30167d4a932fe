#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/commands/commands.h"
#include "report/record/store.h"
#include "report/render/views.h"

#define LISTING_CLIP 200
#define TREE_CLIP 90
/* Where the output is no terminal. */
#define SCREEN_HEIGHT 40

static const char help[] =
        "Usage: agentjail report [OPTIONS] [RUN|DIR]\n"
        "What a run tried, what was refused, and what left the machine. The default is the latest run.\n\n"
        "      --format FORMAT    text, json, markdown or html\n"
        "      --json             the same as --format json\n"
        "  -o, --output FILE      write there; its ending chooses the format\n"
        "  -a, --all              fold and shorten nothing\n"
        "      --content          add the conversation, and in HTML the bodies\n"
        "      --fail-on WHAT     exit with 1 on any deny, alert or gap (a list, with commas)\n"
        "      --color WHEN       auto, always or never\n\n"
        "Instead of the summary:\n"
        "      --events           every event, a line each\n"
        "  -f, --follow           the same, until the run ends or --fail-on holds\n"
        "      --tree             the processes\n"
        "      --exchange ID      one request and its response, in full\n\n"
        "Filters, which imply --events:\n"
        "      --process NAME|PID   --host HOST   --type TYPE   --verdict allow|deny|would-deny\n";

enum format {
	FORMAT_UNSET,
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MARKDOWN,
	FORMAT_HTML,
	FORMAT_COUNT,
};

static const char *const format_names[FORMAT_COUNT] = { "", "text", "json", "markdown", "html" };
static const char *const format_endings[FORMAT_COUNT] = { "", ".txt", ".json", ".md", ".html" };

enum condition {
	CONDITION_DENY = 1,
	CONDITION_ALERT,
	CONDITION_GAP,
	CONDITION_COUNT,
};

static const char *const condition_names[CONDITION_COUNT] = { "", "deny", "alert", "gap" };

enum colour {
	COLOUR_AUTO = 1,
	COLOUR_ALWAYS,
	COLOUR_NEVER,
	COLOUR_COUNT,
};

static const char *const colour_names[COLOUR_COUNT] = { "", "auto", "always", "never" };

enum {
	OPTION_FORMAT = 256,
	OPTION_JSON,
	OPTION_CONTENT,
	OPTION_FAIL_ON,
	OPTION_COLOUR,
	OPTION_EVENTS,
	OPTION_TREE,
	OPTION_EXCHANGE,
	OPTION_PROCESS,
	OPTION_HOST,
	OPTION_TYPE,
	OPTION_VERDICT,
};

static const struct option options[] = {
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "output", required_argument, NULL, 'o' },
	{ "all", no_argument, NULL, 'a' },
	{ "content", no_argument, NULL, OPTION_CONTENT },
	{ "fail-on", required_argument, NULL, OPTION_FAIL_ON },
	{ "color", required_argument, NULL, OPTION_COLOUR },
	{ "events", no_argument, NULL, OPTION_EVENTS },
	{ "follow", no_argument, NULL, 'f' },
	{ "tree", no_argument, NULL, OPTION_TREE },
	{ "exchange", required_argument, NULL, OPTION_EXCHANGE },
	{ "process", required_argument, NULL, OPTION_PROCESS },
	{ "host", required_argument, NULL, OPTION_HOST },
	{ "type", required_argument, NULL, OPTION_TYPE },
	{ "verdict", required_argument, NULL, OPTION_VERDICT },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct settings {
	uint8_t format;
	uint8_t colour;
	const char *output;
	bool all;
	bool content;
	unsigned conditions;
	/* The option that chose a view, or 0 for the summary. */
	int view;
	const char *exchange;
	struct filter filter;
};

static int choose_view(struct settings *settings, int view, struct error *error)
{
	if (settings->view && settings->view != view)
		return FAIL(error, EINVAL, "choose one of --events, --follow, --tree and --exchange");
	settings->view = view;
	return 0;
}

static int take_option(void *context, int option, const char *value, struct error *error)
{
	struct settings *settings = context;

	switch (option) {
	case OPTION_FORMAT:
		return parse_choice(value, format_names, FORMAT_COUNT, &settings->format, error);
	case OPTION_JSON:
		settings->format = FORMAT_JSON;
		return 0;
	case OPTION_COLOUR:
		return parse_choice(value, colour_names, COLOUR_COUNT, &settings->colour, error);
	case OPTION_FAIL_ON:
		return parse_choices(value, condition_names, CONDITION_COUNT, &settings->conditions, error);
	case OPTION_TYPE:
		return parse_choices(value, event_type_names, EVENT_TYPE_COUNT, &settings->filter.types,
		                     error);
	case OPTION_VERDICT:
		return parse_choices(value, outcome_names, OUTCOME_COUNT, &settings->filter.outcomes, error);
	case OPTION_PROCESS:
		strings_add(&settings->filter.processes, value);
		return 0;
	case OPTION_HOST:
		strings_add(&settings->filter.hosts, value);
		return 0;
	case 'o':
		settings->output = value;
		return 0;
	case 'a':
		settings->all = true;
		return 0;
	case OPTION_CONTENT:
		settings->content = true;
		return 0;
	default:
		settings->exchange = value;
		return choose_view(settings, option, error);
	}
}

static int settle(struct settings *settings, struct error *error)
{
	for (size_t i = FORMAT_TEXT; settings->output && !settings->format && i < FORMAT_COUNT; i++)
		if (text_ends_with(settings->output, format_endings[i]))
			settings->format = (uint8_t)i;
	if (settings->format == FORMAT_HTML && settings->view)
		return FAIL(error, EINVAL,
		            "the HTML page has the events, the tree and, with --content, the exchanges: it "
		            "takes only filters");
	if (settings->format != FORMAT_HTML && !settings->view && !filter_is_empty(&settings->filter))
		settings->view = OPTION_EVENTS;
	return 0;
}

static struct printer printer_for(FILE *out, const struct settings *settings)
{
	struct printer printer = { .out = out };
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct winsize window;

	if (settings->format == FORMAT_MARKDOWN) {
		printer.margin = "    ";
		return printer;
	}
	if (isatty(fileno(out))) {
		printer.has_colour =
		        !(no_colour && *no_colour) && !(terminal && text_equals(terminal, "dumb"));
		printer.width = ioctl(fileno(out), TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
	}
	if (settings->colour > COLOUR_AUTO)
		printer.has_colour = settings->colour == COLOUR_ALWAYS;
	return printer;
}

static void list_events(const struct view *view, const struct filter *filter)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };

	for (uint32_t i = 0; i < view->run->event_count && !ferror(view->printer.out); i++)
		if (filter_accepts(filter, view->run, view->run->order[i]))
			print_event(view, view->run->order[i], &fetched);
}

/* A record that has no end yet has no gap for that. */
static uint64_t count_of(const struct summary *summary, enum condition condition)
{
	if (condition == CONDITION_GAP)
		return summary->gaps.count - (summary->run->is_live && !summary->run->end);
	return condition == CONDITION_DENY ? summary->refused + summary->would_refuse : summary->alerts;
}

/* A summary takes as long as the run is large, so one is made only after an event that could count. */
static bool meets_condition(struct run *run, uint32_t judged, const struct settings *settings)
{
	AUTO(summary_free) struct summary summary = { 0 };
	bool could_count = false;

	while (settings->conditions && judged++ < run->event_count) {
		const struct event *event = &run->events[judged];

		could_count |= event->concern || event->type == EVENT_GAP ||
		               (event->type == EVENT_TLS && run->undecoded.count);
	}
	if (!could_count)
		return false;
	run_link(run);
	summary_make(&summary, run, settings->all);
	for (unsigned i = CONDITION_DENY; i < CONDITION_COUNT; i++)
		if (settings->conditions >> i & 1 && count_of(&summary, i))
			return true;
	return false;
}

static int follow(struct run *run, const struct view *view, const struct settings *settings,
                  struct error *error)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };

	list_events(view, &settings->filter);
	for (uint32_t seen = 0;
	     run->is_live && fflush(view->printer.out) == 0 && !meets_condition(run, seen, settings);) {
		seen = run->event_count;
		usleep(FOLLOW_INTERVAL_US);
		int r = run_catch_up(run, error);
		if (r < 0)
			return r;
		for (uint32_t event = seen + 1; event <= run->event_count; event++)
			if (filter_accepts(&settings->filter, run, event))
				print_event(view, event, &fetched);
	}
	run_link(run);
	return 0;
}

static int print_view(struct run *run, const struct settings *settings, FILE *out, struct error *error)
{
	size_t clip = settings->view == OPTION_TREE ? TREE_CLIP : LISTING_CLIP;
	const struct view view = { run, printer_for(out, settings), settings->format == FORMAT_JSON,
		                   settings->all ? UNCLIPPED : clip, settings->view == 'f' };

	if (settings->view == OPTION_EXCHANGE)
		return print_exchange(&view, settings->exchange, error);
	if (settings->view == 'f')
		return follow(run, &view, settings, error);
	if (settings->view == OPTION_TREE)
		print_tree(&view, &settings->filter);
	else
		list_events(&view, &settings->filter);
	return 0;
}

/* Less a line for the next prompt. */
static size_t screen_height(FILE *out)
{
	struct winsize window;

	return ioctl(fileno(out), TIOCGWINSZ, &window) == 0 && window.ws_row ? window.ws_row - 1U
	                                                                     : SCREEN_HEIGHT;
}

static void print_summary(const struct summary *summary, const struct settings *settings, FILE *out)
{
	const struct printer printer = printer_for(out, settings);
	AUTO(page_free) struct page page = { 0 };

	if (settings->format == FORMAT_JSON) {
		render_json(out, summary, settings->content);
		return;
	}
	if (settings->format <= FORMAT_TEXT && !settings->all) {
		render_screen(&printer, screen_height(out), summary, settings->content);
		return;
	}
	page_make(&page, summary, settings->all ? &unlimited_size : &document_size,
	          settings->content && settings->format != FORMAT_HTML);
	if (settings->format == FORMAT_HTML)
		render_html(out, summary, &page, &settings->filter, settings->content);
	else if (settings->format == FORMAT_MARKDOWN)
		render_markdown(out, &page);
	else
		render_text(&printer, &page);
}

/* A view has no section on coverage, and what it leaves out must not pass for what did not happen. */
static void warn_of_damage(const struct summary *summary)
{
	for (size_t i = 0; i < summary->damage_count; i++) {
		AUTO_FREE char *text = line_plain(summary->gaps.items[i]);

		say("%s", text);
	}
}

static int judge(const struct summary *summary, const struct settings *settings)
{
	static const char *const nouns[CONDITION_COUNT] = { "", "refusal", "alert", "gap" };
	/* A report on a live run is itself incomplete, but following one is not. */
	const uint64_t counts[CONDITION_COUNT] = { 0, count_of(summary, CONDITION_DENY), summary->alerts,
		                                   settings->view == 'f' ? count_of(summary, CONDITION_GAP)
		                                                         : summary->gaps.count };
	int status = EXIT_SUCCESS;

	for (unsigned i = CONDITION_DENY; i < CONDITION_COUNT; i++)
		if (settings->conditions >> i & 1 && counts[i]) {
			say("--fail-on %s: the run has %s %s%s", condition_names[i],
			    count_figure(counts[i]).text, nouns[i], plural(counts[i]));
			status = EXIT_CONDITION_MET;
		}
	return status;
}

static int report(struct run *run, const struct settings *settings, FILE *out, struct error *error)
{
	AUTO(summary_free) struct summary summary = { 0 };
	int r = settings->view ? print_view(run, settings, out, error) : 0;

	if (r < 0)
		return r;
	summary_make(&summary, run, settings->all);
	if (!settings->view)
		print_summary(&summary, settings, out);
	if (fflush(out) != 0 || ferror(out))
		return FAIL_ERRNO(error, "cannot write %s", settings->output ?: "the report");
	if (settings->view && !run->is_live)
		warn_of_damage(&summary);
	return judge(&summary, settings);
}

static int report_to_output(const char *name, const struct settings *settings, struct error *error)
{
	AUTO(run_free) struct run run;
	int r = run_load(&run, name, error);

	if (r < 0 || !settings->output)
		return r < 0 ? r : report(&run, settings, stdout, error);
	/* As private as the record that it is made from. */
	int fd = open(settings->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!out)
		return FAIL_ERRNO(error, "cannot write %s", settings->output);
	r = report(&run, settings, out, error);
	return fclose(out) != 0 && r >= 0 ? FAIL_ERRNO(error, "cannot write %s", settings->output) : r;
}

int command_report(int argc, char **argv, struct error *error)
{
	static const struct syntax syntax = { help, ":ho:af", options, take_option };
	struct settings settings = { 0 };
	int r = parse_options(argc, argv, &syntax, &settings, error);

	if (r >= 0 && argc - optind > 1)
		r = FAIL(error, EINVAL, "a report is of one run, and %d were named", argc - optind);
	if (r >= 0)
		r = settle(&settings, error);
	if (r >= 0)
		r = report_to_output(argv[optind], &settings, error);
	filter_free(&settings.filter);
	return r;
}
