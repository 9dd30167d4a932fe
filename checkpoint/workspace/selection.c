#include "checkpoint/workspace/selection.h"

#include "checkpoint/git/layout.h"
#include "common/path.h"

static enum selected judge_list(const struct strings *list, const char *path)
{
	enum selected selected = SELECTED_NOTHING;

	for (size_t i = 0; i < list->count; i++) {
		if (path_is_within(path, list->items[i]))
			return SELECTED_ALL;
		if (path_is_beneath(list->items[i], path))
			selected = SELECTED_PART;
	}
	return selected;
}

enum selected selection_judge(const struct selection *selection, const char *path, const char *in_git)
{
	enum selected named = selection->paths.count > 0 ? judge_list(&selection->paths, path) : SELECTED_ALL;

	if (!selection->only_protected || named == SELECTED_NOTHING ||
	    judge_list(&selection->protected, path) == SELECTED_ALL || (in_git && layout_is_steering(in_git)))
		return named;
	/* A git folder may lie beneath any path. */
	return SELECTED_PART;
}

void selection_free(struct selection *selection)
{
	strings_free(&selection->paths);
	strings_free(&selection->protected);
}
