#include "checkpoint/git/worktrees.h"

#include "checkpoint/git/layout.h"
#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"

#define WORKTREE_COUNT_MAX 1000

static char *read_branch(const struct store *store, const struct tree *folder)
{
	AUTO_FREE char *head = layout_read_text(store, folder, (const char *[]){ "HEAD", NULL });
	const char *branch = head ? text_after(text_trim(head), "ref: ") : NULL;

	return branch && text_after(branch, "refs/heads/") ? must_strdup(branch) : NULL;
}

void worktrees_list_foreign(const struct store *store, const struct tree *git_folder, const char *git_path,
                            const char *workspace, struct strings *paths)
{
	static const char *const main_files[] = { "HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "index",
		                                  "logs/HEAD" };
	AUTO(strings_free) struct strings own = { 0 }, foreign = { 0 };
	AUTO(tree_free) struct tree all = { 0 };
	bool workspace_is_linked = false;

	(void)tree_load(store, tree_find(git_folder, "worktrees"), &all);
	for (size_t i = 0; i < all.count && i < WORKTREE_COUNT_MAX; i++) {
		AUTO(tree_free) struct tree folder = { 0 };

		(void)tree_load(store, &all.nodes[i], &folder);
		AUTO_FREE char *link = layout_read_text(store, &folder, (const char *[]){ "gitdir", NULL });
		AUTO_FREE char *top = link && *link == '/' ? path_parent(text_trim(link)) : NULL;
		AUTO_FREE char *branch = read_branch(store, &folder);
		bool is_foreign = top && !path_is_within(workspace, top) && !path_is_within(top, workspace);

		workspace_is_linked |= top && path_is_within(workspace, top);
		if (is_foreign)
			strings_add_owned(paths, must_format("%s/worktrees/%s", git_path, all.nodes[i].name));
		if (branch)
			strings_add(is_foreign ? &foreign : &own, branch);
	}
	AUTO_FREE char *main_branch = read_branch(store, git_folder);
	if (main_branch)
		strings_add(workspace_is_linked ? &foreign : &own, main_branch);
	for (size_t i = 0; workspace_is_linked && i < COUNT_OF(main_files); i++)
		strings_add_owned(paths, path_join(git_path, main_files[i]));
	for (size_t i = 0; i < foreign.count; i++) {
		if (strings_contain(&own, foreign.items[i]))
			continue;
		strings_add_owned(paths, path_join(git_path, foreign.items[i]));
		strings_add_owned(paths, must_format("%s/logs/%s", git_path, foreign.items[i]));
	}
}
