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
	return value ?: find_in_file(home, "config.toml", key) ?: find_in_file("/etc/codex", "config.toml", key);
}

/* The setting replaces the user's, so theirs goes into it. It follows their last -c, since a subcommand's -c
 * options can displace those before it. */
void codex_add_instructions(struct plan *plan, const char *text)
{
	AUTO(buffer_free) struct buffer option = BUFFER_UP_TO(ARGUMENT_SIZE_MAX);
	AUTO_FREE char *theirs = find_setting(plan, "developer_instructions");
	char **last = agent_option_word(plan, "-c", "--config");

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
		agent_insert_argument(plan, last ? last + 1 : agent_arguments(plan), option.data);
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
	AUTO_FREE char *mode = find_setting(plan, "sandbox_mode");

	return mode && strstr(mode, "read-only");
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
		agent_warn_of_sandbox(plan, "pass -p readonly, or give codex -s " CODEX_NO_SANDBOX);
	} else if (!mode) {
		agent_insert_argument(plan, agent_arguments(plan), "--sandbox=" CODEX_NO_SANDBOX);
		notes_add(&plan->notes, NOTE_INFO,
		          "the jail stands in for Codex's own sandbox, which cannot start inside it");
	}
	/* A daemon that is already running would carry out the commands, outside the jail. */
	if (!agent_has_flag(plan, "--no-daemon"))
		agent_insert_argument(plan, agent_arguments(plan), "--no-daemon");
	return 0;
}
