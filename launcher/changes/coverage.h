/* Which files the guard looks at. */
#pragma once

#include "launcher/changes/snapshot.h"
#include "plan/plan.h"

/* A working tree or a git folder in the workspace. */
struct repository_place {
	struct entry entry;
	bool is_git_folder, is_by_chance;
	char path[];
};

/* Adds what the policy's rules name, and the settings and hooks of every repository in the workspace.
 * `places` holds those that an earlier call found, and gains the new ones. */
void coverage_add(struct snapshot *snapshot, const struct plan *plan, struct table *places);
