#include "checkpoint/git/layout.h"

#include <fnmatch.h>

#include "checkpoint/git/library.h"
#include "checkpoint/store/content.h"
#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"

#define TEXT_SIZE_MAX ((size_t)128 << 20)

/* Patterns for one component of a path. A submodule's or a worktree's folder repeats them deeper down. */
static const char *const routine_names[] = {
	"objects", "refs",     "logs",          "rr-cache",   "lfs",         "reftable",
	"index",   "*HEAD",    "MERGE_*",       "*_EDITMSG",  "packed-refs", "shallow",
	"gc.*",    "*.sample", "sharedindex.*", "AUTO_MERGE", "branches",    "description",
};
static const char *const steering_names[] = { "config", "config.worktree", "commondir", "hooks" };

bool layout_is_git_folder(const struct tree *tree)
{
	return tree_find(tree, "HEAD") && tree_find(tree, "objects") && tree_find(tree, "refs");
}

/* The position of the first component that matches one of the patterns, or SIZE_MAX. */
static size_t find_component(const char *path, const char *const *patterns, size_t count)
{
	AUTO_FREE char *copy = must_strdup(path);

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));)
		for (size_t i = 0; i < count; i++)
			if (fnmatch(patterns[i], name, 0) == 0)
				return (size_t)(name - copy);
	return SIZE_MAX;
}

bool layout_is_steering(const char *path)
{
	size_t steering = find_component(path, steering_names, COUNT_OF(steering_names));

	/* A branch may be called "config", and a submodule "logs". */
	return !text_ends_with(path, ".sample") && steering != SIZE_MAX &&
	       (steering < find_component(path, routine_names, COUNT_OF(routine_names)) ||
	        (text_after(path, "modules/") && !strstr(path, "/refs/")));
}

bool layout_is_routine(const char *path)
{
	return !layout_is_steering(path) &&
	       find_component(path, routine_names, COUNT_OF(routine_names)) != SIZE_MAX;
}

static git_index *load_index(const struct store *store, const struct node *node)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO((size_t)256 << 20);

	return node_is_file(node) && content_load(store, node, &bytes) == 0 ? library_parse_index(&bytes)
	                                                                    : NULL;
}

bool layout_same_index(const struct store *store, const struct node *a, const struct node *b)
{
	git_index *first = load_index(store, a), *second = first ? load_index(store, b) : NULL;
	bool is_same = second && git_index_entrycount(first) == git_index_entrycount(second);

	for (size_t i = 0; is_same && i < git_index_entrycount(first); i++) {
		const git_index_entry *x = git_index_get_byindex(first, i),
		                      *y = git_index_get_byindex(second, i);

		is_same = text_equals(x->path, y->path) && git_oid_equal(&x->id, &y->id) &&
		          x->mode == y->mode && x->flags == y->flags &&
		          x->flags_extended == y->flags_extended;
	}
	git_index_free(first);
	git_index_free(second);
	return is_same;
}

char *layout_read_text(const struct store *store, const struct tree *tree, const char *const *names)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(TEXT_SIZE_MAX);
	AUTO(tree_free) struct tree inner = { 0 };
	const struct node *node = tree_find(tree, names[0]);

	if (names[1])
		return tree_load(store, node, &inner) == 0 ? layout_read_text(store, &inner, names + 1)
		                                           : NULL;
	return node_is_file(node) && content_load(store, node, &text) == 0 ? take_pointer(&text.data) : NULL;
}
