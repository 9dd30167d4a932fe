/* Bind mounts by descriptor, so that no path is looked up twice. glibc before 2.36 has no wrappers. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/error.h"

enum {
	TREE_CLONE = 1,
	TREE_RECURSIVE = 0x8000,
	ATTRIBUTE_READ_ONLY = 1,
	MOVE_FROM_FD = 0x4,
	MOVE_TO_FD = 0x40,
};

/* A detached copy of the tree at `name` in `directory`, or at `directory` itself if `name` is "". */
static inline int mount_clone(int directory, const char *name, bool read_only)
{
	uint64_t attributes[4] = { ATTRIBUTE_READ_ONLY };
	AUTO_CLOSE int tree = (int)syscall(SYS_open_tree, directory, name,
	                                   TREE_CLONE | TREE_RECURSIVE | O_CLOEXEC | AT_EMPTY_PATH);

	if (tree < 0 || (read_only && syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | TREE_RECURSIVE,
	                                      attributes, sizeof(attributes)) < 0))
		return negative_errno();
	return take_fd(&tree);
}

static inline int mount_attach(int tree, int target)
{
	return syscall(SYS_move_mount, tree, "", target, "", MOVE_FROM_FD | MOVE_TO_FD) < 0 ? negative_errno()
	                                                                                    : 0;
}
