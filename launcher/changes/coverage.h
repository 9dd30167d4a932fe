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

/* What lasts from the first snapshot to the second. */
struct coverage {
	/* Of struct repository_place. */
	struct table places;
	/* Paths in the workspace that git's settings or a watched symlink led to at the start. */
	struct strings reached;
	/* What the search at the start found for hard_links_separate(). */
	struct strings install_markers;
	/* Search all of the workspace for repositories, not only its first folders. */
	bool is_thorough;
	/* The latest search left some folders out. */
	bool is_search_cut;
};

/* Adds what the policy's rules name, and the settings and hooks of every repository in the workspace. */
void coverage_add(struct coverage *coverage, struct snapshot *snapshot, const struct plan *plan);
void coverage_free(struct coverage *coverage);
