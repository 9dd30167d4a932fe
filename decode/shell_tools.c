#include "decode/shell_tools.h"

#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "decode/bounds.h"
#include "decode/cut.h"
#include "decode/shell_words.h"

#define COMMANDS_MAX 64

/* In the tool's name: Bash, shell, local_shell_call, exec_command, run_shell_command, run_terminal_cmd. */
static const char *const name_parts[] = { "bash", "shell", "exec", "command", "terminal", "monitor" };
static const char *const command_keys[] = { "command", "cmd" };

static void add_command(struct strings *commands, const struct buffer *text)
{
	if (text->length > 0 && commands->count < COMMANDS_MAX)
		strings_add(commands, text->data);
}

static void add_string(struct strings *commands, struct view string)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(LLM_TEXT_MAX);

	if (view_is_string(string))
		view_append_text(string, &text);
	add_command(commands, &text);
}

/* Of ["bash", "-lc", SCRIPT] the script; of any other argv, its words. */
static void add_argv(struct strings *commands, struct view argv)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(LLM_TEXT_MAX);
	size_t position = 0;

	for (struct view_entry word = { 0 }; view_next(argv, &word); position++) {
		const char *flag = position == 2 ? strrchr(buffer_text(&text), ' ') : NULL;

		if (flag && shell_is_command_flag(flag + 1)) {
			add_string(commands, word.value);
			return;
		}
		if (position > 0)
			buffer_append_char(&text, ' ');
		view_append_text(word.value, &text);
	}
	add_command(commands, &text);
}

static const char *skip_spaces(const char *at)
{
	return at + strspn(at, " \t\r\n");
}

/* Takes the JavaScript string that starts at `at`, and returns what follows. Its escapes are JSON's, near
 * enough. A template that needs evaluating stays as it is written, and so matches no process. */
static const char *take_literal(const char *at, struct strings *commands)
{
	AUTO(buffer_free) struct buffer quoted = BUFFER_UP_TO(LLM_TEXT_MAX + 2);
	const char *end = at + 1;

	while (*end && *end != *at)
		end += end[0] == '\\' && end[1] ? 2 : 1;
	buffer_printf(&quoted, "\"%.*s\"", (int)(end - at - 1), at + 1);
	add_string(commands, (struct view){ quoted.data, quoted.length });
	return *end ? end + 1 : end;
}

/* Codex's model writes a script, with calls such as tools.exec_command({cmd: "ls"}). */
static void add_from_script(struct strings *commands, struct view script)
{
	AUTO_FREE char *text = must_strndup(script.bytes, script.length);

	for (const char *at = text; *at;) {
		size_t word = 0;

		while (isalnum((uint8_t)at[word]) || at[word] == '_')
			word++;
		bool is_key = false;
		for (size_t i = 0; i < COUNT_OF(command_keys); i++)
			is_key |= word == strlen(command_keys[i]) && strncmp(at, command_keys[i], word) == 0;
		at += word ? word : 1;
		if (!is_key)
			continue;
		const char *sign = skip_spaces(*at == '"' || *at == '\'' ? at + 1 : at);
		if (*sign != ':' && *sign != '=')
			continue;
		const char *value = skip_spaces(sign + 1);
		if (*value && strchr("\"'`", *value))
			at = take_literal(value, commands);
	}
}

void shell_commands_of(const char *tool, struct view arguments, struct strings *commands)
{
	bool is_shell = false;

	for (size_t i = 0; i < COUNT_OF(name_parts); i++)
		is_shell |= strcasestr(tool, name_parts[i]) != NULL;
	if (!is_shell || arguments.length == 0)
		return;
	if (!view_is_object(arguments)) {
		add_from_script(commands, arguments);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(command_keys); i++) {
		struct view command = view_get(arguments, command_keys[i]);

		if (view_is_array(command))
			add_argv(commands, command);
		else
			add_string(commands, command);
	}
	struct view list = view_get(arguments, "commands");
	for (struct view_entry command = { 0 }; view_next(list, &command);)
		add_string(commands, command.value);
}
