/* rustls on AWS-LC, as in Codex. Rust code has no stable calling convention, but the C functions that
 * encrypt and decrypt each record have one, and they can be found without symbols. */
#include "common/cleanup.h"
#include "observer/locate/stack.h"
#include "observer/locate/x86.h"

enum {
	BAD_DECRYPT = 101,
	BUFFER_TOO_SMALL = 103,
	INVALID_OPERATION = 112,
	OUTPUT_ALIASES_INPUT = 115,
	TOO_LARGE = 117,
};

/* The names of source files stay in a stripped program, for its panic messages. */
static bool has_rustls(const struct search *search)
{
	return holds_text(search, "/rustls-0.2");
}

/* The crate puts its version before each name, as in aws_lc_0_31_0_EVP_AEAD_CTX_seal. */
bool find_rustls_aead(struct search *search)
{
	if (!plan_symbol(search, HOOK_SEAL, "aws_lc_*_EVP_AEAD_CTX_seal") ||
	    !plan_symbol(search, HOOK_OPEN, "aws_lc_*_EVP_AEAD_CTX_open"))
		return false;
	plan_symbol(search, HOOK_SEAL_SCATTER, "aws_lc_*_EVP_AEAD_CTX_seal_scatter");
	return has_rustls(search);
}

static bool plan_reporter(struct search *search, enum tls_hook hook, const struct reporters *reporters,
                          const uint32_t *reasons)
{
	const struct reporter *match =
	        only_reporter(reporters, (struct reporter_pattern){ .all_of = reasons });

	return match && plan_address(search, hook, match->function.address);
}

bool find_stripped_rustls_aead(struct search *search)
{
	if (!has_rustls(search))
		return false;
	AUTO_FREE struct reporters *reporters =
	        find_reporters(search->binary, (struct reporter_query){ .name = "cipher/aead.c" });
	if (!reporters->name_exists)
		return refuse(
		        search,
		        "it has rustls without AWS-LC, and no usable symbols for its Reader and Writer");
	if (!plan_reporter(search, HOOK_SEAL, reporters,
	                   REASONS(BUFFER_TOO_SMALL, OUTPUT_ALIASES_INPUT, TOO_LARGE)) ||
	    !plan_reporter(search, HOOK_OPEN, reporters,
	                   REASONS(BAD_DECRYPT, BUFFER_TOO_SMALL, OUTPUT_ALIASES_INPUT)))
		return refuse(
		        search,
		        "it has rustls on AWS-LC without symbols, whose cipher functions were not found");
	/* Only TLS 1.2 with AES-GCM uses it. */
	plan_reporter(search, HOOK_SEAL_SCATTER, reporters, REASONS(INVALID_OPERATION, OUTPUT_ALIASES_INPUT));
	return true;
}
