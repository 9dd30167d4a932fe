#include <stdio.h>

#include "common/cleanup.h"
#include "common/units.h"
#include "report/commands/commands.h"
#include "report/export/export.h"
#include "report/record/store.h"
#include "report/text/line.h"

#define DEFAULT_RETRY_US ((uint64_t)60 * 1000000)

static const char help[] =
        "Usage: agentjail export --otlp URL [OPTIONS] [RUN|DIR...]\n"
        "       agentjail export --sqlite FILE [OPTIONS] [RUN|DIR...]\n\n"
        "      --otlp URL            send traces by OTLP/HTTP; default: the latest run. A live run is "
        "followed\n"
        "                            to its end. With OTEL_EXPORTER_OTLP_ENDPOINT set, this can be left out\n"
        "      --sqlite FILE         add to a database, replacing what it has of those runs; default: all "
        "runs\n"
        "      --content             include prompts, replies and arguments\n"
        "      --retry-for DURATION  how long to keep trying one batch; default 60s\n";

static const struct option options[] = {
	{ "otlp", required_argument, NULL, 'O' }, { "sqlite", required_argument, NULL, 'S' },
	{ "content", no_argument, NULL, 'C' },    { "retry-for", required_argument, NULL, 'R' },
	{ "help", no_argument, NULL, 'h' },       { 0 },
};

struct settings {
	const char *url;
	const char *database;
	bool content;
	uint64_t retry_for_us;
	struct strings runs;
};

static int take_option(void *context, int option, const char *value, struct error *error)
{
	struct settings *settings = context;

	if (option == 'O')
		settings->url = value;
	if (option == 'S')
		settings->database = value;
	settings->content |= option == 'C';
	if (option == 'R' && !parse_duration(value, &settings->retry_for_us))
		return FAIL(error, EINVAL, "\"%s\" is not a duration such as 30s or 5m", value);
	return 0;
}

static int export_to_database(struct settings *settings, struct error *error)
{
	AUTO(database_close) struct sqlite3 *database = NULL;
	size_t unread = 0;
	int r = settings->runs.count ? 0 : store_list_runs(&settings->runs, error);

	if (r >= 0)
		r = database_open(&database, settings->database, error);
	for (size_t i = 0; r >= 0 && i < settings->runs.count; i++) {
		AUTO(run_free) struct run run;

		if (run_load(&run, settings->runs.items[i], error) >= 0) {
			r = database_store(database, &run, settings->content, error);
		} else {
			say("%s", error->text);
			unread++;
		}
	}
	if (r < 0)
		return r;
	printf("Stored %zu run%s\n", settings->runs.count - unread, plural(settings->runs.count - unread));
	return unread ? FAIL(error, EIO, "%zu run%s could not be read", unread, plural(unread)) : 0;
}

static int export_to_receiver(const struct settings *settings, struct error *error)
{
	bool content =
	        settings->content || otel_switch_is_on("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");

	if (otel_switch_is_on("OTEL_SDK_DISABLED")) {
		say("OTEL_SDK_DISABLED is true, so nothing was sent");
		return 0;
	}
	AUTO(otlp_client_free) struct otlp_client client;
	int r = otlp_client_open(&client, settings->url, error);
	client.retry_for_us = settings->retry_for_us;
	for (size_t i = 0; r >= 0 && i < (settings->runs.count ?: 1); i++) {
		AUTO(run_free) struct run run;

		r = run_load(&run, settings->runs.count ? settings->runs.items[i] : NULL, error);
		if (r >= 0)
			r = export_trace(&client, &run, content, error);
	}
	if (r >= 0 || client.spans_sent)
		printf("Sent %s span%s\n", count_figure(client.spans_sent).text, plural(client.spans_sent));
	if (r >= 0 && client.spans_rejected)
		return FAIL(error, EPROTO, "the trace lacks the %s that the receiver rejected",
		            count_figure(client.spans_rejected).text);
	return r < 0 ? r : 0;
}

int command_export(int argc, char **argv, struct error *error)
{
	static const struct syntax syntax = { help, ":h", options, take_option };
	struct settings settings = { .retry_for_us = DEFAULT_RETRY_US };
	int r = parse_options(argc, argv, &syntax, &settings, error);

	if (r < 0)
		return r;
	if (settings.database ? settings.url != NULL : !settings.url && !otlp_setting("ENDPOINT"))
		return FAIL(error, EINVAL, "export needs either --otlp URL or --sqlite FILE");
	for (int i = optind; i < argc; i++)
		strings_add(&settings.runs, argv[i]);
	r = settings.database ? export_to_database(&settings, error) : export_to_receiver(&settings, error);
	strings_free(&settings.runs);
	return r;
}
