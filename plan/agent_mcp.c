/* Names the MCP servers that cannot work in the jail, with what each needs. The agent can write its settings,
 * so they open nothing: a person has to pass the flags, save them, or trust them in the project's file. */
#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/agent.h"
#include "policy/environment.h"
#include "policy/hint.h"
#include "policy/mcp.h"

#define SETTINGS_SIZE_MAX ((size_t)32 << 20)
#define NOTE_COUNT_MAX 10

/* Commands that fetch their server before they start it. */
static const struct {
	const char *command;
	const char *registry;
} fetchers[] = {
	{ "npx", "registry.npmjs.org" }, { "bunx", "registry.npmjs.org" }, { "pnpx", "registry.npmjs.org" },
	{ "uvx", "pypi.org" },           { "pipx", "pypi.org" },
};

struct needs {
	struct strings flags;
	/* Something that no flag should open, or NULL. */
	char *obstacle;
};

static void needs_free(struct needs *needs)
{
	strings_free(&needs->flags);
	free(needs->obstacle);
}

static void add_need(struct needs *needs, char *flag, const char *subject)
{
	if (flag && !strings_contain(&needs->flags, flag))
		strings_add(&needs->flags, flag);
	else if (!flag && !needs->obstacle)
		needs->obstacle = must_strdup(subject);
	free(flag);
}

static void check_url(const struct plan *plan, const char *url, struct needs *needs)
{
	struct host_pattern host;
	struct error ignored;

	if (!plan->layers[LAYER_GATE] || host_pattern_parse_url(url, &host, &ignored) < 0 ||
	    host.kind == HOST_ANY || host.kind == HOST_SUFFIX)
		return;
	struct verdict verdict = policy_judge_pattern(&plan->policy, &host);
	struct peer peer = { host.kind == HOST_NETWORK ? NULL : host.name, &host.network, host.port, false };
	AUTO_FREE char *shown = host_pattern_format(&host);
	if (!verdict.allowed)
		add_need(needs, verdict_is_grantable(&verdict) ? hint_for_peer(&plan->policy, &peer) : NULL,
		         shown);
}

/* A script needs the files around it, so the flag is for the top of its project if it has one. */
static char *folder_of_code(const struct plan *plan, const char *file)
{
	static const char *const marks[] = { "package.json", "pyproject.toml", "pyvenv.cfg", ".git" };

	for (char *folder = path_parent(file);;) {
		AUTO_FREE char *current = folder;

		if (!path_is_beneath(current, plan->places.home))
			return must_strdup(file);
		for (size_t i = 0; i < COUNT_OF(marks); i++) {
			AUTO_FREE char *mark = path_join(current, marks[i]);

			if (access(mark, F_OK) == 0)
				return take_pointer(&current);
		}
		folder = path_parent(current);
	}
}

static void check_path(const struct plan *plan, const char *word, struct needs *needs)
{
	AUTO_FREE char *path =
	        word[0] == '/' || text_after(word, "~/") ? places_absolute(&plan->places, word) : NULL;

	if (!path || access(path, F_OK) < 0)
		return;
	AUTO_FREE char *real = resolve_to_text(path);
	struct verdict verdict = policy_judge_path(&plan->policy, ACCESS_READ, real);
	if (verdict.allowed)
		return;
	AUTO_FREE char *folder =
	        path_is_credential(real, plan->places.home) ? NULL : folder_of_code(plan, real);
	add_need(needs,
	         folder && verdict_is_grantable(&verdict)
	                 ? hint_for_path(ACCESS_READ, folder, plan->places.home)
	                 : NULL,
	         real);
}

static void check_variable(const struct plan *plan, const char *name, struct needs *needs)
{
	AUTO_FREE char *quoted = shell_quote(name);

	if (getenv(name) && !environment_get(plan->environment.items, name))
		add_need(needs, must_format("--env %s", quoted), name);
}

static void check_command(const struct plan *plan, const char *command, struct needs *needs)
{
	AUTO_FREE char *program =
	        strchr(command, '/') ? NULL : program_find(command, getenv("PATH"), plan->workspace);

	check_path(plan, program ?: command, needs);
	if (text_equals(path_name(command), "docker") || text_equals(path_name(command), "podman"))
		add_need(needs, NULL, "a container engine");
	/* With that profile, whichever registry the user has set is open. */
	for (size_t i = 0; i < COUNT_OF(fetchers); i++)
		if (text_equals(path_name(command), fetchers[i].command) &&
		    !strings_contain(&plan->policy.profiles, "registries"))
			check_url(plan, fetchers[i].registry, needs);
}

static bool note_server(struct plan *plan, const struct mcp_server *server)
{
	AUTO(needs_free) struct needs needs = { 0 };
	AUTO(buffer_free) struct buffer flags = BUFFER_UP_TO(800);

	if (server->command)
		check_command(plan, server->command, &needs);
	for (size_t i = 0; i < server->words.count; i++) {
		const char *word = server->words.items[i];

		if (text_after(word, "https://") || text_after(word, "http://"))
			check_url(plan, word, &needs);
		check_path(plan, word, &needs);
	}
	for (size_t i = 0; i < server->variables.count; i++)
		check_variable(plan, server->variables.items[i], &needs);
	for (size_t i = 0; i < needs.flags.count; i++)
		buffer_printf(&flags, " %s", needs.flags.items[i]);

	if (needs.obstacle)
		notes_add(&plan->notes, NOTE_INFO, "the MCP server %.60s needs %s, which stays closed",
		          server->name, needs.obstacle);
	else if (flags.length > 0)
		notes_add(&plan->notes, NOTE_INFO,
		          "the MCP server %.60s needs more; if you set it up yourself: agentjail allow "
		          "--save%s",
		          server->name, flags.data);
	return needs.obstacle || flags.length > 0;
}

void agent_note_mcp_servers(struct plan *plan)
{
	const struct rule *rule;
	size_t noted = 0;

	FOR_EACH_RULE(rule, &plan->policy, KEY_MCP) {
		AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SETTINGS_SIZE_MAX);
		AUTO(mcp_servers_free) struct mcp_servers servers = { 0 };
		AUTO_FREE char *real = resolve_to_text(rule->value);

		/* Through a symlink, the agent could have a closed file quoted in the record. */
		if (!agent_owns(plan, rule) || !policy_judge_path(&plan->policy, ACCESS_READ, real).allowed ||
		    read_file_at(AT_FDCWD, real, &text) < 0)
			continue;
		if (text_ends_with(rule->value, ".toml"))
			mcp_read_toml(buffer_text(&text), &servers);
		else
			mcp_read_json(buffer_text(&text), text.length,
			              plan->repository.root ?: plan->workspace, &servers);
		for (size_t i = 0; i < servers.count && noted < NOTE_COUNT_MAX; i++)
			noted += note_server(plan, &servers.items[i]);
	}
}
