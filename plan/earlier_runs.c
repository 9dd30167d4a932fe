#include "plan/earlier_runs.h"

#include <unistd.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/store.h"
#include "common/text.h"

void remember_written_folders(const struct plan *plan)
{
	AUTO_FREE char *caches = path_parent(plan->home.cache);

	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if ((rule->key != KEY_WRITE && rule->key != KEY_STATE) ||
		    !plan_is_writable_outside(plan, rule->value))
			continue;
		if (text_equals(rule->value, plan->workspace) ||
		    (path_is_beneath(rule->value, plan->places.home) && !path_is_within(rule->value, caches)))
			store_mark(&plan->places, STORE_WRITTEN, rule->value);
	}
}

static bool is_written(const struct plan *plan, const char *folder)
{
	AUTO_FREE char *mark = store_mark_path(&plan->places, STORE_WRITTEN, folder);

	return access(mark, F_OK) == 0;
}

static bool is_work_tree(const struct plan *plan, const char *folder)
{
	AUTO_FREE char *git = path_join(folder, ".git");

	(void)plan;
	return access(git, F_OK) == 0;
}

/* The innermost, as a new string; or NULL. */
static char *find_above(const struct plan *plan, const char *path,
                        bool (*is_wanted)(const struct plan *, const char *))
{
	AUTO_FREE char *folder = path_parent(path);

	if (path_is_within(plan->places.home, folder))
		return NULL;
	return is_wanted(plan, folder) ? take_pointer(&folder) : find_above(plan, folder, is_wanted);
}

bool was_writable(const struct plan *plan, const char *path)
{
	AUTO_FREE char *folder = find_above(plan, path, is_written);

	return folder;
}

bool is_in_work_tree(const struct plan *plan, const char *path)
{
	AUTO_FREE char *folder = find_above(plan, path, is_work_tree);

	return folder;
}

bool has_doubtful_link(const struct plan *plan, const struct resolved *resolved)
{
	for (size_t i = 0; i < resolved->links.count; i += 2) {
		AUTO_FREE char *folder = find_above(plan, resolved->links.items[i], is_written);

		if (folder && !path_is_beneath(resolved->path, folder))
			return true;
	}
	return plan_find_writable_link(plan, resolved);
}
