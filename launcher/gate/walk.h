/* Opening a path as the caller sees it: from its root and its folder, with /proc/self meaning the caller. */
#pragma once

#include <limits.h>

#include "launcher/gate/handlers.h"

/* An O_PATH descriptor, or -errno. `folder` is one of the caller's, or AT_FDCWD; "" is the folder itself. */
int walk_open(struct call *call, int folder, const char *path, bool follow);
/* The path by which the jail knows an open file, or a text such as "pipe:[7]". With -ENOENT, `path` is
 * still filled, but is not a path to that file in the jail: it was removed, or lies in other mounts. */
int walk_name(struct call *call, int fd, char path[PATH_MAX]);

/* A call's path argument, copied once. */
struct path_argument {
	int folder;
	bool follow;
	char text[PATH_MAX];
};

int call_read_path(const struct call *call, const struct path_arguments *where, int at_flags,
                   struct path_argument *path);
