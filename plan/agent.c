#include "plan/agent.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "policy/hint.h"

#define NOTE_COUNT_MAX 10

static const struct agent {
	const char *name;
	const char *package;
	int (*adapt)(struct plan *plan, struct error *error);
} agents[] = {
	{ "claude", "@anthropic-ai/claude-code", claude_adapt },
	{ "codex", "@openai/codex", codex_adapt },
	{ "gemini", "@google/gemini-cli", gemini_adapt },
	{ "opencode", "opencode-ai", opencode_adapt },
};

/* They run the npm package that their first operand names. */
static const char *const package_runners[] = { "npx", "bunx", "pnpx" };

static size_t package_position(char *const *command)
{
	for (size_t i = 0; i < COUNT_OF(package_runners); i++)
		if (text_equals(path_name(command[0]), package_runners[i]))
			for (size_t position = 1; command[position]; position++)
				if (command[position][0] != '-')
					return position;
	return 0;
}

/* How many of the command's first words start this agent; 0 if they don't. */
static size_t words_starting(const struct agent *agent, char *const *command)
{
	if (!command)
		return 0;
	if (text_equals(path_name(command[0]), agent->name))
		return 1;

	size_t position = package_position(command);
	const char *version = position > 0 ? text_after(command[position], agent->package) : NULL;
	return version && (*version == '\0' || *version == '@') ? position + 1 : 0;
}

static const struct agent *agent_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(agents); i++)
		if (text_equals(agents[i].name, name))
			return &agents[i];
	return NULL;
}

const char *agent_choose(const struct options *options)
{
	if (options->agent)
		return text_equals(options->agent, "none") ? NULL : options->agent;
	for (size_t i = 0; i < COUNT_OF(agents); i++)
		if (words_starting(&agents[i], options->command) > 0)
			return agents[i].name;
	return NULL;
}

int agent_adapt(struct plan *plan, struct error *error)
{
	const struct agent *agent = agent_named(plan->agent);

	for (char *const *word = plan->options->command; word && *word; word++)
		strings_add(&plan->command, *word);
	return agent ? agent->adapt(plan, error) : 0;
}

/* From the add-on, or from a file of the same name that stands in for it. */
static bool is_agents_own(const struct plan *plan, const struct rule *rule)
{
	const char *ending =
	        rule->profile ? text_after(path_name(rule->profile), path_name(plan->agent)) : NULL;

	return ending && (!*ending || text_equals(ending, ".ini"));
}

static void note_links_in(struct plan *plan, const char *folder)
{
	AUTO_CLOSEDIR DIR *stream = opendir(folder);

	for (struct dirent *entry;
	     stream && plan->notes.count < NOTE_COUNT_MAX && (entry = readdir(stream));) {
		if (entry->d_type != DT_LNK)
			continue;
		AUTO_FREE char *link = path_join(folder, entry->d_name);
		AUTO(resolved_free) struct resolved target = resolve_path(link);
		struct verdict verdict = policy_judge_path(&plan->policy, ACCESS_READ, target.path);
		if (target.missing || verdict.allowed || !verdict_is_grantable(&verdict))
			continue;
		AUTO_FREE char *hint = hint_for_path(ACCESS_READ, target.path, plan->places.home);
		if (hint)
			notes_add(&plan->notes, NOTE_INFO,
			          "%s is a symlink out of the jail's "
			          "reach; if you made it yourself, pass %s",
			          link, hint);
	}
}

/* People link their settings into a dotfiles folder. The agent could make the same link to anything, so
 * it is not followed; but the agent would then start without its settings, and not say so. */
void agent_note_unreadable_links(struct plan *plan)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_STATE)
		if (plan->agent && rule->profile && !rule->is_missing &&
		    text_equals(rule->profile, plan->agent))
			note_links_in(plan, rule->value);
}

char **agent_arguments(const struct plan *plan)
{
	const struct agent *agent = agent_named(plan->agent);
	size_t count = agent ? words_starting(agent, plan->command.items) : 0;

	return count > 0 ? plan->command.items + count : NULL;
}

static bool may_be_option(char *const *word)
{
	return word && *word && !text_equals(*word, "--");
}

bool agent_has_flag(const struct plan *plan, const char *flag)
{
	for (char **word = agent_arguments(plan); may_be_option(word); word++)
		if (text_equals(*word, flag))
			return true;
	return false;
}

static char **find_option(const struct plan *plan, const char *short_name, const char *long_name,
                          const char **value)
{
	char **found = NULL;

	*value = NULL;
	for (char **word = agent_arguments(plan); may_be_option(word); word++) {
		const char *rest = text_after(*word, long_name);

		if (rest && *rest != '\0' && *rest != '=')
			continue;
		if (!rest && short_name)
			rest = text_after(*word, short_name);
		if (rest && (*rest || word[1])) {
			found = *rest ? word : word + 1;
			*value = *rest ? rest + (*rest == '=') : word[1];
		}
	}
	return found;
}

const char *agent_option(const struct plan *plan, const char *short_name, const char *long_name)
{
	const char *value;

	find_option(plan, short_name, long_name, &value);
	return value;
}

char **agent_option_word(const struct plan *plan, const char *short_name, const char *long_name)
{
	const char *value;

	return find_option(plan, short_name, long_name, &value);
}

void agent_insert_argument(struct plan *plan, char **before, const char *word)
{
	size_t position = (size_t)(before - plan->command.items);

	strings_add(&plan->command, word);
	char **items = plan->command.items, *added = items[plan->command.count - 1];
	memmove(items + position + 1, items + position,
	        (plan->command.count - 1 - position) * sizeof(*items));
	items[position] = added;
}

const struct rule *agent_rule(const struct plan *plan, enum key key)
{
	const struct rule *rule, *last = NULL;

	FOR_EACH_RULE(rule, &plan->policy, key)
		if (plan->agent && is_agents_own(plan, rule))
			last = rule;
	return last;
}

static bool list_has(const char *list, const char *word)
{
	for (size_t length; *(list += strspn(list, " \t")); list += length)
		if ((length = strcspn(list, " \t")) == strlen(word) && memcmp(list, word, length) == 0)
			return true;
	return false;
}

bool agent_takes_arguments(const struct plan *plan)
{
	const struct rule *subcommands = agent_rule(plan, KEY_SUBCOMMAND);
	char **arguments = agent_arguments(plan);

	return arguments && !(subcommands && *arguments && list_has(subcommands->value, *arguments));
}
