/* What lies in the jail's private folders when the command starts.
 *
 * A private folder is writable, and Landlock extends that right to everything mounted beneath it. So nothing
 * of the host's is there unless it is granted, and a tree that may only be read is a read-only mount. */
#pragma once

#include <sys/types.h>

#include "common/table.h"
#include "policy/policy.h"

/* Of several at one path, the first in this order counts. */
enum placement_kind {
	/* An empty folder that ends with the run. */
	PLACE_TEMPORARY,
	/* The private home, or a part of it inside a granted tree. */
	PLACE_OWN,
	/* A read-only file with the given content. */
	PLACE_COPY,
	/* The host's own file or tree. */
	PLACE_GRANT,
	PLACE_LINK,
	/* A read-only folder that can be passed through but not listed, on the way to other placements. */
	PLACE_PASSAGE,
	/* A read-only stand-in that cannot be opened. */
	PLACE_CLOSED,
	/* A file or folder that only its mode guards. It costs no mount, and stands for nothing of the
	 * user's. */
	PLACE_STUB,
};

/* Where a placement's entry, or the point to mount it on, is made. */
enum ground {
	/* It is there already: in a granted tree, or outside all private folders. */
	GROUND_HOST,
	GROUND_TEMPORARY,
	GROUND_PASSAGE,
	/* In a folder that outlives the run, and that earlier jails could write. */
	GROUND_DISK,
};

struct placement {
	enum placement_kind kind;
	/* As the jail sees it. */
	char *path;
	/* The type; for a stub, the permissions too. 0 for a grant, which may not exist until the run starts.
	 */
	mode_t mode;
	bool is_read_only;
	/* Of a file, or a symlink's target. */
	char *content;
	size_t length;
	const char *origin;

	enum ground ground;
	/* On GROUND_PASSAGE, the index of the outermost passage. */
	size_t passage;
	/* On GROUND_DISK and for PLACE_OWN: the host's path, of which jails may have changed all but the
	 * first `trusted_length` bytes. */
	char *disk_path;
	size_t trusted_length;
};

struct placements {
	struct placement *items;
	size_t count;
	/* The paths that are placed, and those that lead to one. */
	struct table marks;
};

/* The result is valid until the next addition. `origin` must outlive the list. */
struct placement *placements_add(struct placements *list, enum placement_kind kind, const char *path,
                                 const char *origin);
void placement_set_content(struct placement *placement, const void *bytes, size_t length);
void placements_add_link(struct placements *list, const char *path, const char *target);
/* As though something were placed in the folder. */
void placements_keep_way_into(struct placements *list, const char *folder);
/* These two ignore what is closed, since no passage need lead there. */
bool placements_have(const struct placements *list, const char *path);
bool placements_have_beneath(const struct placements *list, const char *folder);

/* Sorts the list so that each follows what it lies in, finds each one's ground, and drops the needless.
 * `home` is the path of the outermost PLACE_OWN, and `folder` is where that is kept. */
void placements_arrange(struct placements *list, const char *home, const char *folder);
void placements_free(struct placements *list);
