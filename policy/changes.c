/* This errs one way: a setting that is not known to be harmless, it keeps. */
#include "policy/changes.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/git_config.h"

/* What git init, checkout, push -u and config user.* write. None of these names a program or a file. */
static const char *const harmless_git_keys[] = {
	"core.repositoryformatversion",
	"core.filemode",
	"core.bare",
	"core.logallrefupdates",
	"core.ignorecase",
	"core.symlinks",
	"user.name",
	"user.email",
	"branch.*.merge",
	"branch.*.rebase",
	"branch.*.description",
	"branch.*.vscode-merge-base",
	"remote.*.fetch",
	"pull.rebase",
	"push.default",
	"push.autosetupremote",
};

#define REMOTE_COUNT_MAX 100

struct remotes {
	const char *names[REMOTE_COUNT_MAX];
	size_t count;
};

/* git takes a name that no remote has for a path, and pushing there runs that repository's hooks. */
static bool is_known_remote(const struct remotes *remotes, const char *value)
{
	for (size_t i = 0; i < remotes->count; i++)
		if (text_equals(remotes->names[i], value))
			return true;
	return text_equals(value, ".") || text_after(value, "https://");
}

static bool is_harmless(const struct git_setting *setting, const struct remotes *remotes)
{
	if (git_setting_is(setting, "branch.*.remote"))
		return setting->value && is_known_remote(remotes, setting->value);
	for (size_t i = 0; i < COUNT_OF(harmless_git_keys); i++)
		if (git_setting_is(setting, harmless_git_keys[i]))
			return true;
	return false;
}

bool changes_extract_git_config(const char *path, const char *bytes, size_t length, struct buffer *out)
{
	AUTO(git_config_free) struct git_config config = { 0 };
	bool is_in_repository = strstr(path, ".git/") || strstr(path, "/.bare/");
	struct remotes remotes = { 0 };

	if (!is_in_repository || !text_equals(path_name(path), "config") ||
	    git_config_parse(&config, bytes, length) < 0)
		return false;
	for (size_t i = 0; i < config.count && remotes.count < REMOTE_COUNT_MAX; i++)
		if (git_setting_is(&config.settings[i], "remote.*.url"))
			remotes.names[remotes.count++] = config.settings[i].subsection;
	for (size_t i = 0; i < config.count && !out->overflowed; i++)
		if (!is_harmless(&config.settings[i], &remotes))
			git_setting_write(&config.settings[i], out);
	return true;
}
