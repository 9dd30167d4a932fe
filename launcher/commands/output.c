#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "launcher/commands/commands.h"

void output_line(struct buffer *out, const char *format, ...)
{
	char *line;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&line, format, args);
	va_end(args);
	if (length < 0) {
		out->overflowed = true;
		return;
	}
	text_append_visible(out, line, (size_t)length);
	buffer_append_char(out, '\n');
	free(line);
}

int output_text(const struct buffer *out, int status, struct error *error)
{
	int r = out->overflowed ? -EMSGSIZE : write_all(STDOUT_FILENO, out->data, out->length);

	return r < 0 ? FAIL(error, EIO, "cannot write the output: %s", strerror(-r)) : status;
}

int output_json(struct json_writer *json, int status, struct error *error)
{
	buffer_append_char(&json->out, '\n');
	return output_text(&json->out, status, error);
}

int ask_letter(const char *question)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	fputs(question, stderr);
	return getline(&line, &size, stdin) < 0 ? EOF : tolower((unsigned char)*text_trim(line));
}
