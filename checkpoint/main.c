/* agentjail-checkpoint: keeps the checkpoints. `agentjail diff` and `agentjail undo` run it. */
#include <signal.h>
#include <stdio.h>

#include "checkpoint/commands/commands.h"
#include "common/cleanup.h"
#include "common/text.h"

static const char help[] = "Usage: agentjail-checkpoint COMMAND [--help] ...\n\n"
                           "  diff    what a run changed in its workspace\n"
                           "  undo    take that back\n";

static const struct {
	const char *name;
	int (*run)(char *const *argv, const struct places *places, struct error *error);
} commands[] = {
	{ "diff", command_diff }, { "undo", command_undo },   { "prune", command_prune },
	{ "keep", command_keep }, { "vouch", command_vouch },
};

static int dispatch(char *const *argv, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };

	/* Landlock keeps a jail from the store. This only words the refusal. */
	if (getenv("AGENTJAIL_RUN") && (text_equals(argv[0], "diff") || text_equals(argv[0], "undo")))
		return FAIL(error, EPERM, "%s cannot be used from inside a jail; ask the user to run it",
		            argv[0]);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (text_equals(argv[0], commands[i].name))
			return places_find(&places, error) ?: commands[i].run(argv, &places, error);
	if (text_equals(argv[0], "--version"))
		return puts("agentjail-checkpoint " AGENTJAIL_VERSION) < 0;
	if (text_equals(argv[0], "--help") || text_equals(argv[0], "-h"))
		return fputs(help, stdout) < 0;
	return FAIL(error, EINVAL, "the first argument must be diff or undo (see --help)");
}

int main(int argc, char **argv)
{
	struct error error = { "" };

	/* A limit on file size is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	int r = argc > 1 ? dispatch(argv + 1, &error) : FAIL(&error, EINVAL, "no command (see --help)");
	if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		r = FAIL_ERRNO(&error, "cannot write the output");
	if (r < 0)
		say("%s", error.text);
	return r < 0 ? EXIT_OWN_FAILURE : r;
}
