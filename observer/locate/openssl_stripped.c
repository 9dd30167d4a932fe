/* OpenSSL 3, linked statically and stripped. Each error names the function that reports it. */
#include "common/cleanup.h"
#include "observer/locate/stack.h"
#include "observer/locate/x86.h"

enum {
	CONNECTION_TYPE_NOT_SET = 144,
	PROTOCOL_IS_SHUTDOWN = 207,
	UNINITIALIZED = 276,
};

/* The name goes to ERR_set_debug(), and the reason to the call after it. */
static uint64_t function_named(const struct binary *binary, const char *name, uint32_t reason, uint64_t near)
{
	AUTO_FREE struct reporters *reporters = find_reporters(
	        binary, (struct reporter_query){ .name = name, .later_calls = 1, .near = near });
	const struct reporter *match =
	        only_reporter(reporters, (struct reporter_pattern){ .all_of = REASONS(reason) });

	return match ? match->function.address : 0;
}

bool find_stripped_openssl(struct search *search)
{
	const struct binary *binary = search->binary;

	if (!holds_text(search, "ssl_write_internal"))
		return false;
	uint64_t write = function_named(binary, "ssl_write_internal", PROTOCOL_IS_SHUTDOWN, 0);
	uint64_t read = write ? function_named(binary, "ssl_read_internal", UNINITIALIZED, write) : 0;
	if (!read || !plan_address(search, HOOK_WRITE_EX, write) || !plan_address(search, HOOK_READ_EX, read))
		return refuse(
		        search,
		        "it has OpenSSL without symbols, whose read and write functions were not found");
	uint64_t handshake = function_named(binary, "SSL_do_handshake", CONNECTION_TYPE_NOT_SET, write);
	if (handshake)
		plan_address(search, HOOK_HANDSHAKE, handshake);
	return true;
}
