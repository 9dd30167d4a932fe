/* Symlinks that led to a grant, such as ~/.gitconfig or /tmp/tools/bin/claude, should still lead there. */
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "plan/plan.h"

/* With ~/.config a symlink to a folder that is not granted, tools could make nothing in it. So the jail gets
 * a folder of its own there, with a link to each granted thing that lies in the real one. */
static void link_parts(struct plan *plan, const char *link, const char *real)
{
	struct placements *list = &plan->home.placements;
	AUTO(strings_free) struct strings parts = { 0 };

	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].kind == PLACE_GRANT)
			strings_add(&parts, list->items[i].path);
	for (size_t i = 0; i < plan->links.count; i += 2)
		strings_add(&parts, plan->links.items[i]);
	for (size_t i = 0; i < plan->policy.count; i++)
		if (plan->policy.rules[i]->key == KEY_READ)
			strings_add(&parts, plan->policy.rules[i]->value);
	for (size_t i = 0; i < parts.count; i++) {
		if (!path_is_beneath(parts.items[i], real))
			continue;
		AUTO_FREE char *path = path_join(link, parts.items[i] + strlen(real) + 1);
		if (!placements_have_beneath(list, path))
			placements_add_link(list, path, parts.items[i]);
	}
}

void home_restore_links(struct plan *plan)
{
	const char *home = plan->places.home;

	for (size_t i = 0; i < plan->links.count; i += 2) {
		const char *link = plan->links.items[i];

		if (!policy_find_covering(&plan->policy, KEY_PRIVATE, link) ||
		    placements_have(&plan->home.placements, link))
			continue;
		bool is_dotted =
		        plan->home.folder && path_is_beneath(link, home) && link[strlen(home) + 1] == '.';
		AUTO_FREE char *real = is_dotted ? resolve_to_text(link) : NULL;

		if (real && !home_is_granted(plan, real) && !placements_have(&plan->home.placements, real))
			link_parts(plan, link, real);
		else
			placements_add_link(&plan->home.placements, link, plan->links.items[i + 1]);
	}
}
