/* What the parts of the mounts layer share. */
#pragma once

#include "launcher/confine/mount_api.h"
#include "plan/plan.h"

struct mounts {
	const struct plan *plan;
	const char *staging_path;
	/* A tmpfs for stand-ins and copies, mounted when first needed. */
	int staging;
	bool in_user_namespace;
	struct error *error;
};

/* A detached copy of the tree at `path`, with the mounts in it; or an error code. */
int mounts_clone_path(const char *path, bool read_only);
/* Takes over `tree`, which may be an error code. */
int mounts_attach(struct mounts *mounts, int tree, const char *path);

/* mounts_staging.c */
int staging_add_file(struct mounts *mounts, const char *name, const void *bytes, size_t length);
/* Makes what the plan's placements and hidden paths need, then makes the whole read-only. */
int staging_finish(struct mounts *mounts);
/* Changes the current folder. */
int staging_cover_hidden(const struct mounts *mounts, size_t index);
/* These return a detached mount, or an error code. */
int staging_clone(const struct mounts *mounts, const char *name);
int staging_clone_placement(const struct mounts *mounts, size_t index);

/* mounts_private.c */
struct sources {
	/* For each placement, a descriptor or an error code. */
	int *trees;
	size_t count;
};
/* Before the hidden paths are covered, since the private home is kept in one. */
int private_clone_own(struct mounts *mounts, struct sources *sources);
int private_mount_all(struct mounts *mounts, struct sources *sources);
void sources_free(struct sources *sources);
/* Makes the entry for a placement in a fresh tmpfs. Missing folders on the way get `folder_mode`. */
int private_make_entry(int root, const char *path, const struct placement *placement, mode_t folder_mode);
