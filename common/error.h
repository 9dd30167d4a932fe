/* Functions return -errno. Where that is too little to act on, they also fill a struct error
 * with one sentence for the user. Only a program's top level prints it. */
#pragma once

#include <errno.h>

enum {
	EXIT_TIMEOUT = 124,
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct error {
	char text[1024];
};

__attribute__((format(printf, 2, 3))) void error_set(struct error *error, const char *format, ...);
/* Puts "context: " before the text already there. */
__attribute__((format(printf, 2, 3))) void error_prefix(struct error *error, const char *format, ...);
/* Sets the text to "...: strerror(errno)", and leaves errno alone. */
__attribute__((format(printf, 2, 3))) void error_set_errno(struct error *error, const char *format, ...);

/* -errno, and never 0, so that a failure cannot be mistaken for success. */
static inline int negative_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Both are expressions with a negative value: `return FAIL(error, EINVAL, "...")`. */
#define FAIL(error, code, ...) (error_set(error, __VA_ARGS__), -(code))
#define FAIL_ERRNO(error, ...) (error_set_errno(error, __VA_ARGS__), negative_errno())

/* Writes "program: text" to standard error as one line, with control characters made visible. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
/* The same for a further line of a message: indented, with no program name. */
__attribute__((format(printf, 1, 2))) void say_more(const char *format, ...);
/* The name that say() uses; "agentjail" until set. */
void say_as(const char *program);
