/* Which add-on goes with a command. An agent is a profile with an [agent] section, named as its command. */
#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/agent.h"
#include "plan/profile_files.h"
#include "policy/profile.h"

/* They run the npm package that their first operand names. */
static const char *const package_runners[] = { "npx", "bunx", "pnpx" };

/* Coding agents that have no add-on. */
static const char other_agents[] =
        "aider amp auggie cn codebuddy crush cursor-agent droid forge goose grok iflow "
        "kilo kilocode kimi kiro-cli openhands plandex qodercli vibe";

static size_t package_position(char *const *command)
{
	for (size_t i = 0; i < COUNT_OF(package_runners); i++)
		if (text_equals(path_name(command[0]), package_runners[i]))
			for (size_t position = 1; command[position]; position++)
				if (command[position][0] != '-')
					return position;
	return 0;
}

static bool names_package(const char *word, const char *package)
{
	const char *version = text_after(word, package);

	return version && (*version == '\0' || *version == '@');
}

/* With `package` NULL, whether it describes any agent. A broken one counts, so that the run names its fault.
 */
static bool describes_agent(const char *text, const char *package)
{
	AUTO(entries_free) struct entries entries = { 0 };
	struct error ignored;

	if (!strcasestr(text, "agent"))
		return false;
	if (profile_parse("", text, strlen(text), &entries, &ignored) < 0)
		return !package && strcasestr(text, "[agent]");
	for (size_t i = 0; i < entries.count; i++)
		if (package ? entries.items[i].key == KEY_PACKAGE &&
		                      names_package(package, entries.items[i].value)
		            : text_equals(key_table[entries.items[i].key].section, "agent") &&
		                      entries.items[i].key != KEY_MODEL_PROVIDER)
			return true;
	return false;
}

/* A user's file that shadows a built-in add-on need not repeat its [agent] section. */
static bool is_agent(const struct places *places, const char *name, const char *package)
{
	struct profile_text found = { .text = BUFFER_UP_TO(PROFILE_SIZE_MAX + 1) };
	struct error ignored;

	for (const struct built_in_profile *profile = built_in_profiles; profile->name; profile++)
		if (text_equals(profile->name, name) && describes_agent(profile->text, package))
			return true;
	bool is_users = profile_find(&(struct profile_search){ .places = places }, name, NULL, &found,
	                             &ignored) >= 0 &&
	                !found.built_in && describes_agent(buffer_text(&found.text), package);
	free(found.identity);
	buffer_free(&found.text);
	return is_users;
}

static void list_profiles(const char *folder, struct strings *names)
{
	AUTO_CLOSEDIR DIR *stream = opendir(folder);

	for (struct dirent *entry; stream && (entry = readdir(stream));)
		if (text_ends_with(entry->d_name, ".ini"))
			strings_add_owned(
			        names, must_strndup(entry->d_name, strlen(entry->d_name) - strlen(".ini")));
}

static char *find_by_package(const struct places *places, const char *package)
{
	AUTO(strings_free) struct strings names = { 0 };

	list_profiles(places->profiles, &names);
	list_profiles(SYSTEM_PROFILES, &names);
	for (const struct built_in_profile *profile = built_in_profiles; profile->name; profile++)
		strings_add(&names, profile->name);
	for (size_t i = 0; i < names.count; i++)
		if (is_agent(places, names.items[i], package))
			return must_strdup(names.items[i]);
	return NULL;
}

char *agent_choose(const struct options *options, const struct places *places)
{
	char *const *command = options->command;

	if (options->agent || !command)
		return !options->agent || text_equals(options->agent, "none") ? NULL
		                                                              : must_strdup(options->agent);
	if (package_position(command) > 0)
		return find_by_package(places, command[package_position(command)]);
	return is_agent(places, path_name(command[0]), NULL) ? must_strdup(path_name(command[0])) : NULL;
}

char **agent_arguments(const struct plan *plan)
{
	char **command = plan->command.items;
	const struct rule *rule;

	if (!plan->agent || !command)
		return NULL;
	if (text_equals(path_name(command[0]), plan->agent))
		return command + 1;
	FOR_EACH_RULE(rule, &plan->policy, KEY_PACKAGE)
		if (agent_owns(plan, rule) && package_position(command) > 0 &&
		    names_package(command[package_position(command)], rule->value))
			return command + package_position(command) + 1;
	return NULL;
}

void agent_note_stranger(struct plan *plan)
{
	AUTO(strings_free) struct strings known = { 0 };
	char *const *command = plan->options->command;

	if (!command || plan->agent || plan->options->agent || plan->options->learning ||
	    plan->options->profiles.count > 0)
		return;
	const char *name = path_name(command[package_position(command)]);
	agent_split_words(other_agents, &known);
	if (strings_contain(&known, name) || text_ends_with(name, "-code") ||
	    text_ends_with(name, "coding-agent"))
		notes_add(&plan->notes, NOTE_INFO,
		          "%s looks like an agent, but has no add-on, so its login, key and provider are "
		          "closed; to write one, "
		          "start from: agentjail learn -o FILE -- %s",
		          name, name);
}
