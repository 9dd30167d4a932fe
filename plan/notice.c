/* Each agent takes a notice in its own way, which its profile names: `notice = METHOD [WORD...]`.
 * No method edits a file of the user's, or displaces their own instructions. */
#include "plan/notice.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/store.h"
#include "common/text.h"
#include "plan/agent.h"
#include "plan/shims.h"
#include "policy/environment.h"
#include "policy/hint.h"

#define OPENCODE_LIBRARY "node_modules/@opencode-ai/plugin"
#define FILE_SIZE_MAX ((size_t)64 << 10)

struct notice {
	struct plan *plan;
	const char *text;
	const char *folder;
	/* agentjail's own file. */
	const char *program;
	/* What follows the method's name in the rule. */
	char *const *words;
};

static bool can_create(const char *path)
{
	AUTO_FREE char *parent = path_parent(path);

	return access(path, W_OK | X_OK) == 0 || (errno == ENOENT && path[1] && can_create(parent));
}

static void grant_unless_open(struct plan *plan, const char *path, const char *origin)
{
	if (path && access(path, F_OK) == 0 && !policy_find_grant(&plan->policy, ACCESS_READ, path))
		policy_add_path(&plan->policy, KEY_READ, path, origin);
}

void plan_grant_view(struct plan *plan, const char *run_id)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL), *named = shims_folder(&plan->places);
	AUTO_FREE char *views = store_view_folder(&plan->places, plan->workspace);
	AUTO(resolved_free) struct resolved folder = resolve_path(views), shims = resolve_path(named);
	bool is_sound =
	        can_create(folder.path) && !policy_find_covering(&plan->policy, KEY_HIDE, folder.path);

	grant_unless_open(plan, self, "for agentjail why");
	/* A login shell may put them back on PATH. */
	if (!plan_is_agent_writable(plan, named))
		grant_unless_open(plan, shims.path, "the shims");
	if (!run_id || !is_sound || plan_find_writable_link(plan, &folder) || plan->options->learning)
		return;
	policy_add_path(&plan->policy, KEY_READ, folder.path, "for agentjail why")->is_missing =
	        folder.missing;
	plan->view_file = path_join(folder.path, run_id);
	environment_set(&plan->environment, VIEW_VARIABLE, plan->view_file);
}

/* Returns the file's path, which the plan owns. */
static const char *add_file(const struct notice *notice, const char *name, const char *content)
{
	struct strings *files = &notice->plan->notice_files;

	strings_add_owned(files, must_format("%s/%s", notice->folder, name));
	strings_add(files, content);
	return files->items[files->count - 2];
}

static void add_option(const struct notice *notice, const char *flag, const char *value)
{
	AUTO_FREE char *word = must_format("%s=%s", flag, value);

	agent_insert_argument(notice->plan, agent_arguments(notice->plan), word);
}

static void put_claude_hook(struct json_writer *json, const char *event, const char *program,
                            const char *argument)
{
	AUTO_FREE char *first = shell_quote(program), *second = shell_quote(argument);
	AUTO_FREE char *command = must_format("%s %s", first, second);

	json_open_array(json, event);
	json_open_object(json, NULL);
	json_open_array(json, "hooks");
	json_open_object(json, NULL);
	json_put_string(json, "type", "command");
	json_put_string(json, "command", command);
	json_close_object(json);
	json_close_array(json);
	json_close_object(json);
	json_close_array(json);
}

/* A plugin adds to the user's hooks, where --settings or --append-system-prompt would replace theirs. */
static void by_claude_plugin(const struct notice *notice)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(FILE_SIZE_MAX);

	json_open_object(&json, NULL);
	json_open_object(&json, "hooks");
	put_claude_hook(&json, "SessionStart", "cat", add_file(notice, "notice.md", notice->text));
	put_claude_hook(&json, "PostToolUseFailure", notice->program, "hook");
	json_close_object(&json);
	json_close_object(&json);
	add_file(notice, "hooks/hooks.json", buffer_text(&json.out));
	add_file(notice, ".claude-plugin/plugin.json", "{\"name\": \"agentjail\"}\n");
	notice->plan->has_hook = true;
	add_option(notice, "--plugin-dir", notice->folder);
}

