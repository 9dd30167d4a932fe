#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "common/places.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/confine/cgroup.h"
#include "launcher/gate/parser/process.h"
#include "launcher/supervisor/run.h"

static const char usage[] =
        "usage: agentjail [OPTIONS] -- COMMAND [ARG...]\n"
        "\n"
        "Policy\n"
        "  -p, --profile NAME|FILE    repeatable; coding if none. Also ci, gateway, readonly, offline\n"
        "      --agent NAME|none      the agent's add-on; default: from COMMAND\n"
        "  -C, --workspace DIR        default: the current folder\n"
        "      --read PATH, --write PATH, --state DIR, --hide PATH, --protect PATH, --allow-exec PATH\n"
        "      --allow-host HOST[:PORT]   a name, *.suffix, address, CIDR, localhost:PORT or '*'\n"
        "      --deny-host HOST, --allow-port PORT, --allow-listen PORT, --allow-socket PATH\n"
        "      --env NAME[=VALUE]     pass or set a variable\n"
        "      --memory SIZE, --cpus N, --pids N, --timeout DURATION\n"
        "      --require LAYER[,LAYER]    refuse to run without gate, cgroup or mounts\n"
        "      --no-gate              limit TCP by port alone\n"
        "      --no-notice            do not tell the agent about the jail\n"
        "      --audit                let refused hosts through, and record them\n"
        "\n"
        "Credentials that stay outside the jail\n"
        "      --broker               the agent's API key or login\n"
        "      --broker-env NAME=HOST[,HOST]    a variable; only these hosts get its value\n"
        "      --allow-git URL        fetch and push this HTTPS repository with your credential\n"
        "      --allow-request 'METHOD HOST/PATH'    with * and **; the host passes nothing else\n"
        "      --max-tokens N         end the run after this many model tokens, such as 2M\n"
        "\n"
        "Record\n"
        "      --trace                record refused files, without root\n"
        "      --observe              record processes, denials and TLS plaintext (agentjail-observer)\n"
        "      --secret-file PATH     raise an alert if what it holds leaves; it may be a decoy\n"
        "      --stop-on alert        end the run at its first alert\n"
        "      --record DIR           the run folder\n"
        "      --checkpoint, --no-checkpoint    save the workspace for undo; default: on for agents\n"
        "      --label KEY=VALUE      kept in the record\n"
        "  -q, --quiet                print only errors and warnings\n"
        "\n"
        "Commands\n"
        "  doctor [--json]                                   what this host can enforce\n"
        "  show [OPTIONS] [--json]                           the merged policy\n"
        "  why read|write|exec|connect TARGET [OPTIONS]      one verdict, and its rule\n"
        "  learn [-o FILE] [OPTIONS] -- COMMAND              write a profile for a trusted command\n"
        "  allow [--json]                                    list, and answer, the refusals that wait\n"
        "  allow [--save|--dismiss] [RUN] HOST               answer one; --save keeps it for the workspace\n"
        "  allow --save|--revoke HOST|--read PATH|...        keep a rule for the workspace, or take it back\n"
        "  trust [--yes|--revoke]                            use the workspace's .agentjail.ini\n"
        "  wrap [OPTIONS] COMMAND... | unwrap COMMAND...     make typing COMMAND start it in a jail\n"
        "  ps [--json] | kill RUN                            live runs\n"
        "  diff | undo                                       see and take back what a run changed\n"
        "  report | runs | verify | top | export | prune     records; each has its own --help\n";

enum {
	TAKES_COMMAND = 1 << 0,
	/* It acts on runs or on later jails. Landlock keeps a jail from that; this only words the refusal. */
	OUTSIDE_ONLY = 1 << 1,
};

static const struct command {
	const char *name;
	size_t fewest_operands, most_operands;
	const char *operands;
	unsigned traits;
	int (*run)(const struct options *, struct error *);
} commands[] = {
	{ "doctor", 0, 0, "[--json]", 0, command_doctor },
	{ "show", 0, 0, "[OPTIONS] [--json] [-- COMMAND]", TAKES_COMMAND, command_show },
	{ "why", 2, 2, "read|write|exec|connect TARGET [OPTIONS] [--json] [-- COMMAND]", TAKES_COMMAND,
	  command_why },
	{ "learn", 0, 0, "[-o FILE] [OPTIONS] -- COMMAND", TAKES_COMMAND, command_learn },
	{ "ps", 0, 0, "[--json]", OUTSIDE_ONLY, command_ps },
	{ "allow", 0, 2, "[--save|--dismiss|--revoke] [[RUN] HOST[:PORT]]", OUTSIDE_ONLY, command_allow },
	{ "kill", 1, 1, "RUN", OUTSIDE_ONLY, command_kill },
	{ "trust", 0, 0, "[--yes|--revoke]", OUTSIDE_ONLY, command_trust },
	{ "wrap", 1, SIZE_MAX, "[OPTIONS] COMMAND...", OUTSIDE_ONLY, command_wrap },
	{ "unwrap", 1, SIZE_MAX, "COMMAND...", OUTSIDE_ONLY, command_unwrap },
	{ "shim", 1, 1, "SHIM [OPTIONS] -- COMMAND", TAKES_COMMAND, command_shim },
	{ "hook", 0, 0, "<JSON", 0, command_hook },
};

