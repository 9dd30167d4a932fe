/* What a set of files held at one moment. No symlink is followed, and no content is parsed.
 *
 * A first snapshot has a stamp for every file, and the content of as many as is cheap. A second has only
 * the files that may differ from the first. */
#pragma once

#include "common/memory.h"
#include "common/stamp.h"
#include "common/table.h"
#include "policy/changes.h"

#define SNAPSHOT_FILE_COUNT_MAX 200000

/* Why some files are looked at. It outlives them. */
struct origin {
	/* The watched file or folder. */
	char *path;
	enum watched_kind role;
	/* It lies in a git folder, which is `git_folder` unless that is the workspace's own. */
	bool is_git;
	char *git_folder;
	/* Nothing but the search of the workspace found it, so only a new ctime says that it is new. */
	bool is_by_chance;
	/* fnmatch(3) patterns for what is left out beneath it. */
	struct strings inert;
	struct origin *next;
};

struct snapshot_file {
	struct entry entry;
	const struct origin *origin;
	struct stamp stamp;
	/* NULL if it was not kept. */
	struct version *version;
	bool is_stamp_trusted;
	/* The second snapshot came upon it. */
	bool is_still_there;
	char path[];
};

struct snapshot {
	struct table files;
	/* The first snapshot, if this is the second. */
	struct snapshot *before;
	struct origin *origins;
	/* Paths that an origin covers, so that a wider one leaves them out. */
	struct table covered;
	/* Origins and their folders that are not there, so that nothing beneath them is looked for. */
	struct table absent;
	int64_t started_ns;
	/* The last one that was found to keep its ctimes well, or 0. */
	dev_t reliable_device;
	size_t bytes_kept, folder_files_kept;
	/* There were more than SNAPSHOT_FILE_COUNT_MAX. */
	bool is_cut;
};

void snapshot_begin(struct snapshot *snapshot, struct snapshot *before);
/* Returns NULL if the path has an origin already. The caller fills the rest in. */
struct origin *snapshot_add_origin(struct snapshot *snapshot, const char *path);
/* Adds the origin's file, or all that is in its folder. */
void snapshot_add(struct snapshot *snapshot, const struct origin *origin);
/* The same, for an origin that lies in an open folder. */
void snapshot_add_in(struct snapshot *snapshot, const struct origin *origin, int folder);
/* Adds the origins that came after `last_added`, which may be NULL, but for those in git folders. */
void snapshot_add_origins(struct snapshot *snapshot, const struct origin *last_added);
struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *path);
void snapshot_free(struct snapshot *snapshot);
