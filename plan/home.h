/* The jail's home.
 *
 * With the mounts layer it is a folder private to the workspace, at the real home's path, with the grants
 * mounted in it. What the user keeps in the real home is there as a stand-in that cannot be opened; all else
 * is absent, so a tool starts afresh. Without mounts, variables move the XDG folders instead. */
#pragma once

#include "plan/placements.h"

struct plan;

struct home {
	/* Where the private home is kept on the host, or NULL if the run has none. */
	char *folder;
	/* The folder that holds it, with the files that describe it. */
	char *store;
	/* $JAIL_CACHE, and the folder of home_store_copy(). All are free of symlinks. */
	char *cache, *copies;
	/* All of these end with the run. */
	bool is_fresh;
	/* What the mounts layer arranges. */
	struct placements placements;
	/* Links and files in `cache` and `copies`, on any host. */
	struct placements extras;
	/* Noted before the plan is settled. */
	struct placements substitutes;
};

/* With mounts, the jail finds these bytes at `path`, read-only. They are never written to a disk. Outside the
 * private home, and inside a granted tree, that takes a file to cover. `origin` must outlive the plan. */
void home_substitute(struct plan *plan, const char *path, const void *bytes, size_t length,
                     const char *origin);
/* Has the run store a file that the jail can read and not write, on any host, for a variable to name. `name`
 * may hold slashes. Returns the path as a new string. */
char *home_store_copy(struct plan *plan, const char *name, const void *bytes, size_t length);
/* These have the run put a folder or a symlink at `name` in $JAIL_CACHE. */
void home_folder_in_cache(struct plan *plan, const char *name);
void home_link_in_cache(struct plan *plan, const char *name, const char *target);

/* Steps of plan_make(), in order. */
void home_name_folders(struct plan *plan, const char *run_id);
void home_make_private(struct plan *plan);
void home_direct_tools(struct plan *plan);
void home_arrange(struct plan *plan);
void home_free(struct home *home);

/* Parts of home_arrange(). */
void home_close_the_users_own(struct plan *plan);
void home_restore_links(struct plan *plan);
/* Those of the well-known credentials that the real home holds. */
void home_find_credentials(const struct plan *plan, struct strings *paths);
/* A tool spells a path with $HOME, which may be a symlink. Returns a new string. */
char *home_respell(const struct plan *plan, const char *path);
/* Whether a rule lets the jail read the host's own file. */
bool home_is_granted(const struct plan *plan, const char *path);

/* What a login shell runs in place of the user's start-up files. */
#define CALLERS_PATH_VARIABLE "AGENTJAIL_PATH"
#define RESTORE_PATH "PATH=${" CALLERS_PATH_VARIABLE ":-$PATH}"
