#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"

static const char *program_name = "agentjail";

__attribute__((format(printf, 3, 0))) static void set_with_cause(struct error *error, const char *cause,
                                                                 const char *format, va_list args)
{
	vsnprintf(error->text, sizeof(error->text), format, args);
	size_t used = strlen(error->text);
	if (cause)
		snprintf(error->text + used, sizeof(error->text) - used, ": %s", cause);
}

void error_set(struct error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_with_cause(error, NULL, format, args);
	va_end(args);
}

void error_prefix(struct error *error, const char *format, ...)
{
	struct error cause = *error;
	va_list args;

	va_start(args, format);
	set_with_cause(error, cause.text, format, args);
	va_end(args);
}

void error_set_errno(struct error *error, const char *format, ...)
{
	int saved = errno;
	va_list args;

	va_start(args, format);
	set_with_cause(error, strerror(saved), format, args);
	va_end(args);
	errno = saved;
}

__attribute__((format(printf, 3, 0))) static void say_line(const char *name, const char *separator,
                                                           const char *format, va_list args)
{
	char text[4096];
	AUTO(buffer_free) struct buffer line = BUFFER_UP_TO(8 * sizeof(text));

	vsnprintf(text, sizeof(text), format, args);
	buffer_printf(&line, "%s%s", name, separator);
	text_append_visible(&line, text, strlen(text));
	buffer_append_char(&line, '\n');
	(void)write_all(STDERR_FILENO, line.data, line.length);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_line(program_name, ": ", format, args);
	va_end(args);
}

void say_more(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_line("", "  ", format, args);
	va_end(args);
}

void say_as(const char *program)
{
	program_name = program;
}
