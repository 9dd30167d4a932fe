/* Opening a path as the caller sees it: from its root and its folder, with /proc/self meaning the caller. */
#pragma once

#include <limits.h>

#include "launcher/gate/core/call.h"

/* An O_PATH descriptor, or -errno. `folder` is one of the caller's, or AT_FDCWD; "" is the folder itself. */
int caller_path_open(struct call *call, int folder, const char *path, bool follow);
/* The path by which the jail knows an open file, or a text such as "pipe:[7]". With -ENOENT, `path` is
 * still filled, but is not a path to that file in the jail: it was removed, or lies in other mounts. */
int caller_path_of(struct call *call, int fd, char path[PATH_MAX]);

/* Where a call has its path. Arguments count from 1, so that 0 means none. */
struct path_arguments {
	/* The folder that a relative path starts from; with no `path`, the file itself. */
	uint8_t folder;
	uint8_t path;
	/* AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH, or for open() its own flags. */
	uint8_t flags;
	bool no_follow;
};

/* A call's path argument, copied once. */
struct path_argument {
	int folder;
	bool follow;
	char text[PATH_MAX];
};

int call_read_path(const struct call *call, const struct path_arguments *where, int at_flags,
                   struct path_argument *path);
/* After -EACCES: the path as a new string, if it leads into a folder that cannot be searched, such as the
 * cover of a hidden one. Else NULL. It is only fit for a refusal. */
char *caller_path_behind_closed_folder(struct call *call, const struct path_argument *path);
