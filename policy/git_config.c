/* The oddities here are git's own: a setting may share its line with a header, quotes may open and close
 * anywhere in a value, and "[a.b]" is an old spelling of [a "b"]. tests/tools compares the two readers. */
#include "policy/git_config.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
	const char *next, *end;
	/* Where the next string goes. Each is no longer than its source, plus a NUL. */
	char *out;
	/* The line of the character that was taken last. */
	size_t line;
	bool after_newline;
};

/* The end of the text reads as newlines. */
static char take(struct reader *reader)
{
	if (reader->next == reader->end)
		return '\n';
	char byte = *reader->next++;

	if (byte == '\r' && reader->next < reader->end && *reader->next == '\n')
		byte = *reader->next++;
	reader->line += reader->after_newline;
	reader->after_newline = byte == '\n';
	return byte;
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

static bool is_letter(char byte)
{
	return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

static bool is_name_character(char byte)
{
	return is_letter(byte) || (byte >= '0' && byte <= '9') || byte == '-';
}

static void skip_line(struct reader *reader)
{
	while (take(reader) != '\n')
		continue;
}

static bool read_subsection(struct reader *reader)
{
	char byte;

	while (is_blank(byte = take(reader)))
		continue;
	if (byte != '"')
		return false;
	*reader->out++ = '.';
	while ((byte = take(reader)) != '"') {
		if (byte == '\\')
			byte = take(reader);
		if (byte == '\n')
			return false;
		*reader->out++ = byte;
	}
	return take(reader) == ']';
}

static bool read_header(struct reader *reader, struct git_setting *setting)
{
	char *name = reader->out, byte;

	while (is_name_character(byte = take(reader)) || byte == '.')
		*reader->out++ = (char)tolower(byte);
	if ((is_blank(byte) ? !read_subsection(reader) : byte != ']') || reader->out == name)
		return false;
	*reader->out++ = '\0';
	setting->section = strsep(&name, ".");
	setting->subsection = name;
	return true;
}

static bool read_escape(struct reader *reader)
{
	static const char names[] = "tbn\\\"", meanings[] = "\t\b\n\\\"";
	char byte = take(reader);
	const char *name = strchr(names, byte);

	if (name)
		*reader->out++ = meanings[name - names];
	return name || byte == '\n';
}

static bool read_value(struct reader *reader)
{
	char *start = reader->out, *kept = start;
	bool is_quoted = false;

	for (char byte; (byte = take(reader)) != '\n';) {
		if (!is_quoted && (byte == '#' || byte == ';')) {
			skip_line(reader);
			break;
		}
		if (!is_quoted && is_blank(byte)) {
			if (reader->out > start)
				*reader->out++ = byte;
			continue;
		}
		if (byte == '"')
			is_quoted = !is_quoted;
		else if (byte != '\\')
			*reader->out++ = byte;
		else if (!read_escape(reader))
			return false;
		kept = reader->out;
	}
	reader->out = kept;
	*reader->out++ = '\0';
	return !is_quoted;
}

static bool read_setting(struct reader *reader, char byte, struct git_setting *setting)
{
	setting->line = reader->line;
	setting->key = reader->out;
	for (; is_name_character(byte); byte = take(reader))
		*reader->out++ = byte;
	*reader->out++ = '\0';
	while (byte == ' ' || byte == '\t')
		byte = take(reader);
	setting->value = byte == '\n' ? NULL : reader->out;
	return byte == '\n' || (byte == '=' && read_value(reader));
}

static bool read_settings(struct reader *reader, struct git_config *config)
{
	struct git_setting setting = { .section = "" };

	while (reader->next < reader->end) {
		char byte = take(reader);

		if (byte == '#' || byte == ';') {
			skip_line(reader);
		} else if (byte == '[') {
			if (!read_header(reader, &setting))
				return false;
		} else if (byte != '\n' && !is_blank(byte)) {
			if (!is_letter(byte) || !read_setting(reader, byte, &setting))
				return false;
			config->settings = must_grow(config->settings, config->count, sizeof(setting));
			config->settings[config->count++] = setting;
		}
	}
	return true;
}

int git_config_parse(struct git_config *config, const char *text, size_t length)
{
	*config = (struct git_config){ .bad_line = 1 };
	if (length > GIT_CONFIG_SIZE_MAX)
		return -EFBIG;
	config->strings = must_calloc(length + 2, 1);

	const char *nul = memchr(text, '\0', length);
	const char *last_newline = nul ? memrchr(text, '\n', (size_t)(nul - text)) : NULL;
	struct reader reader = { text, text + length, config->strings, .after_newline = true };
	if (nul)
		reader.end = last_newline ? last_newline + 1 : text;
	if (reader.end - text >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0)
		reader.next += 3;

	if (!read_settings(&reader, config))
		config->bad_line = reader.line;
	else
		config->bad_line = nul ? reader.line + 1 : 0;
	return config->bad_line ? -EINVAL : 0;
}

void git_config_free(struct git_config *config)
{
	free(config->settings);
	free(config->strings);
	*config = (struct git_config){ 0 };
}

bool git_setting_is(const struct git_setting *setting, const char *name)
{
	size_t section_length = strlen(setting->section);

	if (strncasecmp(name, setting->section, section_length) != 0 || name[section_length] != '.')
		return false;
	const char *middle = name + section_length + 1, *key = strrchr(name, '.') + 1;
	if (strcmp(key, "*") != 0 && strcasecmp(key, setting->key) != 0)
		return false;
	if (middle == key || !setting->subsection)
		return middle == key && !setting->subsection;
	size_t length = (size_t)(key - 1 - middle);
	return (length == 1 && *middle == '*') ||
	       (strncmp(setting->subsection, middle, length) == 0 && !setting->subsection[length]);
}

const char *git_config_get(const struct git_config *config, const char *name)
{
	for (size_t i = config->count; i-- > 0;)
		if (git_setting_is(&config->settings[i], name))
			return config->settings[i].value;
	return NULL;
}

static void write_escaped(const char *text, struct buffer *out)
{
	for (; *text && !out->overflowed; text++) {
		if (strchr("\"\\\n", *text))
			buffer_append_char(out, '\\');
		buffer_append_char(out, *text == '\n' ? 'n' : *text);
	}
}

void git_setting_write(const struct git_setting *setting, struct buffer *out)
{
	const char *value = setting->value;

	if (setting->subsection) {
		buffer_printf(out, "[%s \"", setting->section);
		write_escaped(setting->subsection, out);
		buffer_append_text(out, "\"] ");
	} else if (*setting->section) {
		buffer_printf(out, "[%s] ", setting->section);
	}
	buffer_append_text(out, setting->key);
	if (value) {
		bool needs_quotes = !*value || strpbrk(value, "#;\t\r") || *value == ' ' ||
		                    value[strlen(value) - 1] == ' ';

		buffer_append_text(out, needs_quotes ? " = \"" : " = ");
		write_escaped(value, out);
		buffer_append_text(out, needs_quotes ? "\"" : "");
	}
	buffer_append_char(out, '\n');
}
