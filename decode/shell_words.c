#include "decode/shell_words.h"

#include <string.h>

#include "common/buffer.h"
#include "common/cleanup.h"
#include "common/text.h"

#define SPACES " \t\r\n"
#define WORD_ENDS SPACES ";&|()<>"
#define SCRIPTS_MAX 16
/* How often a command may occur in a script before the search for its braces gives up. */
#define OCCURRENCES_MAX 64

bool shell_is_command_flag(const char *word)
{
	return word[0] == '-' && word[1 + strspn(word + 1, "celiux")] == '\0' && strchr(word, 'c');
}

/* Each take_*() appends what a piece of a word stands for, and returns what follows the piece. */
static const char *take_single_quoted(const char *at, struct buffer *word)
{
	size_t length = strcspn(at, "'");

	buffer_append(word, at, length);
	return at[length] ? at + length + 1 : at + length;
}

static const char *take_double_quoted(const char *at, struct buffer *word)
{
	for (; *at && *at != '"'; at++) {
		if (at[0] == '\\' && at[1] && strchr("\"\\$`", at[1]))
			at++;
		buffer_append_char(word, *at);
	}
	return *at ? at + 1 : at;
}

static const char *take_word(const char *at, struct buffer *word)
{
	while (*at && !strchr(WORD_ENDS, *at)) {
		if (*at == '\'') {
			at = take_single_quoted(at + 1, word);
		} else if (*at == '"') {
			at = take_double_quoted(at + 1, word);
		} else {
			if (at[0] == '\\' && at[1])
				at++;
			buffer_append_char(word, *at++);
		}
	}
	return at;
}

/* Takes the words of a command line one by one. Options may stand between -c and its script. */
static void consider_word(const char *word, bool *script_follows, struct strings *scripts)
{
	if (*script_follows && word[0] != '-') {
		if (scripts->count < SCRIPTS_MAX)
			strings_add(scripts, word);
		*script_follows = false;
	} else if (shell_is_command_flag(word) || text_equals(word, "eval")) {
		*script_follows = true;
	}
}

static void add_inner_scripts(const char *script, struct strings *scripts)
{
	AUTO(buffer_free) struct buffer word = BUFFER_UP_TO(strlen(script));
	bool script_follows = false;

	for (const char *at = script; *(at += strspn(at, WORD_ENDS));) {
		buffer_truncate(&word, 0);
		at = take_word(at, &word);
		consider_word(buffer_text(&word), &script_follows, scripts);
	}
}

void shell_scripts_of(char *const *argv, struct strings *scripts)
{
	bool script_follows = false;

	for (size_t i = 1; argv[0] && argv[i]; i++)
		consider_word(argv[i], &script_follows, scripts);
	for (size_t i = 0; i < scripts->count; i++)
		add_inner_scripts(scripts->items[i], scripts);
}

static const char *back_over_spaces(const char *script, const char *at)
{
	while (at > script && strchr(SPACES, at[-1]))
		at--;
	return at;
}

/* Where what precedes a command ends. Gemini CLI sets a trap on the line before, inside the parentheses. */
static const char *end_of_opening(const char *script, const char *command)
{
	const char *end = back_over_spaces(script, command);
	const char *line = memrchr(script, '\n', (size_t)(end - script));

	if (line && text_after(line + strspn(line, SPACES), "trap ") &&
	    memchr(end, '\n', (size_t)(command - end)))
		return back_over_spaces(script, line);
	return end;
}

bool shell_script_runs(const char *script, const char *command)
{
	size_t length = strlen(command);
	const char *at = script;

	for (size_t tries = 0; length > 0 && tries < OCCURRENCES_MAX && (at = strstr(at, command));
	     tries++, at++) {
		const char *before = end_of_opening(script, at);
		const char *after = at + length + strspn(at + length, SPACES ";");

		if (before == script
		            ? *after == '\0'
		            : (before[-1] == '{' && *after == '}') || (before[-1] == '(' && *after == ')'))
			return true;
	}
	return false;
}

char *shell_essence(const char *text)
{
	static const char no_input[] = "</dev/null";
	char *essence = must_strdup(text);
	size_t length = 0, tail = strlen(no_input);

	for (; *text; text++) {
		if (!strchr(SPACES "'\"\\", *text))
			essence[length++] = *text;
		if (length >= tail && memcmp(essence + length - tail, no_input, tail) == 0)
			length -= tail;
	}
	essence[length] = '\0';
	return essence;
}
