#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/text.h"
#include "observer/locate/locate.h"
#include "observer/locate/script.h"
#include "observer/shared/read_only.h"

static const char *const hook_names[HOOK_COUNT] = {
	[HOOK_WRITE] = "write",
	[HOOK_READ] = "read",
	[HOOK_WRITE_EX] = "write-ex",
	[HOOK_READ_EX] = "read-ex",
	[HOOK_HANDSHAKE] = "handshake",
	[HOOK_FLUSH] = "flush",
	[HOOK_FREE] = "free",
	[HOOK_NSPR_WRITE] = "write",
	[HOOK_NSPR_READ] = "read",
	[HOOK_NSPR_RECEIVE] = "receive",
	[HOOK_SEAL] = "seal",
	[HOOK_SEAL_SCATTER] = "seal-scatter",
	[HOOK_OPEN] = "open",
	[HOOK_RUST_WRITE] = "write",
	[HOOK_RUST_WRITE_VECTORED] = "write-vectored",
	[HOOK_RUST_READ] = "read",
	[HOOK_GO_WRITE] = "write",
	[HOOK_GO_READ] = "read",
	[HOOK_GO_WRITE_END] = "write-return",
	[HOOK_GO_READ_END] = "read-return",
};

static void print_heading(const char *path, const char *ending)
{
	AUTO(buffer_free) struct buffer shown = BUFFER_UP_TO(1 << 16);

	text_append_visible(&shown, path, strlen(path));
	printf("%s%s\n", buffer_text(&shown), ending);
}

static void print_plan(const char *path, const struct probe_plan *plan)
{
	print_heading(path, ":");
	for (size_t i = 0; i < plan->count; i++)
		printf("  %-10s %-15s 0x%" PRIx64 "\n", tls_stack_name(plan->probes[i].stack),
		       hook_names[plan->probes[i].hook], plan->probes[i].offset);
	if (plan->refusal[0])
		printf("  not probed: %s\n", plan->refusal);
	else if (!plan->count)
		printf("  not probed: it holds no known TLS stack (a library that it loads may)\n");
}

static int locate_file(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct probe_plan plan;
	int result = fd < 0 ? negative_errno() : locate_tls(fd, &plan);

	if (result < 0) {
		say("%s: %s", path,
		    result == -ENOEXEC ? "not an ELF program or library for x86-64 or arm64"
		                       : strerror(-result));
		return EXIT_OWN_FAILURE;
	}
	print_plan(path, &plan);
	return plan.count ? 0 : 1;
}

/* Of a script's programs, one with something to probe is enough. */
static int locate_one(const char *path)
{
	AUTO(strings_free) struct strings programs = { 0 };
	int best = EXIT_OWN_FAILURE;

	if (!script_find_programs(path, &programs))
		return locate_file(path);
	if (programs.count == 0)
		say("%s: a script whose interpreter is not on PATH", path);
	else
		print_heading(path, " is a script, which leads to:");
	for (size_t i = 0; i < programs.count; i++) {
		int status = locate_file(programs.items[i]);

		best = status < best ? status : best;
	}
	return best;
}

int locate_command(int argc, char **argv)
{
	struct error error;
	int worst = 0;

	if (argc < 1) {
		say("usage: agentjail-observer locate BINARY...");
		return EXIT_OWN_FAILURE;
	}
	if (confine_to_reading(&error) < 0) {
		say("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	for (int i = 0; i < argc; i++) {
		int status = locate_one(argv[i]);

		worst = status > worst ? status : worst;
	}
	if (fflush(stdout) == 0)
		return worst;
	say("cannot write: %s", strerror(errno));
	return EXIT_OWN_FAILURE;
}
