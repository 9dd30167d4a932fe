#include "plan/agent.h"

#include <fnmatch.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "policy/environment.h"
#include "policy/hint.h"

#define NOTE_COUNT_MAX 10

/* What is too particular to an agent for its profile to say. */
static const struct {
	const char *name;
	int (*adapt)(struct plan *plan, struct error *error);
} adapters[] = {
	{ "claude", claude_adapt }, { "codex", codex_adapt }, { "copilot", copilot_adapt },
	{ "gemini", gemini_adapt }, { "qwen", qwen_adapt },
};

int agent_adapt(struct plan *plan, struct error *error)
{
	for (char *const *word = plan->options->command; word && *word; word++)
		strings_add(&plan->command, *word);
	agent_note_stranger(plan);
	if (!plan->agent)
		return 0;
	int r = agent_refuse_sandbox(plan, error);
	for (size_t i = 0; r >= 0 && i < COUNT_OF(adapters); i++)
		if (text_equals(plan->agent, adapters[i].name))
			r = adapters[i].adapt(plan, error);
	return r < 0 ? r : agent_add_providers(plan, error);
}

bool agent_owns(const struct plan *plan, const struct rule *rule)
{
	const char *ending = plan->agent && rule->profile
	                             ? text_after(path_name(rule->profile), path_name(plan->agent))
	                             : NULL;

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
static void note_unreadable_links(struct plan *plan)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_STATE)
		if (plan->agent && rule->profile && !rule->is_missing &&
		    text_equals(rule->profile, plan->agent))
			note_links_in(plan, rule->value);
}

/* An agent that silently lacks one of its own variables goes to another provider, or reports what it should
 * not. */
static void note_withheld_variables(struct plan *plan)
{
	AUTO(buffer_free) struct buffer names = BUFFER_UP_TO(600);
	const struct rule *rule;

	for (char **variable = environ; *variable; variable++) {
		AUTO_FREE char *name = must_strndup(*variable, strcspn(*variable, "="));
		bool is_its_own = false;

		FOR_EACH_RULE(rule, &plan->policy, KEY_PASS)
			is_its_own |= strchr(rule->value, '*') && agent_owns(plan, rule) &&
			              fnmatch(rule->value, name, 0) == 0;
		if (is_its_own && !environment_get(plan->environment.items, name))
			buffer_printf(&names, "%s%s", names.length > 0 ? ", " : "", name);
	}
	if (names.length > 0)
		notes_add(&plan->notes, NOTE_INFO,
		          "%s does not get %s, which may be secret; to pass one: --env NAME", plan->agent,
		          names.data);
}

void agent_note_what_is_missing(struct plan *plan)
{
	if (!plan->agent)
		return;
	note_unreadable_links(plan);
	note_withheld_variables(plan);
	agent_note_mcp_servers(plan);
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
		if (agent_owns(plan, rule))
			last = rule;
	return last;
}

void agent_split_words(const char *text, struct strings *words)
{
	for (size_t length; *(text += strspn(text, " \t")); text += length)
		strings_add_owned(words, must_strndup(text, length = strcspn(text, " \t")));
}

void agent_words(const struct plan *plan, enum key key, struct strings *words)
{
	const struct rule *rule = agent_rule(plan, key);

	agent_split_words(rule ? rule->value : "", words);
}

bool agent_takes_arguments(const struct plan *plan)
{
	AUTO(strings_free) struct strings subcommands = { 0 };
	char **arguments = agent_arguments(plan);

	agent_words(plan, KEY_SUBCOMMAND, &subcommands);
	return arguments && !(*arguments && strings_contain(&subcommands, *arguments));
}
