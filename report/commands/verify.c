#include <stdio.h>
#include <strings.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/commands/commands.h"
#include "report/record/store.h"
#include "report/render/render.h"

static const char help[] =
        "Usage: agentjail verify [--digest HEX] [RUN|DIR]\n"
        "Checks a finished run against its seal. Exits with 0 if it is whole, and 1 if it changed or has no "
        "seal.\n\n"
        "      --digest HEX    the digest that a CI job or the observer logged for the run\n\n"
        "Whoever owns a run folder can change it and seal it again. Only a digest kept elsewhere shows "
        "that.\n";

static const struct option options[] = {
	{ "digest", required_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int take_option(void *context, int option, const char *value, struct error *error)
{
	const char *hex = text_after(value, "sha256:") ?: value;

	(void)option;
	*(const char **)context = hex;
	if (strspn(hex, "0123456789abcdefABCDEF") != sizeof(struct digest) - 1 ||
	    strlen(hex) != sizeof(struct digest) - 1)
		return FAIL(error, EINVAL, "--digest takes the 64 hex digits of a SHA-256");
	return 0;
}

static const char *why_not_sealed(const struct run *run)
{
	if (!field_is_set(run->start, "seal"))
		return "it was recorded by a version that did not seal runs";
	return run_has_supervisor(run) ? "it is still going" : "agentjail was killed, or the record was cut";
}

int command_verify(int argc, char **argv, struct error *error)
{
	static const struct syntax syntax = { help, ":h", options, take_option };
	const struct printer printer = { .out = stdout };
	AUTO(strings_free) struct strings faults = { 0 };
	AUTO(run_free) struct run run = { 0 };
	const char *expected = NULL;
	int r = parse_options(argc, argv, &syntax, (void *)&expected, error);

	if (r >= 0 && argc - optind > 1)
		r = FAIL(error, EINVAL, "verify takes one run, and %d were named", argc - optind);
	if (r < 0)
		return r;
	r = run_load(&run, argv[optind], error);
	/* The events may be the very part that is missing. */
	if (r < 0 && run.folder)
		run_check_seal(&run);
	if (r < 0 && run.seal.state != SEAL_BROKEN)
		return r;

	seal_list_faults(&run, &faults);
	if (expected && run.seal.state == SEAL_WHOLE && strcasecmp(expected, run.seal.digest.text) != 0)
		strings_add_owned(&faults,
		                  said(STYLE_WARNING,
		                       "It was sealed again, or is another run: its digest is sha256:%s.",
		                       run.seal.digest.text));
	if (faults.count > 0)
		puts("changed");
	else if (run.seal.state == SEAL_WHOLE)
		printf("whole: sha256:%s\n", run.seal.digest.text);
	else
		printf("not sealed: %s\n", why_not_sealed(&run));
	for (size_t i = 0; i < faults.count; i++)
		print_line(&printer, "", faults.items[i]);
	return faults.count == 0 && run.seal.state == SEAL_WHOLE ? EXIT_SUCCESS : EXIT_CONDITION_MET;
}
