/* This errs one way: a setting that is not known to be harmless, it keeps. */
#include "policy/changes.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/git_config.h"
#include "policy/settings.h"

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
	/* And git clone with --depth or --filter, sparse-checkout, submodule init and lfs. */
	"remote.*.tagopt",
	"remote.*.promisor",
	"remote.*.partialclonefilter",
	"core.sparsecheckout",
	"core.sparsecheckoutcone",
	"extensions.worktreeconfig",
	"submodule.*.active",
	"lfs.repositoryformatversion",
};

#define REMOTE_COUNT_MAX 100
#define ESSENCE_SIZE_MAX ((size_t)64 << 20)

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

/* What git clone, worktree add and submodule add write. A URL with "::" names a helper program. */
static bool comes_with_a_clone(const struct git_setting *setting)
{
	if (git_setting_is(setting, "remote.*.url") || git_setting_is(setting, "submodule.*.url"))
		return setting->value && !strstr(setting->value, "::");
	return git_setting_is(setting, "core.worktree") || git_setting_is(setting, "submodule.active") ||
	       git_setting_is(setting, "remote.*.mirror");
}

bool changes_extract_git_config(enum watched_kind role, const char *bytes, size_t length, struct buffer *out)
{
	AUTO(git_config_free) struct git_config config = { 0 };
	struct remotes remotes = { 0 };

	if (git_config_parse(&config, bytes, length) < 0)
		return false;
	for (size_t i = 0; i < config.count && remotes.count < REMOTE_COUNT_MAX; i++)
		if (git_setting_is(&config.settings[i], "remote.*.url"))
			remotes.names[remotes.count++] = config.settings[i].subsection;
	for (size_t i = 0; i < config.count && !out->overflowed; i++)
		if (!is_harmless(&config.settings[i], &remotes) &&
		    !(role == WATCHED_NEW_GIT_CONFIG && comes_with_a_clone(&config.settings[i])))
			git_setting_write(&config.settings[i], out);
	return true;
}

static bool is_worktree_file(const char *path)
{
	AUTO_FREE char *folder = path_parent(path), *outer = path_parent(folder);

	return text_ends_with(outer, ".git/worktrees") || text_ends_with(outer, "/.bare/worktrees");
}

static void take_what_counts(const struct file_change *change, const struct version *version,
                             struct buffer *out)
{
	const char *bytes = version ? buffer_text(&version->content) : "";
	size_t length = version ? version->content.length : 0;
	enum watched_kind role = version && !version->is_described ? change->role : WATCHED_PLAIN;

	if ((role == WATCHED_GIT_CONFIG || role == WATCHED_NEW_GIT_CONFIG) &&
	    changes_extract_git_config(role, bytes, length, out))
		return;
	/* A linked worktree's leads back to the folder that holds it. */
	if (role == WATCHED_GIT_COMMONDIR && text_equals(bytes, "../..\n") && is_worktree_file(change->path))
		return;
	if (role == WATCHED_AGENT_SETTINGS)
		settings_essence(change->path, bytes, length, out);
	else
		buffer_append(out, bytes, length);
}

bool changes_judge(const struct file_change *change, struct buffer *diff)
{
	AUTO(buffer_free) struct buffer was = BUFFER_UP_TO(ESSENCE_SIZE_MAX);
	AUTO(buffer_free) struct buffer is = BUFFER_UP_TO(ESSENCE_SIZE_MAX);
	const struct version *before = change->before, *after = change->after, *only = before ?: after;
	bool is_known = (before || change->is_added) && (after || change->is_removed);
	bool has_new_mode = before && after && before->is_executable != after->is_executable;

	take_what_counts(change, before, &was);
	take_what_counts(change, after, &is);
	bool is_same = is_known && !is.overflowed && was.length == is.length &&
	               memcmp(buffer_text(&was), buffer_text(&is), was.length) == 0;
	/* Only routine settings changed, or a file came or went that holds nothing else. */
	if (is_same && (before && after ? !has_new_mode && before->is_described == after->is_described
	                                : only && only->content.length > 0))
		return false;
	if (!diff)
		return true;
	if (!before && !change->is_added)
		buffer_append_text(diff, "what the file held before was not kept\n");
	if (!after && !change->is_removed)
		buffer_append_text(diff, "the file is now too large to show, or cannot be read\n");
	if (has_new_mode)
		buffer_printf(diff, "the file is %s executable\n",
		              after->is_executable ? "now" : "no longer");
	changes_diff(change->path, &was, &is, diff);
	return true;
}