static void by_codex_instructions(const struct notice *notice)
{
	codex_add_instructions(notice->plan, notice->text);
}

static const char opencode_plugin[] =
        "import { spawnSync } from 'node:child_process'\n"
        "const started = new Map()\n"
        "export const Agentjail = async () => ({\n"
        "  'tool.execute.before': async ({ callID }) => { started.set(callID, Date.now()) },\n"
        "  'tool.execute.after': async ({ callID }, result) => {\n"
        "    const duration_ms = Date.now() - started.get(callID)\n"
        "    started.delete(callID)\n"
        "    if (!result?.metadata?.exit) return\n"
        "    const { stdout } = spawnSync(program, ['hook'], {\n"
        "      input: JSON.stringify({ duration_ms, error: result.output }), encoding: 'utf8', timeout: 5000 "
        "})\n"
        "    if (stdout) result.output += '\\n' + JSON.parse(stdout).hookSpecificOutput.additionalContext\n"
        "  },\n"
        "})\n";

/* Given any plugin, opencode first waits for npm to install its library in each folder of settings. Without a
 * registry that takes over a minute, so the plugin is left out until an earlier run has installed it. */
static bool opencode_takes_plugins(const struct plan *plan)
{
	AUTO_FREE char *own = must_format("%s/opencode/" OPENCODE_LIBRARY, plan->places.config_home);
	AUTO_FREE char *project = path_join(plan->workspace, ".opencode"),
	               *theirs = path_join(project, OPENCODE_LIBRARY);

	return access(own, F_OK) == 0 && (access(project, F_OK) < 0 || access(theirs, F_OK) == 0);
}

/* opencode merges the settings from both variables with the user's files, so any that is free will do. */
static void by_opencode_config(const struct notice *notice)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(FILE_SIZE_MAX);
	AUTO(json_writer_free) struct json_writer program = JSON_WRITER_UP_TO(FILE_SIZE_MAX);
	struct strings *environment = &notice->plan->environment;

	json_put_string(&program, NULL, notice->program);
	AUTO_FREE char *plugin =
	        must_format("const program = %s\n%s", buffer_text(&program.out), opencode_plugin);
	json_open_object(&json, NULL);
	json_put_string(&json, "$schema", "https://opencode.ai/config.json");
	json_open_array(&json, "instructions");
	json_put_string(&json, NULL, add_file(notice, "notice.md", notice->text));
	json_close_array(&json);
	json_open_array(&json, "plugin");
	notice->plan->has_hook = opencode_takes_plugins(notice->plan);
	if (notice->plan->has_hook)
		json_put_string(&json, NULL, add_file(notice, "agentjail.js", plugin));
	json_close_array(&json);
	json_close_object(&json);
	if (!environment_get(environment->items, "OPENCODE_CONFIG_CONTENT"))
		environment_set(environment, "OPENCODE_CONFIG_CONTENT", buffer_text(&json.out));
	else if (!environment_get(environment->items, "OPENCODE_CONFIG"))
		environment_set(environment, "OPENCODE_CONFIG",
		                add_file(notice, "opencode.json", buffer_text(&json.out)));
	else
		notes_add(&notice->plan->notes, NOTE_INFO,
		          "opencode is not told of the jail: that takes OPENCODE_CONFIG or "
		          "OPENCODE_CONFIG_CONTENT");
}

