/* BoringSSL without symbols, as in Bun, and so in Claude Code and opencode. */
#include "common/cleanup.h"
#include "observer/locate/stack.h"
#include "observer/locate/x86.h"

enum {
	SHOULD_NOT_HAVE_BEEN_CALLED = 66,
	BAD_LENGTH = 111,
	HANDSHAKE_FAILURE = 215,
	UNINITIALIZED = 226,
};

static const struct reporter *find_read(const struct reporters *reporters)
{
	const struct reporter_pattern inner = {
		.all_of = REASONS(HANDSHAKE_FAILURE, UNINITIALIZED),
		.none_of = REASONS(BAD_LENGTH),
	};
	/* SSL_read refuses QUIC sessions, then calls that function. */
	const struct reporter_pattern outer = {
		.all_of = REASONS(SHOULD_NOT_HAVE_BEEN_CALLED),
		.none_of = REASONS(BAD_LENGTH, HANDSHAKE_FAILURE),
		.calls = only_reporter(reporters, inner),
	};

	return outer.calls ? only_reporter(reporters, outer) : NULL;
}

bool find_stripped_boringssl(struct search *search)
{
	AUTO_FREE struct reporters *reporters =
	        find_reporters(search->binary, (struct reporter_query){ .name = "ssl/ssl_lib.cc" });
	const struct reporter_pattern writes = {
		.all_of = REASONS(SHOULD_NOT_HAVE_BEEN_CALLED, BAD_LENGTH, HANDSHAKE_FAILURE, UNINITIALIZED),
	};
	const struct reporter *write = only_reporter(reporters, writes), *read = find_read(reporters);

	if (!reporters->name_exists)
		return false;
	if (!write || !read || !plan_address(search, HOOK_WRITE, write->function.address) ||
	    !plan_address(search, HOOK_READ, read->function.address))
		return refuse(
		        search,
		        "it has BoringSSL without symbols, whose read and write functions were not found");
	return true;
}
