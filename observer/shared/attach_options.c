#include "observer/shared/attach_options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/units.h"
#include "policy/keys.h"

#define RING_SIZE_MIN (256 << 10)
#define RING_SIZE_MAX (1 << 30)
#define RING_SIZE_USUAL (16 << 20)

static const char usage[] =
        "usage: agentjail-observer attach TARGET --record DIR [OPTIONS]\n"
        "       agentjail-observer enforce on|off TARGET\n"
        "       agentjail-observer detach TARGET\n"
        "       agentjail-observer list\n"
        "\n"
        "Records, audits or confines a cgroup that is already running, with all below it.\n"
        "\n"
        "TARGET is one of:\n"
        "  --pid N                  the cgroup of this process\n"
        "  --cgroup PATH            as in /proc/PID/cgroup, or under /sys/fs/cgroup\n"
        "  --container ID           a container's id, or its first 4 or more digits\n"
        "\n"
        "  --record DIR             the run folder, new or empty\n"
        "  -p, --profile NAME|FILE  enforce it; repeatable\n"
        "  --audit                  only record what the profile would refuse\n"
        "  --network-only           apply only the rules for hosts and ports\n"
        "  --until-exit             stop enforcing when the observer ends, not at detach\n"
        "  -C, --workspace DIR      $WORKSPACE; default: the folder of the first process\n"
        "  --env NAME=VALUE         a variable for the profile, such as HOME\n"
        "  --resolver ADDRESS|CIDR  whose DNS answers count; default: from its resolv.conf\n"
        "  --read, --write, --hide, --protect, --allow-exec, --allow-socket PATH\n"
        "  --allow-host, --deny-host HOST   --allow-port, --allow-listen PORT\n"
        "                           add to the profile, as in agentjail\n"
        "  --metadata-only          record only who connects to what\n"
        "  --port N, --network CIDR with it, only connections to these; repeatable\n"
        "  --label KEY=VALUE        kept in the record\n"
        "  --user USER              who parses the traffic; default agentjail-observer, or nobody\n"
        "  --buffer SIZE            the ring buffer, a power of two; default 16M\n"
        "  --verbose                show why the kernel refused a program\n";

enum {
	/* Added to a rule's key. */
	OPTION_RULE = 0x100,
	TARGET_OPTIONS = 4,
};

/* clang-format off */
static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'P' },         { "cgroup", required_argument, NULL, 'G' },
	{ "container", required_argument, NULL, 'I' },   { "help", no_argument, NULL, 'h' },
	{ "record", required_argument, NULL, 'r' },      { "profile", required_argument, NULL, 'p' },
	{ "audit", no_argument, NULL, 'a' },             { "network-only", no_argument, NULL, 'n' },
	{ "until-exit", no_argument, NULL, 'x' },        { "workspace", required_argument, NULL, 'C' },
	{ "env", required_argument, NULL, 'e' },         { "resolver", required_argument, NULL, 'R' },
	{ "metadata-only", no_argument, NULL, 'm' },     { "port", required_argument, NULL, 'o' },
	{ "network", required_argument, NULL, 'N' },     { "label", required_argument, NULL, 'l' },
	{ "user", required_argument, NULL, 'u' },        { "buffer", required_argument, NULL, 'b' },
	{ "verbose", no_argument, NULL, 'v' },
};
/* clang-format on */

int parse_ring_size(const char *text, uint32_t *size, struct error *error)
{
	uint64_t number;

	if (!parse_size(text, &number) || number < RING_SIZE_MIN || number > RING_SIZE_MAX ||
	    number & (number - 1))
		return FAIL(error, EINVAL, "--buffer takes a power of two from 256K to 1G, not '%s'", text);
	*size = (uint32_t)number;
	return 0;
}

static int take_target(struct target *target, int option, struct error *error)
{
	uint64_t pid = 0;

	if (target->pid || target->cgroup || target->container)
		return FAIL(error, EINVAL, "give only one of --pid, --cgroup and --container");
	if (option == 'P' && (!parse_number(optarg, INT_MAX, &pid) || pid == 0))
		return FAIL(error, EINVAL, "--pid takes a process's number, not '%s'", optarg);
	*target = (struct target){ (pid_t)pid, option == 'G' ? optarg : NULL, option == 'I' ? optarg : NULL };
	return 0;
}

static int take_assignment(struct strings *list, const char *flag, struct error *error)
{
	if (optarg[0] == '=' || !strchr(optarg, '='))
		return FAIL(error, EINVAL, "%s takes NAME=VALUE, not '%s'", flag, optarg);
	strings_add(list, optarg);
	return 0;
}

static int take_network(struct strings *list, const char *flag, struct error *error)
{
	struct host_pattern pattern;

	if (host_pattern_parse(optarg, &pattern, error) < 0 || pattern.kind != HOST_NETWORK || pattern.port)
		return FAIL(error, EINVAL, "%s takes an address or a CIDR, not '%s'", flag, optarg);
	strings_add(list, optarg);
	return 0;
}

