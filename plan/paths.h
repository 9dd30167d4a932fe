/* Turns the paths of rules into the paths that they really name. The launcher and `attach` both use it.
 *
 * An agent can leave a symlink wherever it can write, so that the next run's grant would lead
 * somewhere else. No grant follows such a link out of the writable trees. Restrictions do follow it,
 * and the link itself is guarded. */
#pragma once

#include "plan/notes.h"
#include "policy/policy.h"

struct path_resolution {
	struct policy *policy;
	const char *workspace, *home;
	/* The rules will be enforced by name, not by inode, so they hold for a file that is made later. */
	bool is_by_name;
	struct notes *notes;
	/* Gains the symlinks that lead to granted paths, in pairs as in struct resolved. */
	struct strings *links;
};

int paths_resolve(const struct path_resolution *resolution, struct error *error);
/* Where an agent could have planted a symlink or a file: in the workspace or under any write rule. */
bool path_is_agent_writable(const struct policy *policy, const char *workspace, const char *path);