/* An extension adds to the system prompt, where --append-system-prompt would displace APPEND_SYSTEM.md. */
static void by_pi_extension(const struct notice *notice)
{
	AUTO(json_writer_free) struct json_writer text = JSON_WRITER_UP_TO(FILE_SIZE_MAX);
	struct plan *plan = notice->plan;

	json_put_string(&text, NULL, notice->text);
	AUTO_FREE char *code = must_format("export default (pi) => { pi.on('before_agent_start', (event) =>\n"
	                                   "  ({ systemPrompt: event.systemPrompt + '\\n\\n' + %s })) }\n",
	                                   buffer_text(&text.out));
	agent_insert_argument(plan, agent_arguments(plan), add_file(notice, "agentjail.js", code));
	agent_insert_argument(plan, agent_arguments(plan), "--extension");
}

/* FLAG FILE: a flag that may be repeated names a folder, in which the agent reads that file. */
static void by_folder_flag(const struct notice *notice)
{
	add_file(notice, notice->words[1], notice->text);
	add_option(notice, notice->words[0], notice->folder);
}

/* VARIABLE FILE: the same for a variable that lists folders, with commas between them. */
static void by_folder_variable(const struct notice *notice)
{
	const char *before = environment_get(notice->plan->environment.items, notice->words[0]);
	AUTO_FREE char *list = must_format("%s%s%s", before ?: "", before ? "," : "", notice->folder);

	add_file(notice, notice->words[1], notice->text);
	environment_set(&notice->plan->environment, notice->words[0], list);
}

/* FLAG: its value is the text. If the user gives the flag too, the text follows theirs. */
static void by_text_flag(const struct notice *notice)
{
	struct plan *plan = notice->plan;
	char **theirs = agent_option_word(plan, NULL, notice->words[0]);

	if (theirs) {
		AUTO_FREE char *before = *theirs;

		*theirs = must_format("%s\n\n%s", before, notice->text);
	} else {
		agent_insert_argument(plan, agent_arguments(plan), notice->text);
		agent_insert_argument(plan, agent_arguments(plan), notice->words[0]);
	}
}

static const struct method {
	const char *name;
	size_t word_count;
	bool adds_arguments;
	void (*apply)(const struct notice *notice);
} methods[] = {
	{ "claude-plugin", 0, true, by_claude_plugin },
	{ "codex-instructions", 0, true, by_codex_instructions },
	{ "opencode-config", 0, false, by_opencode_config },
	{ "pi-extension", 0, true, by_pi_extension },
	{ "folder-flag", 2, true, by_folder_flag },
	{ "folder-variable", 2, false, by_folder_variable },
	{ "text-flag", 1, true, by_text_flag },
};

static const struct method *find_method(const struct rule *rule, struct strings *words)
{
	agent_split_words(rule->value, words);
	for (size_t i = 0; i < COUNT_OF(methods) && !strstr(rule->value, ".."); i++)
		if (words->count == methods[i].word_count + 1 &&
		    text_equals(words->items[0], methods[i].name))
			return &methods[i];
	return NULL;
}

/* Its bare name, if that finds it in the jail. */
static char *word_for_program(const struct plan *plan, const char *program)
{
	AUTO_FREE char *found =
	        program_find("agentjail", environment_get(plan->environment.items, "PATH"), plan->workspace);

	return shell_quote(found && policy_judge_path(&plan->policy, ACCESS_READ, found).allowed ? "agentjail"
	                                                                                         : program);
}

int plan_add_notice(struct plan *plan, struct error *error)
{
	AUTO(strings_free) struct strings words = { 0 };
	const struct rule *rule = agent_rule(plan, KEY_NOTICE);

	if (!rule || plan->options->no_notice)
		return 0;
	const struct method *method = find_method(rule, &words);
	if (!method)
		return FAIL(error, EINVAL, "%s: '%s' is no way to give a notice; see agentjail-profile(5)",
		            rule->origin, rule->value);
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	if (!plan->view_file || !program || (method->adds_arguments && !agent_takes_arguments(plan)))
		return 0;

	AUTO_FREE char *word = word_for_program(plan, program), *text = notice_text(plan, word);
	AUTO_FREE char *folder = must_format("%s" NOTICE_ENDING, plan->view_file);
	method->apply(&(struct notice){ plan, text, folder, program, words.items + 1 });
	return 0;
}
