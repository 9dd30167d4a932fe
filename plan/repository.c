/* The agent can write a ".git" file that points anywhere, or delete ".git" so that the search goes on
 * to an outer repository. So a link counts only if its target lies outside the workspace and points
 * back, and the search goes upward only from a workspace that never had a ".git". */
#include "plan/repository.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/store.h"
#include "common/text.h"
#include "policy/git_config.h"
#include "policy/tools/secrets.h"
#include "policy/tools/tools.h"

static bool exists_in(const char *folder, const char *name)
{
	AUTO_FREE char *path = path_join(folder, name);

	return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_git_folder(const char *folder)
{
	return exists_in(folder, "HEAD") && exists_in(folder, "objects");
}

static bool read_in(const char *folder, const char *file, struct buffer *text)
{
	AUTO_FREE char *path = path_join(folder, file);

	return read_file_at(AT_FDCWD, path, text) == 0 && text->length > 0;
}

static char *resolve_from(const char *folder, const char *target)
{
	AUTO_FREE char *joined =
	        target && *target && strlen(target) < PATH_MAX ? path_join(folder, target) : NULL;

	return joined ? resolve_to_text(joined) : NULL;
}

/* The path that follows `prefix` in `folder`/`file`, taken from `folder`. */
static char *read_pointer(const char *folder, const char *file, const char *prefix)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO((size_t)2 * PATH_MAX);

	return read_in(folder, file, &text) ? resolve_from(folder, text_after(text_trim(text.data), prefix))
	                                    : NULL;
}

/* As far as it can be read. */
static struct git_config read_config(const char *git)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(GIT_CONFIG_SIZE_MAX);
	struct git_config config = { 0 };

	if (git && read_in(git, "config", &text))
		(void)git_config_parse(&config, text.data, text.length);
	return config;
}

static char *follow_link(const char *root, const char *link)
{
	AUTO_FREE char *target = read_pointer(root, ".git", "gitdir: ");

	if (!target || path_is_within(target, root))
		return NULL;
	AUTO(git_config_free) struct git_config config = read_config(target);
	AUTO_FREE char *submodule_tree = resolve_from(target, git_config_get(&config, "core.worktree"));
	if (submodule_tree && text_equals(submodule_tree, root) && is_git_folder(target))
		return take_pointer(&target);

	/* The "commondir" file is the agent's to write, so go by the layout: COMMON/worktrees/NAME. */
	AUTO_FREE char *link_back = read_pointer(target, "gitdir", "");
	AUTO_FREE char *worktrees = path_parent(target), *common = path_parent(worktrees);
	if (link_back && text_equals(link_back, link) && text_equals(path_name(worktrees), "worktrees") &&
	    is_git_folder(common))
		return take_pointer(&common);
	return NULL;
}

static void use_root(struct repository *repository, const char *root, const struct stat *status)
{
	char *dot_git = path_join(root, ".git");

	if (S_ISDIR(status->st_mode)) {
		repository->git = dot_git;
	} else {
		repository->link = dot_git;
		repository->git = S_ISREG(status->st_mode) ? follow_link(root, dot_git) : NULL;
	}
	if (repository->git)
		repository->root = must_strdup(root);
	else
		repository->doubt =
		        must_format("%s leads to a repository that does not point back, so that is not "
		                    "granted; if it is right, pass it to --write",
		                    dot_git);
}

void repository_find(struct repository *repository, const char *workspace, const struct places *places)
{
	AUTO_FREE char *folder = must_strdup(workspace),
	               *marker = store_mark_path(places, STORE_REPOSITORIES, workspace);
	struct stat status;

	*repository = (struct repository){ 0 };
	for (;;) {
		AUTO_FREE char *dot_git = path_join(folder, ".git"), *current = folder;

		folder = NULL;
		/* A repository of dotfiles must not open $HOME, nor one that someone left in /tmp all of
		 * that. */
		if (path_is_within(places->home, current) ||
		    (!text_equals(current, workspace) &&
		     (stat(current, &status) < 0 || (status.st_mode & S_IWOTH))))
			return;
		if (lstat(dot_git, &status) < 0) {
			folder = path_parent(current);
		} else if (!text_equals(current, workspace) && access(marker, F_OK) == 0) {
			repository->doubt = must_format(
			        "the workspace has lost its own .git, so the repository around it "
			        "is not granted; if that is right, remove %s",
			        marker);
			return;
		} else {
			use_root(repository, current, &status);
			return;
		}
	}
}

void repository_remember(const struct repository *repository, const char *workspace,
                         const struct places *places)
{
	if (repository->root ? text_equals(repository->root, workspace) : exists_in(workspace, ".git"))
		store_mark(places, STORE_REPOSITORIES, workspace);
}

/* A user name alone, as Bitbucket and Azure put in their URLs, is no secret. */
static bool holds_login(const char *text)
{
	const char *mark = text ? strstr(text, "://") : NULL;

	return mark && (memchr(mark + 3, ':', userinfo_length(mark + 3)) || has_token_shape(text));
}

bool repository_holds_token(const struct repository *repository)
{
	AUTO(git_config_free) struct git_config config = read_config(repository->git);

	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];

		if (holds_login(setting->value) || holds_login(setting->subsection) ||
		    (setting->value && key_matches(setting->key, "extraHeader") &&
		     value_holds_secret(setting->value)))
			return true;
	}
	return false;
}

void repository_free(struct repository *repository)
{
	free(repository->root);
	free(repository->git);
	free(repository->link);
	free(repository->doubt);
}
