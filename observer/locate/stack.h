/* What a file that recognises one TLS stack works with. To add a stack, write its finder, and give it
 * a row in the table of locate.c. */
#pragma once

#include "observer/locate/binary.h"
#include "observer/locate/locate.h"

struct search {
	const struct binary *binary;
	struct probe_plan *plan;
	uint32_t stack;
	/* Set by a finder that sees signs of its stack, but not all that it needs. */
	const char *refusal;
};

/* Returns true if both directions are planned. Otherwise, whatever it planned is dropped. */
typedef bool stack_finder(struct search *search);

stack_finder find_openssl, find_stripped_openssl, find_stripped_boringssl, find_gnutls, find_nss,
        find_rustls_aead, find_stripped_rustls_aead, find_rustls, find_go;

bool plan_address(struct search *search, enum tls_hook hook, uint64_t address);
/* False if the file has no such function. The pattern is that of binary_function(). */
bool plan_symbol(struct search *search, enum tls_hook hook, const char *pattern);
bool holds_text(const struct search *search, const char *text);

/* For `return refuse(...)`. */
static inline bool refuse(struct search *search, const char *why)
{
	search->refusal = why;
	return false;
}
