#include "plan/earlier_runs.h"

#include <unistd.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/store.h"

bool has_been_workspace(const struct plan *plan, const char *folder)
{
	AUTO_FREE char *home = store_part_path(&plan->places, STORE_HOMES, store_workspace_key(folder).text);

	return access(home, F_OK) == 0;
}

/* The outermost project that holds `path`, as a new string; or NULL. */
static char *find_project(const struct plan *plan, const char *path)
{
	AUTO_FREE char *folder = path_parent(path), *git = path_join(folder, ".git");

	if (path_is_within(plan->places.home, folder))
		return NULL;
	char *outer = find_project(plan, folder);
	if (outer || !(access(git, F_OK) == 0 || has_been_workspace(plan, folder)))
		return outer;
	return take_pointer(&folder);
}

bool is_in_project(const struct plan *plan, const char *path)
{
	AUTO_FREE char *project = find_project(plan, path);

	return project;
}

size_t find_doubtful_link(const struct plan *plan, const struct resolved *resolved)
{
	for (size_t i = 0; i < resolved->links.count; i += 2) {
		AUTO_FREE char *project = find_project(plan, resolved->links.items[i]);

		if (plan_is_agent_writable(plan, resolved->links.items[i]) ||
		    (project && !path_is_beneath(resolved->path, project)))
			return i;
	}
	return resolved->links.count;
}
