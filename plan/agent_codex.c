/* Codex: its own sandbox, its daemon, and its developer instructions. */
#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/agent.h"
#include "policy/toml.h"

#define SETTINGS_SIZE_MAX ((size_t)4 << 20)
/* Under the kernel's limit for one argument. */
#define ARGUMENT_SIZE_MAX ((size_t)120 << 10)
#define SYSTEM_SETTINGS "/etc/codex"
#define CODEX_NO_SANDBOX "danger-full-access"

static char *find_in_file(const char *folder, const char *name, const char *const *key)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SETTINGS_SIZE_MAX);
	AUTO_FREE char *path = path_join(folder, name);

	return read_file_at(AT_FDCWD, path, &text) < 0 ? NULL : toml_find(buffer_text(&text), key);
}

static char *find_in_arguments(const struct plan *plan, const char *key)
{
	const char *found = NULL;

	for (char **word = agent_arguments(plan); word && *word && !text_equals(*word, "--"); word++) {
		const char *setting = text_equals(*word, "-c") || text_equals(*word, "--config")
		                              ? word[1]
		                              : text_after(*word, "--config=") ?: text_after(*word, "-c=") ?: text_after(*word, "-c");
		const char *rest = setting ? text_after(setting, key) : NULL;

		if (rest && (rest = text_after(rest + strspn(rest, " "), "=")))
			found = rest + strspn(rest, " ");
	}
	return found ? must_strdup(found) : NULL;
}

/* Codex reads a project's settings only if the user trusts it. */
static char *find_in_project(const struct plan *plan, const char *home, const char *const *key)
{
	const char *folders[] = { plan->workspace, plan->repository.root ?: plan->workspace };
	bool is_trusted = false;
	char *value = NULL;

	for (size_t i = 0; i < COUNT_OF(folders) && !is_trusted; i++) {
		AUTO_FREE char *level = find_in_file(
		        home, "config.toml", (const char *[]){ "projects", folders[i], "trust_level", NULL });

		is_trusted = level && text_after(level + 1, "trusted");
	}
	for (size_t i = 0; i < COUNT_OF(folders) && is_trusted && !value; i++)
		value = find_in_file(folders[i], ".codex/config.toml", key);
	return value;
}

/* The value that Codex would use, as it is written, or NULL. */
static char *find_setting(const struct plan *plan, const char *name)
{
	AUTO_FREE char *home = agent_state_folder(plan, "CODEX_HOME", ".codex");
	const char *profile = agent_option(plan, "-p", "--profile"), *key[] = { name, NULL };
	char *value = find_in_arguments(plan, name) ?: find_in_project(plan, home, key);

	if (!value && profile) {
		AUTO_FREE char *file = must_format("%s.config.toml", profile);

		value = find_in_file(home, file, key)
		                ?: find_in_file(home, "config.toml",
		                                (const char *[]){ "profiles", profile, name, NULL });
	}
	return value ?: find_in_file(home, "config.toml", key) ?: find_in_file(SYSTEM_SETTINGS, "config.toml", key);
}

/* It follows the user's last -c, since a subcommand's -c options can displace those before it. */
static void add_setting(struct plan *plan, const char *option)
{
	char **last = agent_option_word(plan, "-c", "--config");

	agent_insert_argument(plan, last ? last + 1 : agent_arguments(plan), option);
}

