#include "report/text/line.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"

__attribute__((format(printf, 3, 0))) static void say_list(struct buffer *line, enum style style,
                                                           const char *format, va_list args)
{
	char text[512];

	vsnprintf(text, sizeof(text), format, args);
	buffer_append_char(line, (char)style);
	buffer_append_text(line, text);
}

void line_say(struct buffer *line, enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_list(line, style, format, args);
	va_end(args);
}

char *said(enum style style, const char *format, ...)
{
	struct buffer line = NEW_LINE;
	va_list args;

	va_start(args, format);
	say_list(&line, style, format, args);
	va_end(args);
	return line.data;
}

static bool starts_with(const char *bytes, size_t length, const char *prefix)
{
	return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

/* CI runners obey "::name" at the start of a log line, and "##[", "##vso[" or "##teamcity[" anywhere. */
static bool starts_runner_command(const char *bytes, size_t length, bool follows_word)
{
	if (*bytes == ':')
		return !follows_word && length > 2 && bytes[1] == ':' && !isdigit((uint8_t)bytes[2]) &&
		       !starts_with(bytes, length, "::ffff:");
	return *bytes == '#' && (starts_with(bytes, length, "##[") || starts_with(bytes, length, "##vso[") ||
	                         starts_with(bytes, length, "##teamcity["));
}

static void append_inert(struct buffer *line, const char *bytes, size_t length)
{
	bool follows_word = false;
	size_t done = 0;

	for (size_t at = 0; at < length; at++) {
		const char *instead = bytes[at] == '\n' ? "\\n" : bytes[at] == '\t' ? "\\t" : NULL;

		if (starts_runner_command(bytes + at, length - at, follows_word))
			instead = bytes[at] == ':' ? "\\x3a" : "\\x23";
		follows_word |= bytes[at] > ' ' && bytes[at] < 0x7f;
		if (!instead)
			continue;
		text_append_visible(line, bytes + done, at - done);
		buffer_append_text(line, instead);
		done = at + 1;
	}
	text_append_visible(line, bytes + done, length - done);
}

void line_quote_bytes(struct buffer *line, enum style style, const char *bytes, size_t length)
{
	buffer_append_char(line, (char)style);
	append_inert(line, bytes, length);
}

static size_t character_start(const char *text, size_t at)
{
	while (at > 0 && ((uint8_t)text[at] & 0xc0) == 0x80)
		at--;
	return at;
}

void line_quote(struct buffer *line, enum style style, const char *text, size_t limit)
{
	size_t length = strlen(text);

	if (length <= limit) {
		line_quote_bytes(line, style, text, length);
		return;
	}
	/* The end stays: it holds a path's file, a host's domain, and what a long command was for. */
	size_t tail = character_start(text, length - limit / 2);
	line_quote_bytes(line, style, text, character_start(text, limit / 2));
	buffer_append_text(line, "…");
	append_inert(line, text + tail, length - tail < limit ? length - tail : limit);
}

char *line_take(struct buffer *line)
{
	char *text = must_strdup(buffer_text(line));

	buffer_free(line);
	return text;
}

bool span_next(const char **line, struct span *span)
{
	if (!**line)
		return false;
	span->style = (enum style) * (*line)++;
	span->text = *line;
	while ((uint8_t)(**line) >= STYLE_COUNT)
		(*line)++;
	span->length = (size_t)(*line - span->text);
	return true;
}

char *line_plain(const char *line)
{
	char *plain = must_calloc(strlen(line) + 1, 1), *end = plain;

	for (struct span span; span_next(&line, &span);)
		end = mempcpy(end, span.text, span.length);
	return plain;
}

size_t text_fit(const char *text, size_t length, size_t *columns)
{
	size_t at = 0;

	while (at < length) {
		uint32_t code = 0;
		size_t bytes = utf8_decode(text + at, length - at, &code);
		int known = code < 0x80 ? 1 : wcwidth((wchar_t)code);
		size_t width = known < 0 ? 1 : (size_t)known;

		if (width > *columns)
			break;
		*columns -= width;
		at += bytes ?: 1;
	}
	return at;
}

size_t line_width(const char *line)
{
	size_t left = SIZE_MAX;

	for (struct span span; span_next(&line, &span);)
		text_fit(span.text, span.length, &left);
	return SIZE_MAX - left;
}

__attribute__((format(printf, 1, 2))) static struct figure figure_of(const char *format, ...)
{
	struct figure figure;
	va_list args;

	va_start(args, format);
	vsnprintf(figure.text, sizeof(figure.text), format, args);
	va_end(args);
	return figure;
}

struct figure size_figure(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double amount = (double)bytes;
	size_t unit = 0;

	for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		amount /= 1024;
	return figure_of("%.*f %s", unit > 0 && amount < 10, amount, units[unit]);
}

struct figure count_figure(uint64_t count)
{
	struct figure digits = figure_of("%" PRIu64, count), grouped = { "" };
	size_t length = strlen(digits.text), used = 0;

	for (size_t i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			grouped.text[used++] = ',';
		grouped.text[used++] = digits.text[i];
	}
	return grouped;
}

struct figure duration_figure(int64_t microseconds)
{
	int64_t seconds = microseconds / 1000000;

	if (seconds < 1)
		return figure_of("%.*f ms", microseconds < 10000, (double)microseconds / 1e3);
	if (seconds < 60)
		return figure_of("%.1f s", (double)microseconds / 1e6);
	if (seconds < 3600)
		return figure_of("%" PRId64 " min %" PRId64 " s", seconds / 60, seconds % 60);
	return figure_of("%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
}

struct figure offset_figure(int64_t microseconds)
{
	int64_t seconds = microseconds / 1000000;

	if (seconds < 3600)
		return figure_of("%" PRId64 ":%02" PRId64 ".%" PRId64, seconds / 60, seconds % 60,
		                 microseconds / 100000 % 10);
	return figure_of("%" PRId64 ":%02" PRId64 ":%02" PRId64, seconds / 3600, seconds / 60 % 60,
	                 seconds % 60);
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void line_separate(struct buffer *line)
{
	if (line->length)
		line_say(line, STYLE_FAINT, " · ");
}
