/* agentjail-report: everything that reads run folders. `agentjail report` and the like run it. */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/commands/commands.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv, struct error *error);
	const char *purpose;
} commands[] = {
	{ "report", command_report, "what a run tried, what was refused, and what left the machine" },
	{ "runs", command_runs, "find past runs by host, label, age or severity" },
	{ "verify", command_verify, "check a run against its seal" },
	{ "top", command_top, "watch the live runs" },
	{ "export", command_export, "send runs to OpenTelemetry or SQLite" },
	{ "prune", command_prune, "remove old runs" },
};

int parse_options(int argc, char **argv, const struct syntax *syntax, void *settings, struct error *error)
{
	opterr = 0;
	for (int option; (option = getopt_long(argc, argv, syntax->letters, syntax->options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(syntax->help, stdout);
			exit(EXIT_SUCCESS);
		}
		if (option == ':')
			return FAIL(error, EINVAL, "%s needs a value", argv[optind - 1]);
		if (option == '?')
			return FAIL(error, EINVAL, "%s has no option %s (see agentjail %s --help)", argv[0],
			            optopt && !text_after(argv[optind - 1], "--")
			                    ? (char[]){ '-', (char)optopt, 0 }
			                    : argv[optind - 1],
			            argv[0]);
		int r = syntax->take(settings, option, optarg, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int dispatch(int argc, char **argv, struct error *error)
{
	const char *name = argc > 1 ? argv[1] : "";

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (text_equals(name, commands[i].name))
			return commands[i].run(argc - 1, argv + 1, error);
	if (text_equals(name, "--version")) {
		puts("agentjail-report " AGENTJAIL_VERSION);
		return 0;
	}
	if (!text_equals(name, "--help") && !text_equals(name, "-h"))
		return FAIL(
		        error, EINVAL,
		        "the first argument must be report, runs, verify, top, export or prune (see --help)");
	puts("Usage: agentjail-report COMMAND [--help] ...\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-8s%s\n", commands[i].name, commands[i].purpose);
	return 0;
}

int main(int argc, char **argv)
{
	struct error error = { "" };

	/* Output is UTF-8 whatever the locale; this is for the widths of its characters. */
	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "");
	int r = dispatch(argc, argv, &error);
	if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		r = FAIL_ERRNO(&error, "cannot write the output");
	if (r < 0)
		say("%s", error.text);
	return r < 0 ? EXIT_OWN_FAILURE : r;
}
