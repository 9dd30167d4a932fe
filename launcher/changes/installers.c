/* A read-only mount refuses without a trace. So an attempt is told from the command line, or from the files
 * that the tool touches on its way. */
#include "launcher/changes/installers.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/stamp.h"
#include "common/text.h"
#include "policy/environment.h"

static const struct installer {
	const char *command, *hook;
	/* In the workspace, in the jail's cache, and a line in the repository's config. Each may be NULL. */
	const char *settings, *in_cache, *config_line;
	bool is_lfs;
} installers[] = {
	{ "pre-commit install", "pre-commit", ".pre-commit-config.yaml", "pre-commit/pre-commit.log", NULL,
	  false },
	{ "git lfs install", "pre-push", NULL, NULL, "[lfs]\n", true },
	{ "lefthook install", "pre-commit", "lefthook.yml", NULL, NULL, false },
	{ "overcommit --install", "pre-commit", ".overcommit.yml", NULL, NULL, false },
};

static bool changed_since(const char *folder, const char *name, int64_t started_ns)
{
	AUTO_FREE char *path = folder && name ? path_join(folder, name) : NULL;
	struct stat status;

	return path && lstat(path, &status) == 0 && !stamp_is_settled(stamp_of(&status), started_ns);
}

static bool has_new_config_with(const struct plan *plan, const char *line, int64_t started_ns)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO((size_t)1 << 20);
	AUTO_FREE char *path = path_join(plan->repository.git, "config");

	return line && changed_since(plan->repository.git, "config", started_ns) &&
	       read_file_at(AT_FDCWD, path, &text) == 0 && strstr(buffer_text(&text), line);
}

/* "git lfs install" gives up at the user's own config, which is read-only too, and so touches nothing. What
 * shows is a repository that needs it, and in which it has not been at work before. */
static bool awaits_lfs(const struct plan *plan, int64_t started_ns)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO((size_t)1 << 20);
	AUTO_FREE char *attributes = path_join(plan->repository.root, ".gitattributes");
	AUTO_FREE char *objects = path_join(plan->repository.git, "lfs");

	return read_file_at(AT_FDCWD, attributes, &text) == 0 && strstr(buffer_text(&text), "filter=lfs") &&
	       (access(objects, F_OK) < 0 || changed_since(plan->repository.git, "lfs", started_ns));
}

void installers_explain(const struct plan *plan, int64_t started_ns)
{
	AUTO(buffer_free) struct buffer command = BUFFER_UP_TO((size_t)64 << 10);
	AUTO_FREE char *hooks = plan->repository.git ? path_join(plan->repository.git, "hooks") : NULL;
	const char *cache = environment_get(plan->environment.items, "XDG_CACHE_HOME"), *advice = NULL;

	if (!hooks || plan->options->quiet || !policy_find_covering(&plan->policy, KEY_PROTECT, hooks))
		return;
	for (char *const *word = plan->options->command; *word; word++)
		buffer_printf(&command, "%s ", *word);
	if (strstr(buffer_text(&command), ".git/hooks/"))
		advice = "the command that installs it";
	for (const struct installer *each = installers; each < installers + COUNT_OF(installers); each++) {
		if (!strstr(buffer_text(&command), each->command) &&
		    !changed_since(plan->workspace, each->settings, started_ns) &&
		    !has_new_config_with(plan, each->config_line, started_ns) &&
		    !changed_since(cache, each->in_cache, started_ns) &&
		    !(each->is_lfs && awaits_lfs(plan, started_ns)))
			continue;
		AUTO_FREE char *hook = path_join(hooks, each->hook);
		if (strstr(buffer_text(&command), each->command) || access(hook, F_OK) < 0)
			advice = each->command;
	}
	if (advice)
		say("git's hooks are read-only in the jail, since git would later run them outside it. To "
		    "install one, "
		    "run this outside the jail: %s",
		    advice);
}
