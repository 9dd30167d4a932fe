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

static inline int mount_make_read_only(int tree)
{
	uint64_t attributes[4] = { ATTRIBUTE_READ_ONLY };
	long r = syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | TREE_RECURSIVE, attributes,
	                 sizeof(attributes));

	return r < 0 ? negative_errno() : 0;
}

/* A detached copy of the tree at `place`. It takes time for each mount beside that tree, too. */
static inline int mount_clone(int place, bool read_only)
{
	AUTO_CLOSE int tree = (int)syscall(SYS_open_tree, place, "",
	                                   TREE_CLONE | TREE_RECURSIVE | O_CLOEXEC | AT_EMPTY_PATH);
	int r = tree < 0 ? negative_errno() : read_only ? mount_make_read_only(tree) : 0;

	return r < 0 ? r : take_fd(&tree);
}

/* The same for `name` in a folder, without the mounts beneath it. */
static inline int mount_clone_alone(int folder, const char *name)
{
	int tree = (int)syscall(SYS_open_tree, folder, name, TREE_CLONE | O_CLOEXEC);

	return tree < 0 ? negative_errno() : tree;
}

static inline int mount_attach(int tree, int target)
{
	return syscall(SYS_move_mount, tree, "", target, "", MOVE_FROM_FD | MOVE_TO_FD) < 0 ? negative_errno()
	                                                                                    : 0;
}
