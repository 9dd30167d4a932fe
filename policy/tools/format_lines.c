/* The formats that have a setting a line. Each follows its tool's own reader. */
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/tools/cleaner.h"
#include "policy/tools/secrets.h"

#define BLANKS " \t\f"
#define VALUE_BUFFER BUFFER_UP_TO(SETTINGS_SIZE_MAX)

static const char npm_switches[] =
        "always-auth audit engine-strict foreground-scripts fund ignore-* legacy-* "
        "offline package-lock* prefer-* save* strict-*";

/* Cuts off the next line, which ends with LF, CR or both. */
static char *next_line(struct cleaner *cleaner, char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");

	if (!*line || cleaner->is_over_limit)
		return NULL;
	*rest = end + (text_after(end, "\r\n") ? 2 : *end != '\0');
	*end = '\0';
	cleaner->line++;
	return line;
}

static bool is_blank_or_comment(const char *line, const char *marks)
{
	return strchr(marks, line[strspn(line, BLANKS)]);
}

static void skip_line(struct cleaner *cleaner)
{
	if (!cleaner->skipped_line)
		cleaner->skipped_line = cleaner->line;
}

/* Reads the JSON string at *text. */
static bool read_quoted(const char **text, struct buffer *out)
{
	for (++*text; **text != '"';) {
		char byte = *(*text)++;

		if (byte == '\\' ? !append_unescaped(out, text) : !byte || !buffer_append_char(out, byte))
			return false;
	}
	++*text;
	return true;
}

static void read_npm_word(char *text, struct buffer *out)
{
	const char *word = text_trim(text), *end = word;
	size_t length = strlen(word);

	if (*word == '"' && read_quoted(&end, out) && !*end)
		return;
	buffer_truncate(out, 0);
	if (length >= 2 && *word == '\'' && word[length - 1] == '\'') {
		buffer_append(out, word + 1, length - 2);
		return;
	}
	for (; *word && *word != ';' && *word != '#'; word++) {
		word += *word == '\\' && word[1] && strchr("\\;#", word[1]);
		buffer_append_char(out, *word);
	}
	if (out->data)
		buffer_truncate(out, strlen(text_trim(out->data)));
}

static void write_npm_word(const char *word, struct buffer *out)
{
	if (strpbrk(word, "\"'\\;#\r\n\t "))
		append_quoted(out, word);
	else
		buffer_append_text(out, word);
}

bool clean_npmrc(struct cleaner *cleaner, char *text)
{
	for (char *line; (line = next_line(cleaner, &text));) {
		AUTO(buffer_free) struct buffer key = VALUE_BUFFER, value = VALUE_BUFFER;

		if (is_blank_or_comment(line, ";#"))
			continue;
		/* npm makes no use of what stands in a section. */
		if (*line == '[') {
			skip_line(cleaner);
			break;
		}
		read_npm_word(strsep(&line, "="), &key);
		const char *name = buffer_text(&key), *colon = strrchr(name, ':');
		/* A key alone is a switch, unless it is a token that was pasted in. */
		if (!*name || strpbrk(name, "=\r\n") || (!line && !key_matches(name, npm_switches))) {
			skip_line(cleaner);
			continue;
		}
		if (line)
			read_npm_word(line, &value);
		AUTO_FREE char *single =
		        must_strndup(name, key.length - (text_ends_with(name, "[]") ? 2 : 0));
		const char *kept = cleaner_judge_named(cleaner, single, colon ? colon + 1 : single,
		                                       line ? buffer_text(&value) : "true");
		if (!kept)
			continue;
		write_npm_word(name, &cleaner->copy);
		buffer_append_char(&cleaner->copy, '=');
		write_npm_word(kept, &cleaner->copy);
		buffer_append_char(&cleaner->copy, '\n');
	}
	return true;
}

static bool read_yarn_word(const char **text, const char *ends, struct buffer *out)
{
	size_t length = strcspn(*text, ends);

	if (**text == '"')
		return read_quoted(text, out);
	buffer_append(out, *text, length);
	*text += length;
	return length > 0;
}