/* The setting replaces the user's, so theirs goes into it. */
void codex_add_instructions(struct plan *plan, const char *text)
{
	AUTO(buffer_free) struct buffer option = BUFFER_UP_TO(ARGUMENT_SIZE_MAX);
	AUTO_FREE char *theirs = find_setting(plan, "developer_instructions");

	buffer_append_text(&option, "--config=developer_instructions=\"\"\"");
	if (theirs) {
		toml_append_content(&option, theirs);
		buffer_append_text(&option, "\\n\\n");
	}
	toml_append_escaped(&option, text, strlen(text));
	buffer_append_text(&option, "\"\"\"");
	if (option.overflowed)
		notes_add(&plan->notes, NOTE_INFO,
		          "Codex is not told of the jail: its developer_instructions are too long to add to");
	else
		add_setting(plan, option.data);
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

/* An administrator's limit overrules the flag, and Codex then runs with a sandbox in which every command
 * fails. */
static int check_requirements(struct error *error)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SETTINGS_SIZE_MAX);
	AUTO(strings_free) struct strings modes = { 0 };

	if (read_file_at(AT_FDCWD, SYSTEM_SETTINGS "/requirements.toml", &text) < 0)
		return 0;
	AUTO_FREE char *list =
	        toml_find(buffer_text(&text), (const char *[]){ "allowed_sandbox_modes", NULL });
	AUTO_FREE char *open = toml_find(buffer_text(&text), (const char *[]){ "allowed_permission_profiles",
	                                                                       ":" CODEX_NO_SANDBOX, NULL });
	bool limits_profiles = strstr(buffer_text(&text), "[allowed_permission_profiles]");

	toml_list_strings(list ?: "", SIZE_MAX, &modes);
	if ((list && !strings_contain(&modes, CODEX_NO_SANDBOX)) ||
	    (limits_profiles && !(open && text_equals(open, "true"))))
		return FAIL(
		        error, EPERM,
		        SYSTEM_SETTINGS
		        "/requirements.toml makes Codex use its own sandbox, which cannot start in the jail; "
		        "ask its owner to allow " CODEX_NO_SANDBOX ", or run Codex outside");
	return 0;
}

/* The jail may stand in for a sandbox that the settings choose only if it keeps the same files unchanged. */
static int check_settings(struct plan *plan, struct error *error)
{
	AUTO(strings_free) struct strings chosen = { 0 };
	AUTO_FREE char *profile = find_setting(plan, "default_permissions"),
	               *mode = find_setting(plan, "sandbox_mode");
	const char *written[] = { profile, mode };

	for (size_t i = 0; i < COUNT_OF(written); i++) {
		if (written[i] && strchr("\"'", written[i][0]))
			toml_list_strings(written[i], SIZE_MAX, &chosen);
		else if (written[i])
			strings_add(&chosen, written[i]);
	}
	for (size_t i = 0; i < chosen.count; i++) {
		const char *name = chosen.items[i];
		bool is_read_only = text_equals(text_after(name, ":") ?: name, "read-only");

		if (text_ends_with(name, CODEX_NO_SANDBOX) ||
		    (is_read_only && policy_find(&plan->policy, KEY_READONLY)))
			continue;
		if (!text_equals(name, "workspace-write") && !text_equals(name, ":workspace"))
			return FAIL(error, EINVAL,
			            "the settings of codex choose its own sandbox (%s), which cannot start "
			            "in the jail; %s"
			            "give codex -s " CODEX_NO_SANDBOX " to go by the jail's rules alone",
			            name, is_read_only ? "pass -p readonly, or " : "");
		notes_add(&plan->notes, NOTE_WARNING,
		          "the settings of codex choose %s; the jail limits writing in its place, but lets "
		          "commands reach the allowed hosts",
		          name);
	}
	return 0;
}

int codex_adapt(struct plan *plan, struct error *error)
{
	if (plan->will_run && !agent_arguments(plan))
		notes_add(&plan->notes, NOTE_INFO,
		          "start codex with --no-daemon -s " CODEX_NO_SANDBOX
		          ": its own sandbox and daemon do not work in the jail");
	if (!plan->will_run || !agent_takes_arguments(plan))
		return 0;
	const char *mode = codex_sandbox_asked(plan);
	if (mode && !strstr(mode, CODEX_NO_SANDBOX))
		return FAIL(
		        error, EINVAL,
		        "Codex's own sandbox (%s) cannot start in the jail; give codex -s " CODEX_NO_SANDBOX
		        " instead%s",
		        mode, strstr(mode, "read-only") ? ", and agentjail -p readonly" : "");
	int r = check_requirements(error);
	if (r < 0 || (!mode && (r = check_settings(plan, error)) < 0))
		return r;
	if (!mode) {
		agent_insert_argument(plan, agent_arguments(plan), "--sandbox=" CODEX_NO_SANDBOX);
		notes_add(&plan->notes, NOTE_INFO,
		          "the jail stands in for Codex's own sandbox, which cannot start inside it");
	}
	/* The gate refuses the socket of a daemon outside. Unlike --no-daemon, every release takes this. */
	add_setting(plan, "--config=features.daemon_auto_start=false");
	return 0;
}