static int take_port(struct strings *list, struct error *error)
{
	uint64_t port;

	if (!parse_number(optarg, UINT16_MAX, &port) || port == 0)
		return FAIL(error, EINVAL, "--port takes a number from 1 to 65535, not '%s'", optarg);
	strings_add(list, optarg);
	return 0;
}

static bool take_plain_option(struct attach_options *options, int option)
{
	const struct {
		int option;
		bool *is_on;
		const char **text;
	} plain[] = {
		{ 'a', &options->audit, NULL },      { 'n', &options->network_only, NULL },
		{ 'x', &options->until_exit, NULL }, { 'm', &options->metadata_only, NULL },
		{ 'v', &options->verbose, NULL },    { 'r', NULL, &options->record },
		{ 'C', NULL, &options->workspace },  { 'u', NULL, &options->user },
	};

	for (size_t i = 0; i < COUNT_OF(plain); i++) {
		if (plain[i].option != option)
			continue;
		if (plain[i].is_on)
			*plain[i].is_on = true;
		else
			*plain[i].text = optarg;
		return true;
	}
	return false;
}

static int take_option(struct attach_options *options, int option, const char *word, struct error *error)
{
	if (option >= OPTION_RULE) {
		strings_add(&options->rules, key_table[option - OPTION_RULE].flag);
		strings_add(&options->rules, optarg);
		return 0;
	}
	switch (option) {
	case 'P':
	case 'G':
	case 'I':
		return take_target(&options->target, option, error);
	case 'p':
		strings_add(&options->profiles, optarg);
		return 0;
	case 'e':
		return take_assignment(&options->variables, "--env", error);
	case 'l':
		return take_assignment(&options->labels, "--label", error);
	case 'R':
		return take_network(&options->resolvers, "--resolver", error);
	case 'N':
		return take_network(&options->networks, "--network", error);
	case 'o':
		return take_port(&options->ports, error);
	case 'b':
		return parse_ring_size(optarg, &options->ring_size, error);
	case 'h':
		fputs(usage, stdout);
		return 1;
	case ':':
		return FAIL(error, EINVAL, "%s needs a value", word);
	default:
		return take_plain_option(options, option)
		               ? 0
		               : FAIL(error, EINVAL, "unknown option '%s'; see attach --help", word);
	}
}

static int check_together(const struct attach_options *options, struct error *error)
{
	const char *needs_profile = options->audit             ? "audit"
	                            : options->network_only    ? "network-only"
	                            : options->until_exit      ? "until-exit"
	                            : options->resolvers.count ? "resolver"
	                            : options->rules.count     ? options->rules.items[0]
	                                                       : NULL;

	if (!options->record)
		return FAIL(error, EINVAL, "name a folder for the record with --record DIR");
	if (needs_profile && options->profiles.count == 0)
		return FAIL(error, EINVAL, "--%s needs a --profile", needs_profile);
	if ((options->ports.count || options->networks.count) && !options->metadata_only)
		return FAIL(error, EINVAL, "--port and --network are filters for --metadata-only");
	if (options->workspace && options->workspace[0] != '/')
		return FAIL(error, EINVAL, "--workspace takes an absolute path, as the workload sees it");
	return 0;
}

int attach_options_parse(struct attach_options *options, int argc, char **argv, bool target_only,
                         struct error *error)
{
	struct option known[COUNT_OF(long_options) + KEY_COUNT + 1] = { 0 };
	size_t count = target_only ? TARGET_OPTIONS : COUNT_OF(long_options);

	*options = (struct attach_options){ .argv = argv, .ring_size = RING_SIZE_USUAL };
	memcpy(known, long_options, count * sizeof(*known));
	for (int key = 0; !target_only && key < KEY_COUNT; key++)
		if (key_table[key].flag && key >= KEY_READ && key <= KEY_SOCKET)
			known[count++] = (struct option){ key_table[key].flag, required_argument, NULL,
				                          OPTION_RULE + key };
	for (int option;
	     (option = getopt_long(argc, argv, target_only ? "+:h" : "+:hp:C:", known, NULL)) != -1;) {
		int r = take_option(options, option, argv[optind - 1], error);

		if (r != 0)
			return r;
	}
	if (optind < argc)
		return FAIL(error, EINVAL, "unexpected '%s'; see attach --help", argv[optind]);
	if (!options->target.pid && !options->target.cgroup && !options->target.container)
		return FAIL(error, EINVAL, "name a cgroup with --pid, --cgroup or --container");
	return target_only ? 0 : check_together(options, error);
}

void attach_options_free(struct attach_options *options)
{
	struct strings *lists[] = { &options->profiles, &options->rules,     &options->variables,
		                    &options->labels,   &options->resolvers, &options->ports,
		                    &options->networks };

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		strings_free(lists[i]);
}
