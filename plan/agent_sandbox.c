/* An agent's own sandbox needs namespaces or a container engine, and the jail gives neither. Left alone,
 * its commands fail one by one, and the agent still exits with 0.
 *
 * A sandbox that the user chose is not turned off: a flag for one stops the run, and a setting draws a
 * warning. Settings files are the agent's to write, so they decide no grant. agent_codex.c has Codex, whose
 * sandbox is on by default. */
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/agent.h"
#include "policy/environment.h"
#include "policy/settings.h"

#define SETTINGS_SIZE_MAX ((size_t)4 << 20)

/* `settings` below is the flattened lines of the files read so far, each after a newline. */
#define SETTINGS_EMPTY BUFFER_UP_TO(16 * SETTINGS_SIZE_MAX)

static void settings_add_json(struct buffer *settings, const char *text)
{
	buffer_append_char(settings, '\n');
	settings_flatten_json(text, strlen(text), settings);
}

/* A file that is missing or unreadable adds nothing. */
static void settings_add_file(struct buffer *settings, const char *folder, const char *name)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SETTINGS_SIZE_MAX);
	AUTO_FREE char *path = path_join(folder, name);

	if (read_file_at(AT_FDCWD, path, &text) == 0)
		settings_add_json(settings, buffer_text(&text));
}

/* Whether the last file to give the key gives it a value that starts so. */
static bool settings_say(const struct buffer *settings, const char *key, const char *value)
{
	AUTO_FREE char *start = must_format("\n%s = ", key);
	const char *last = NULL;

	for (const char *next = buffer_text(settings); (next = strstr(next, start)); next++)
		last = next;
	return last && text_after(last + strlen(start), value);
}

char *agent_state_folder(const struct plan *plan, const char *variable, const char *in_home)
{
	const char *moved = getenv(variable);

	return moved && *moved ? must_strdup(moved) : path_join(plan->places.home, in_home);
}

/* Even with --quiet: the agent itself would not say why nothing works. */
static void warn_of_sandbox(struct plan *plan, const char *remedy)
{
	notes_add(&plan->notes, NOTE_WARNING,
	          "the settings of %s turn on its own sandbox, which cannot start in the jail; %s",
	          plan->agent, remedy);
}

int claude_adapt(struct plan *plan, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = SETTINGS_EMPTY;
	AUTO_FREE char *folder = agent_state_folder(plan, "CLAUDE_CONFIG_DIR", ".claude");
	AUTO_FREE char *daemon_lock = path_join(folder, "daemon.lock");
	const char *given = agent_option(plan, NULL, "--settings");

	(void)error;
	if (access(daemon_lock, F_OK) == 0)
		notes_add(&plan->notes, NOTE_WARNING,
		          "Claude's background service seems to be running outside the jail, and obeys "
		          "files that the jail can write; end it with claude daemon stop --any");
	settings_add_file(&settings, folder, "settings.json");
	settings_add_file(&settings, plan->workspace, ".claude/settings.json");
	settings_add_file(&settings, plan->workspace, ".claude/settings.local.json");
	if (given && given[0] == '{')
		settings_add_json(&settings, given);
	else if (given)
		settings_add_file(&settings, plan->workspace, given);
	settings_add_file(&settings, "/etc/claude-code", "managed-settings.json");
	if (settings_say(&settings, "\"sandbox\".\"enabled\"", "true"))
		warn_of_sandbox(plan, "give claude --settings '{\"sandbox\":{\"enabled\":false}}'");
	return 0;
}

int copilot_adapt(struct plan *plan, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = SETTINGS_EMPTY;
	AUTO_FREE char *folder = agent_state_folder(plan, "COPILOT_HOME", ".copilot");

	(void)error;
	settings_add_file(&settings, folder, "settings.json");
	if (settings_say(&settings, "\"sandbox\".\"enabled\"", "true") &&
	    !agent_has_flag(plan, "--no-sandbox"))
		warn_of_sandbox(plan, "give copilot --no-sandbox");
	return 0;
}

/* What the jail's variable says: 1 for on, 0 for off, -1 for nothing. */
static int sandbox_variable(const struct plan *plan, const char *name)
{
	AUTO(strings_free) struct strings environment = { 0 };

	environment_build(&plan->policy, environ, &environment);
	const char *value = environment_get(environment.items, name);
	return !value || !*value ? -1 : !text_equals(value, "false") && !text_equals(value, "0");
}

/* The rule lists the flags that ask for the sandbox, and may end with a variable that overrules them. */
int agent_refuse_sandbox(const struct plan *plan, struct error *error)
{
	AUTO(strings_free) struct strings words = { 0 };
	const char *flag = NULL, *variable = NULL;

	agent_words(plan, KEY_SANDBOX_FLAG, &words);
	for (size_t i = 0; i < words.count; i++) {
		if (words.items[i][0] != '-')
			variable = words.items[i];
		else if (agent_has_flag(plan, words.items[i]))
			flag = words.items[i];
	}
	int setting = variable ? sandbox_variable(plan, variable) : -1;
	if (!plan->will_run || setting == 0 || (setting < 0 && !flag))
		return 0;
	return FAIL(error, EINVAL, "the sandbox of %s cannot start in the jail; %s %s%s", plan->agent,
	            variable ? "pass --env" : "leave out", variable ?: flag, variable ? "=false" : "");
}

static bool asks_for_container(const struct plan *plan, const struct buffer *settings, const char *variable)
{
	return sandbox_variable(plan, variable) != 0 &&
	       (settings_say(settings, "\"tools\".\"sandbox\"", "true") ||
	        settings_say(settings, "\"tools\".\"sandbox\"", "\"") ||
	        settings_say(settings, "\"tools\".\"sandbox\".\"enabled\"", "true"));
}

int gemini_adapt(struct plan *plan, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = SETTINGS_EMPTY;
	AUTO_FREE char *home = agent_state_folder(plan, "GEMINI_CLI_HOME", ".");

	(void)error;
	settings_add_file(&settings, home, ".gemini/settings.json");
	settings_add_file(&settings, plan->workspace, ".gemini/settings.json");
	settings_add_file(&settings, "/etc/gemini-cli", "settings.json");
	if (asks_for_container(plan, &settings, "GEMINI_SANDBOX"))
		warn_of_sandbox(plan, "pass --env GEMINI_SANDBOX=false");
	if (settings_say(&settings, "\"security\".\"toolSandboxing\"", "true"))
		warn_of_sandbox(plan, "set security.toolSandboxing to false in .gemini/settings.json");
	return 0;
}

int qwen_adapt(struct plan *plan, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = SETTINGS_EMPTY;
	AUTO_FREE char *folder = agent_state_folder(plan, "QWEN_HOME", ".qwen");

	(void)error;
	settings_add_file(&settings, folder, "settings.json");
	settings_add_file(&settings, "/etc/qwen-code", "settings.json");
	/* A project cannot choose this one. */
	if (settings_say(&settings, "\"tools\".\"executionSandbox\".\"filesystem\"", ""))
		warn_of_sandbox(plan, "take tools.executionSandbox out of them");
	settings_add_file(&settings, plan->workspace, ".qwen/settings.json");
	/* The system's settings win over the project's too. */
	settings_add_file(&settings, "/etc/qwen-code", "settings.json");
	if (asks_for_container(plan, &settings, "QWEN_SANDBOX"))
		warn_of_sandbox(plan, "pass --env QWEN_SANDBOX=false");
	return 0;
}
