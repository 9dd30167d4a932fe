#include <getopt.h>
#include <stdio.h>

#include "bpf/events.h"
#include "common/observer_protocol.h"
#include "common/text.h"
#include "common/units.h"
#include "observer/core/attach_commands.h"
#include "observer/core/listener.h"
#include "observer/core/serve.h"
#include "observer/core/worker_program.h"
#include "observer/shared/attach_options.h"

static const char usage[] =
        "usage: agentjail-observer [OPTIONS]\n"
        "       agentjail-observer attach | enforce | detach | list   (see attach --help)\n"
        "       agentjail-observer locate BINARY...\n"
        "\n"
        "Records what jails started with `agentjail --observe` do. It runs as root.\n"
        "\n"
        "  --socket PATH       where to listen; default " OBSERVER_SOCKET "\n"
        "  --group GROUP       who may use the socket; default " OBSERVER_GROUP "\n"
        "  --buffer SIZE       each run's ring buffer, a power of two; default 16M\n"
        "  --runs-per-user N   how many runs a user may have at once; default 64\n"
        "  --verbose           show why the kernel refused a program\n"
        "  --help, --version\n";

static const struct option long_options[] = {
	{ "socket", required_argument, NULL, 's' }, { "group", required_argument, NULL, 'g' },
	{ "buffer", required_argument, NULL, 'b' }, { "runs-per-user", required_argument, NULL, 'r' },
	{ "verbose", no_argument, NULL, 'v' },      { "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },      { 0 },
};

/* Returns 1 if the option was all that there was to do. */
static int take_option(int option, const char *word, struct serve_options *options, struct error *error)
{
	uint64_t number;

	switch (option) {
	case 's':
		options->socket_path = optarg;
		return 0;
	case 'g':
		options->group = optarg;
		return 0;
	case 'b':
		return parse_ring_size(optarg, &options->limits.ring_size, error);
	case 'r':
		if (!parse_number(optarg, RUNS_MAX, &number) || number == 0)
			return FAIL(error, EINVAL, "--runs-per-user takes 1 to %d, not '%s'", RUNS_MAX,
			            optarg);
		options->limits.runs_per_user = (unsigned)number;
		return 0;
	case 'v':
		options->verbose = true;
		return 0;
	case 'h':
		fputs(usage, stdout);
		return 1;
	case 'V':
		puts("agentjail-observer " AGENTJAIL_VERSION);
		return 1;
	case ':':
		return FAIL(error, EINVAL, "%s needs a value", word);
	default:
		return FAIL(error, EINVAL, "unknown option '%s'; see --help", word);
	}
}

static int serve_command(int argc, char **argv, struct error *error)
{
	struct serve_options options = {
		.socket_path = OBSERVER_SOCKET,
		.limits = { .ring_size = 16 << 20, .runs_per_user = 64 },
	};

	for (int option; (option = getopt_long(argc, argv, "+:h", long_options, NULL)) != -1;) {
		int r = take_option(option, argv[optind - 1], &options, error);

		if (r != 0)
			return r;
	}
	if (optind < argc)
		return FAIL(error, EINVAL, "unknown command '%s'; see --help", argv[optind]);
	return serve(&options, error);
}

static int locate_command(char **argv, struct error *error)
{
	int program = worker_program_open(error);

	return program < 0 ? program : worker_program_run(program, -1, argv, error);
}

int main(int argc, char **argv)
{
	struct error error;

	say_as("agentjail-observer");
	const char *command = argc > 1 ? argv[1] : "";
	int r = text_equals(command, "locate") ? locate_command(argv + 1, &error)
	        : is_attach_command(command)   ? attach_command(argc - 1, argv + 1, &error)
	                                       : serve_command(argc, argv, &error);
	if (r >= 0)
		return 0;
	say("%s", error.text);
	return EXIT_OWN_FAILURE;
}
