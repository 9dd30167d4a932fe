#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/buffer.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"

static const char *program_name = "agentjail";

/* Copies at most `room` bytes and a NUL, and returns the end. A text that is too long loses its middle: it is
 * a name that is long, and what is wrong with it comes last. */
static char *copy_shortened(char *to, const char *text, size_t room)
{
	static const char mark[] = "...";
	size_t length = strlen(text), half = (room - strlen(mark)) / 2;

	if (length <= room)
		return stpcpy(to, text);
	return stpcpy(stpcpy(mempcpy(to, text, half), mark), text + length - half);
}

__attribute__((format(printf, 3, 0))) static void set_with_cause(struct error *error, const char *cause,
                                                                 const char *format, va_list args)
{
	char *text = NULL;
	AUTO_FREE char *formatted = vasprintf(&text, format, args) < 0 ? NULL : text;
	const char *whole = formatted ? formatted : "out of memory";
	size_t room = sizeof(error->text) - 1;

	if (!cause) {
		copy_shortened(error->text, whole, room);
		return;
	}
	room -= strlen(": ");
	char *end = copy_shortened(error->text, whole, room - MIN(strlen(cause), room / 2));
	copy_shortened(stpcpy(end, ": "), cause, room - (size_t)(end - error->text));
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