bool clean_yarnrc(struct cleaner *cleaner, char *text)
{
	for (const char *line; (line = next_line(cleaner, &text));) {
		AUTO(buffer_free) struct buffer key = VALUE_BUFFER, value = VALUE_BUFFER;

		if (is_blank_or_comment(line, "#"))
			continue;
		line += strspn(line, BLANKS);
		if (!read_yarn_word(&line, ":" BLANKS, &key))
			return false;
		line += strspn(line, ":" BLANKS);
		bool is_quoted = *line == '"';
		if (!read_yarn_word(&line, BLANKS, &value) || !is_blank_or_comment(line, "#"))
			return false;

		/* "--install.registry" gives a flag. */
		const char *name = buffer_text(&key),
		           *dot = text_after(name, "--") ? strchr(name, '.') : NULL;
		const char *kept = cleaner_judge(cleaner, dot ? dot + 1 : name, buffer_text(&value));
		if (!kept || (dot && value_holds_secret(name)))
			continue;
		append_quoted(&cleaner->copy, name);
		buffer_append_char(&cleaner->copy, ' ');
		/* In quotes, true and 5 would be text. */
		if (is_quoted || kept != value.data)
			append_quoted(&cleaner->copy, kept);
		else
			buffer_append_text(&cleaner->copy, kept);
		buffer_append_char(&cleaner->copy, '\n');
	}
	return true;
}

/* Adds the lines that are indented more deeply than their key. */
static void read_pip_continuation(struct cleaner *cleaner, char **text, size_t indent, struct buffer *value)
{
	for (;;) {
		bool is_empty = is_blank_or_comment(*text, "#;\r\n");
		char *line = is_empty || strspn(*text, BLANKS) > indent ? next_line(cleaner, text) : NULL;

		if (!line)
			return;
		if (!is_empty)
			buffer_printf(value, "\n    %s", text_trim(line));
	}
}

bool clean_pip(struct cleaner *cleaner, char *text)
{
	const char *section = NULL;

	for (char *line; (line = next_line(cleaner, &text));) {
		AUTO(buffer_free) struct buffer value = VALUE_BUFFER;
		size_t indent = strspn(line, BLANKS);

		if (is_blank_or_comment(line, "#;"))
			continue;
		line += indent;
		if (*line == '[' && strchr(line, ']')) {
			*strrchr(line, ']') = '\0';
			section = line + 1;
			buffer_printf(&cleaner->copy, "[%s]\n", section);
			if (strlen(section) > SETTING_KEY_MAX || text_mentions_secret(section))
				return false;
			continue;
		}
		const char *name = text_trim(strsep(&line, "=:"));
		if (!section || !line || !*name)
			return false;
		buffer_append_text(&value, text_trim(line));
		read_pip_continuation(cleaner, &text, indent, &value);

		AUTO_FREE char *key = must_format("%s.%s", section, name);
		const char *kept = cleaner_judge(cleaner, key, buffer_text(&value));
		if (kept)
			buffer_printf(&cleaner->copy, "%s = %s\n", name, kept);
	}
	return true;
}

bool clean_go_env(struct cleaner *cleaner, char *text)
{
	for (char *line; (line = next_line(cleaner, &text));) {
		if (is_blank_or_comment(line, "#"))
			continue;
		const char *key = strsep(&line, "="), *kept = NULL;

		if (line && *key >= 'A' && *key <= 'Z')
			kept = cleaner_judge(cleaner, key, line);
		else
			skip_line(cleaner);
		if (kept)
			buffer_printf(&cleaner->copy, "%s=%s\n", key, kept);
	}
	return true;
}

static bool read_property_word(const char **text, const char *ends, struct buffer *out)
{
	while (!strchr(ends, **text)) {
		char byte = *(*text)++;

		if (byte == '\\' && **text && strchr("tnfru", **text)) {
			if (!append_unescaped(out, text))
				return false;
		} else if (byte != '\\' || **text) {
			buffer_append_char(out, byte == '\\' ? *(*text)++ : byte);
		}
	}
	return true;
}

