/* An agent's own sandbox needs namespaces or a container engine, and the jail gives neither. Left alone,
 * its commands fail one by one, and the agent still exits with 0.
 *
 * Codex's is on by default and does what the jail does, so it is turned off. A sandbox that the user chose
 * is never turned off: a flag for one stops the run, and a setting draws a warning. Settings files are the
 * agent's to write, so they decide no grant. */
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
#define CODEX_NO_SANDBOX "danger-full-access"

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

	if (read_file_at(AT_FDCWD, path, &text) < 0)
		return;
	if (!text_ends_with(name, ".toml")) {
		settings_add_json(settings, buffer_text(&text));
		return;
	}
	buffer_append_char(settings, '\n');
	settings_flatten_toml(buffer_text(&text), text.length, settings);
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

static char *state_folder(const struct plan *plan, const char *variable, const char *in_home)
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
	AUTO_FREE char *folder = state_folder(plan, "CLAUDE_CONFIG_DIR", ".claude");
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

int gemini_adapt(struct plan *plan, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = SETTINGS_EMPTY;
	AUTO(strings_free) struct strings environment = { 0 };
	AUTO_FREE char *home = state_folder(plan, "GEMINI_CLI_HOME", ".");

	environment_build(&plan->policy, environ, &environment);
	const char *variable = environment_get(environment.items, "GEMINI_SANDBOX");
	bool is_off = variable && (text_equals(variable, "false") || text_equals(variable, "0"));
	bool is_asked =
	        (variable && *variable) || agent_has_flag(plan, "-s") || agent_has_flag(plan, "--sandbox");
	if (is_asked && !is_off && plan->will_run)
		return FAIL(
		        error, EINVAL,
		        "Gemini CLI's own sandbox cannot start in the jail; pass --env GEMINI_SANDBOX=false");

	settings_add_file(&settings, home, ".gemini/settings.json");
	settings_add_file(&settings, plan->workspace, ".gemini/settings.json");
	settings_add_file(&settings, "/etc/gemini-cli", "settings.json");
	if (!is_off && (settings_say(&settings, "\"tools\".\"sandbox\"", "true") ||
	                settings_say(&settings, "\"tools\".\"sandbox\"", "\"") ||
	                settings_say(&settings, "\"tools\".\"sandbox\".\"enabled\"", "true")))
		warn_of_sandbox(plan, "pass --env GEMINI_SANDBOX=false");
	if (settings_say(&settings, "\"security\".\"toolSandboxing\"", "true"))
		warn_of_sandbox(plan, "set security.toolSandboxing to false in .gemini/settings.json");
	return 0;
}

/* Codex takes these before any subcommand. */
static void put_first_argument(struct plan *plan, const char *word)
{
	size_t position = (size_t)(agent_arguments(plan) - plan->command.items);

	strings_add(&plan->command, word);
	char **items = plan->command.items, *added = items[plan->command.count - 1];
	memmove(items + position + 1, items + position,
	        (plan->command.count - 1 - position) * sizeof(*items));
	items[position] = added;
}

/* The mode that the command line asks for, or NULL. */
static const char *codex_sandbox_asked(const struct plan *plan)
{
	const char *mode = agent_option(plan, "-s", "--sandbox");

	if (agent_has_flag(plan, "--dangerously-bypass-approvals-and-sandbox") ||
	    agent_has_flag(plan, "--yolo"))
		return CODEX_NO_SANDBOX;
	if (agent_has_flag(plan, "--approve-for-me") || agent_has_flag(plan, "--full-auto"))
		return "workspace-write";
	for (char **word = agent_arguments(plan); !mode && *word; word++)
		mode = text_after(*word, "sandbox_mode=");
	return mode;
}

static bool codex_is_set_read_only(const struct plan *plan)
{
	AUTO(buffer_free) struct buffer settings = SETTINGS_EMPTY;
	AUTO_FREE char *folder = state_folder(plan, "CODEX_HOME", ".codex");

	settings_add_file(&settings, folder, "config.toml");
	settings_add_file(&settings, plan->workspace, ".codex/config.toml");
	return settings_say(&settings, "sandbox_mode", "\"read-only\"");
}

int codex_adapt(struct plan *plan, struct error *error)
{
	if (!plan->will_run)
		return 0;
	if (!agent_arguments(plan)) {
		notes_add(&plan->notes, NOTE_INFO,
		          "start codex with --no-daemon -s " CODEX_NO_SANDBOX
		          ": its own sandbox and daemon do not work in the jail");
		return 0;
	}
	const char *mode = codex_sandbox_asked(plan);
	if (mode && !strstr(mode, CODEX_NO_SANDBOX))
		return FAIL(
		        error, EINVAL,
		        "Codex's own sandbox (%s) cannot start in the jail; give codex -s " CODEX_NO_SANDBOX
		        " instead%s",
		        mode, strstr(mode, "read-only") ? ", and agentjail -p readonly" : "");
	if (!mode && codex_is_set_read_only(plan) && !policy_find(&plan->policy, KEY_READONLY)) {
		warn_of_sandbox(plan, "pass -p readonly, or give codex -s " CODEX_NO_SANDBOX);
	} else if (!mode) {
		put_first_argument(plan, "--sandbox=" CODEX_NO_SANDBOX);
		notes_add(&plan->notes, NOTE_INFO,
		          "the jail stands in for Codex's own sandbox, which cannot start inside it");
	}
	/* A daemon that is already running would carry out the commands, outside the jail. */
	if (!agent_has_flag(plan, "--no-daemon"))
		put_first_argument(plan, "--no-daemon");
	return 0;
}
