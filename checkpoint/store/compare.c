#include "checkpoint/store/compare.h"

#include "common/cleanup.h"
#include "common/text.h"

struct comparison {
	const struct store *store;
	struct walk_path path;
	change_visitor visit;
	void *context;
};

void walk_path_begin(struct walk_path *path, const struct point *point, enum root root)
{
	path->text.limit = STORE_OBJECT_MAX;
	buffer_truncate(&path->text, 0);
	buffer_append_text(&path->text, point->roots[root] ?: "");
	path->workspace_length = root == ROOT_WORKSPACE ? path->text.length : 0;
	path->git_at = root == ROOT_GIT ? path->text.length + 1 : 0;
}

size_t walk_path_enter(struct walk_path *path, const char *name)
{
	size_t length = path->text.length;

	buffer_append_char(&path->text, '/');
	buffer_append_text(&path->text, name);
	if (path->git_at == 0 && text_equals(name, ".git"))
		path->git_at = path->text.length + 1;
	return length;
}

void walk_path_leave(struct walk_path *path, size_t length)
{
	buffer_truncate(&path->text, length);
	if (path->git_at > length + 1)
		path->git_at = 0;
}

const char *walk_path_shown(const struct walk_path *path)
{
	if (path->workspace_length == 0)
		return buffer_text(&path->text);
	return path->text.length > path->workspace_length ? path->text.data + path->workspace_length + 1
	                                                  : ".";
}

const char *walk_path_in_git(const struct walk_path *path)
{
	return path->git_at == 0                  ? NULL
	       : path->git_at > path->text.length ? ""
	                                          : path->text.data + path->git_at;
}

static bool is_empty_folder(const struct node *node)
{
	struct hash nothing = hash_of(NULL, 0);

	return hash_equals(&node->hash, &nothing);
}

bool change_is_notable(const struct change *change)
{
	const struct node *before = change->before, *after = change->after;

	if (node_is_folder(before) && node_is_folder(after))
		return before->mode != after->mode;
	if ((before && after) || !node_is_folder(before ?: after))
		return true;
	return is_empty_folder(before ?: after);
}

const char *change_word(const struct change *change)
{
	return !change->before ? "added" : !change->after ? "removed" : "modified";
}

const char *change_kind(const struct change *change)
{
	static const char *const names[NODE_KIND_END] = {
		[NODE_FOLDER] = "folder", [NODE_REBUILDABLE] = "folder", [NODE_TOO_DEEP] = "folder",
		[NODE_LINK] = "symlink",  [NODE_FIFO] = "fifo",          [NODE_SPECIAL] = "special",
	};

	return names[(change->after ?: change->before)->kind] ?: "file";
}

static int compare_nodes(struct comparison *comparison, const struct node *before, const struct node *after)
{
	struct walk_path *path = &comparison->path;
	const struct node *nodes[2];
	struct tree trees[2] = { 0 };
	size_t next[2] = { 0 };

	if (node_equals(before, after))
		return 0;
	struct change change = { path->text.data, walk_path_shown(path), walk_path_in_git(path), before,
		                 after };
	int r = comparison->visit(comparison->context, &change);
	/* What is in a folder that was left out is not known to be gone. */
	if (r != 0 || (node_is_folder(before) && node_is_left_out(after) && after->size == 0))
		return r < 0 ? r : 0;
	if ((r = tree_load(comparison->store, before, &trees[0])) >= 0)
		r = tree_load(comparison->store, after, &trees[1]);
	for (const char *name; r >= 0 && (name = trees_step(trees, 2, next, nodes));) {
		size_t length = walk_path_enter(path, name);

		r = compare_nodes(comparison, nodes[0], nodes[1]);
		walk_path_leave(path, length);
	}
	tree_free(&trees[0]);
	tree_free(&trees[1]);
	return r;
}

int compare_scans(const struct store *store, const struct point *point, const struct hash *before,
                  const struct hash *after, change_visitor visit, void *context)
{
	struct comparison comparison = { .store = store, .visit = visit, .context = context };
	AUTO(tree_free) struct tree old = { 0 };
	AUTO(tree_free) struct tree new = { 0 };
	int r = before ? tree_load_top(store, before, &old) : 0;

	if (r >= 0)
		r = tree_load_top(store, after, &new);
	for (enum root root = 0; r >= 0 && root < ROOT_COUNT && point->roots[root]; root++) {
		walk_path_begin(&comparison.path, point, root);
		r = compare_nodes(&comparison, tree_find(&old, root_names[root]),
		                  tree_find(&new, root_names[root]));
	}
	buffer_free(&comparison.path.text);
	return r;
}