/* Joins the lines that end with an odd number of backslashes. */
static void join_property_lines(struct cleaner *cleaner, const char *line, char **text, struct buffer *out)
{
	while (line) {
		line += strspn(line, BLANKS);
		size_t length = strlen(line), kept = length;

		while (kept > 0 && line[kept - 1] == '\\')
			kept--;
		bool continues = (length - kept) % 2;
		buffer_append(out, line, length - continues);
		line = continues ? next_line(cleaner, text) : NULL;
	}
}

bool clean_properties(struct cleaner *cleaner, char *text)
{
	for (const char *line; (line = next_line(cleaner, &text));) {
		AUTO(buffer_free)
		struct buffer whole = VALUE_BUFFER, key = VALUE_BUFFER, value = VALUE_BUFFER;

		if (is_blank_or_comment(line, "#!"))
			continue;
		join_property_lines(cleaner, line, &text, &whole);
		const char *start = buffer_text(&whole), *rest = start;
		if (!read_property_word(&rest, "=:" BLANKS, &key))
			return false;
		int key_length = (int)(rest - start);
		rest += strspn(rest, BLANKS);
		if (!*rest) {
			skip_line(cleaner);
			continue;
		}
		rest += *rest == '=' || *rest == ':';
		rest += strspn(rest, BLANKS);
		if (!read_property_word(&rest, "", &value))
			return false;

		const char *given = buffer_text(&value),
		           *kept = cleaner_judge(cleaner, buffer_text(&key), given);
		if (kept == given)
			buffer_printf(&cleaner->copy, "%s\n", start);
		else if (kept && !strpbrk(kept, "\\\r\n"))
			buffer_printf(&cleaner->copy, "%.*s=%s\n", key_length, start, kept);
	}
	return true;
}

/* A "#" starts a comment at the start of a word, outside quotes. */
static void cut_comment(char *arguments)
{
	char quote = '\0';

	for (char *at = arguments; *at; at++) {
		if (*at == quote || (!quote && (*at == '"' || *at == '\'')))
			quote = quote ? '\0' : *at;
		if (!quote && *at == '#' && (at == arguments || strchr(BLANKS, at[-1]))) {
			*at = '\0';
			return;
		}
	}
}

bool clean_keywords(struct cleaner *cleaner, char *text)
{
	for (char *line; (line = next_line(cleaner, &text));) {
		if (is_blank_or_comment(line, "#"))
			continue;
		line += strspn(line, BLANKS);
		AUTO_FREE char *key = must_strndup(line, strcspn(line, "=" BLANKS));
		char *arguments = line + strlen(key) + strspn(line + strlen(key), "=" BLANKS);

		cut_comment(arguments);
		/* Each of ssh's keywords takes an argument. */
		if (!*arguments && cleaner->tool == &tools[TOOL_SSH]) {
			skip_line(cleaner);
			continue;
		}
		const char *kept = *key ? cleaner_judge(cleaner, key, text_trim(arguments)) : NULL;
		/* Without it, the lines that follow would hold for other hosts. */
		if (!kept && (!*key || key_matches(key, "Host Match")))
			return false;
		if (kept)
			buffer_printf(&cleaner->copy, "%s %s\n", key, kept);
	}
	return true;
}

bool clean_script(struct cleaner *cleaner, char *text)
{
	buffer_append_text(&cleaner->copy, text);
	for (const char *line; (line = next_line(cleaner, &text));) {
		const char *url = strstr(line, "http");

		cleaner->is_over_limit |= strlen(line) > SETTING_VALUE_MAX;
		if (cleaner->is_over_limit || text_mentions_secret(line))
			return false;
		/* As in `maven { url "https://..." }`, but not in a comment. */
		if (url && url > line && strchr("\"'", url[-1]) && !is_blank_or_comment(line, "/*#")) {
			AUTO_FREE char *quoted = must_strndup(url, strcspn(url, "\"'"));

			cleaner_judge(cleaner, "script.url", quoted);
		}
	}
	return true;
}
