/* rustls with symbols, on any cipher library: the Reader and Writer through which its plaintext passes. */
#include <string.h>

#include "common/cleanup.h"
#include "observer/locate/stack.h"

/* Since this release of rustc, an io::Result<usize> is returned in two registers, as the hooks expect. */
#define RUSTC_MINOR_MIN 78

enum {
	WRITE,
	WRITE_VECTORED,
	READ,
	METHODS
};

/* A name is a hash away from being fixed. The module is `conn`, or `conn::connection` since 0.23. */
static const char *const manglings[][METHODS] = {
	{
	        "_ZN55_$LT$rustls..conn..Writer$u20$as$u20$std..io..Write$GT$5write17h*E",
	        "_ZN55_$LT$rustls..conn..Writer$u20$as$u20$std..io..Write$GT$14write_vectored17h*E",
	        "_ZN54_$LT$rustls..conn..Reader$u20$as$u20$std..io..Read$GT$4read17h*E",
	},
	{
	        "_ZN67_$LT$rustls..conn..connection..Writer$u20$as$u20$std..io..Write$GT$5write17h*E",
	        "_ZN67_$LT$rustls..conn..connection..Writer$u20$as$u20$std..io..Write$GT$14write_vectored17h*"
	        "E",
	        "_ZN66_$LT$rustls..conn..connection..Reader$u20$as$u20$std..io..Read$GT$4read17h*E",
	},
};

/* With this, a program takes the plaintext where it lies, and Reader::read sees none of it. */
#define READS_IN_PLACE                                                                                       \
	"_ZN69_$LT$rustls..conn..connection..Reader$u20$as$u20$std..io..BufRead$GT$7consume17h*E"

static bool compiler_is_recent(const struct binary *binary)
{
	static const char prefix[] = "rustc version 1.";
	struct cursor comments = binary_section(binary, ".comment");
	const uint8_t *found =
	        comments.left ? memmem(comments.next, comments.left, prefix, strlen(prefix)) : NULL;
	uint64_t minor = 0;

	if (!found)
		return false;
	cursor_bytes(&comments, (size_t)(found - comments.next) + strlen(prefix));
	for (uint64_t digit; (digit = cursor_big_endian(&comments, 1) - '0') < 10 && minor < 1000;)
		minor = 10 * minor + digit;
	return minor >= RUSTC_MINOR_MIN;
}

bool find_rustls(struct search *search)
{
	if (binary_function(search->binary, READS_IN_PLACE).size)
		return false;
	for (size_t i = 0; i < COUNT_OF(manglings); i++) {
		if (!plan_symbol(search, HOOK_RUST_READ, manglings[i][READ]))
			continue;
		bool writes = plan_symbol(search, HOOK_RUST_WRITE, manglings[i][WRITE]);
		writes |= plan_symbol(search, HOOK_RUST_WRITE_VECTORED, manglings[i][WRITE_VECTORED]);
		if (!writes)
			return refuse(search, "it has rustls, whose write functions were inlined");
		return compiler_is_recent(search->binary) ||
		       refuse(search, "it has rustls, built by a rustc before 1.78");
	}
	return false;
}
