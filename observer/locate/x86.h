/* Recognising x86-64 functions that have no symbols, by the errors that they report.
 *
 * The bytes of a function change with each compiler and release. But OpenSSL and its forks pass a file
 * or function name and a reason code at every error, and those codes are part of their interface. */
#pragma once

#include "observer/locate/binary.h"

#define REPORTERS_MAX 128
#define REASONS_MAX 32
#define CALLEES_MAX 32

/* A function that refers to the name. */
struct reporter {
	struct span function;
	/* The constants that it loads where it does so. */
	uint32_t reasons[REASONS_MAX];
	size_t reason_count;
	uint64_t callees[CALLEES_MAX];
	size_t callee_count;
};

struct reporters {
	struct reporter items[REPORTERS_MAX];
	size_t count;
	/* The name is among the file's constants, whether or not code was found that refers to it. */
	bool name_exists;
};

struct reporter_query {
	/* The end of a C string. */
	const char *name;
	/* How many calls after the name the reason may be passed. */
	unsigned later_calls;
	/* If not 0, only the code of about this address's library is searched. */
	uint64_t near;
};

/* The caller frees the result. It is empty for the code of other machines. */
struct reporters *find_reporters(const struct binary *binary, struct reporter_query query);

/* Lists of reasons end with 0. */
#define REASONS(...) ((const uint32_t[]){ __VA_ARGS__, 0 })

struct reporter_pattern {
	const uint32_t *all_of;
	const uint32_t *none_of;
	const struct reporter *calls;
};

/* The one reporter that fits. With two, neither can be trusted, and the result is NULL as for none. */
const struct reporter *only_reporter(const struct reporters *reporters, struct reporter_pattern pattern);

/* The addresses of a function's `ret` instructions. Returns how many, or 0 if there are more than `room`
 * or if some of it does not decode: a probe in the middle of an instruction would corrupt it. */
size_t x86_find_returns(const struct binary *binary, struct span function, uint64_t *returns, size_t room);