static int check_answers(const struct options *options, struct error *error)
{
	const char *name = options->words.count > 0 ? options->words.items[0] : "";
	bool is_allow = text_equals(name, "allow"), is_trust = text_equals(name, "trust");

	if ((options->save || options->dismiss) && !is_allow)
		return FAIL(error, EINVAL, "--save and --dismiss go with allow");
	if ((options->yes && !is_trust) || (options->revoke && !is_trust && !is_allow))
		return FAIL(error, EINVAL, "--yes goes with trust, and --revoke with trust and allow");
	return 0;
}

/* Everything that reads a run folder is another program, so that this one stays small. */
static bool is_report_command(const char *name)
{
	static const char *const names[] = { "report", "runs", "verify", "top", "export", "prune" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equals(name, names[i]))
			return true;
	return false;
}

static int exec_other(const char *name, const char *build_folder, char *const *argv, struct error *error)
{
	AUTO_FREE char *program = places_find_program(name, build_folder);

	execvp(program ?: name, argv);
	return FAIL_ERRNO(error, "%s needs %s, beside agentjail or on PATH", argv[1], name);
}

static bool is_checkpoint_command(const char *name)
{
	return text_equals(name, "diff") || text_equals(name, "undo");
}

static int run_subcommand(const struct options *options, struct error *error)
{
	const char *name = options->words.items[0];

	for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++) {
		if (!text_equals(name, command->name))
			continue;
		if (options->words.count - 1 < command->fewest_operands ||
		    options->words.count - 1 > command->most_operands ||
		    (options->command && !(command->traits & TAKES_COMMAND)))
			return FAIL(error, EINVAL, "usage: agentjail %s %s", name, command->operands);
		if (command->traits & OUTSIDE_ONLY && getenv("AGENTJAIL_RUN"))
			return FAIL(error, EPERM,
			            "%s cannot be used from inside a jail; ask the user to run it in another "
			            "terminal",
			            name);
		return command->run(options, error);
	}
	if (is_report_command(name) || is_checkpoint_command(name))
		return FAIL(error, EINVAL,
		            "'%s' comes first, and has options of its own: agentjail %s --help", name, name);
	if (options->command)
		return FAIL(error, EINVAL, "unknown command '%s'; only options go before --", name);
	return FAIL(error, EINVAL, "unknown command '%s'; to run it in a jail: agentjail -- %s", name, name);
}

static int dispatch(char *const *argv, struct strings *profile_texts, struct error *error)
{
	AUTO(options_free) struct options options = { 0 };

	if (argv[1] && is_report_command(argv[1]))
		return exec_other("agentjail-report", "report", argv, error);
	if (argv[1] && is_checkpoint_command(argv[1]))
		return exec_other("agentjail-checkpoint", "checkpoint", argv, error);
	int r = options_parse(argv, &options, error);
	if (r < 0)
		return r;
	options.profile_texts = profile_texts;
	options.help |= options.words.count == 1 && text_equals(options.words.items[0], "help");
	if (options.help || options.version)
		return fputs(options.help ? usage : "agentjail " AGENTJAIL_VERSION "\n", stdout) < 0;
	if (options.output && !(options.words.count > 0 && text_equals(options.words.items[0], "learn")))
		return FAIL(error, EINVAL, "--output goes with learn");
	if ((r = check_answers(&options, error)) < 0)
		return r;
	if (options.words.count > 0)
		return run_subcommand(&options, error);
	if (!options.command)
		return FAIL(error, EINVAL, "no command; try agentjail -- bash, or agentjail --help");
	if (options.json)
		return FAIL(error, EINVAL, "--json goes with doctor, show, why and ps");
	return run_command(&options, NULL, error);
}

/* Otherwise the record could be opened as descriptor 2, and be handed to the command. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			_exit(EXIT_OWN_FAILURE);
}

int main(int argc, char **argv)
{
	AUTO(strings_free) struct strings scope_arguments = { 0 }, profile_texts = { 0 };
	struct error error;

	if (argc < 1)
		return EXIT_OWN_FAILURE;
	if (text_equals(argv[0], PARSER_NAME))
		return parser_main();
	/* Tidying its fast bins touches the whole heap, which after a fork means copying it. */
	mallopt(M_MXFAST, 0);
	fill_standard_streams();
	if (argc == 2 && text_equals(argv[1], SCOPE_MARK))
		cgroup_take_scope_arguments(&scope_arguments, &profile_texts);

	int status =
	        dispatch(scope_arguments.count > 0 ? scope_arguments.items : argv, &profile_texts, &error);
	if (status < 0)
		say("%s", error.text);
	return status < 0 ? EXIT_OWN_FAILURE : status;
}
