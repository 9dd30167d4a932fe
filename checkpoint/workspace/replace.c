#include "checkpoint/workspace/replace.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "checkpoint/store/content.h"
#include "checkpoint/workspace/folder.h"
#include "common/cleanup.h"

/* Someone may have saved the file since the present was scanned. */
static int check_still_saved(struct store *store, int parent, const char *name, const struct node *now)
{
	struct stat status;

	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	if (now &&
	    (stamp_equals(stamp_of(&status), now->stamp) || (!S_ISREG(status.st_mode) && !node_is_file(now))))
		return 0;
	/* Removing one of its hard links moves the ctime too. */
	AUTO_CLOSE int fd = node_is_file(now) ? folder_open_file(parent, name, &status) : -1;
	struct node found = { .mode = status.st_mode & ALLPERMS, .size = (uint64_t)status.st_size };
	if (fd < 0 || content_save(store, fd, now->size, now, &found) < 0)
		return -ESTALE;
	return node_equals(&found, now) ? 0 : -ESTALE;
}

static int make_temporary(const struct store *store, int parent, const char *name, const struct node *node)
{
	AUTO(buffer_free) struct buffer target = BUFFER_UP_TO(PATH_MAX);
	int r;

	if (node->kind == NODE_FIFO)
		return mkfifoat(parent, name, node->mode) < 0 ? negative_errno() : 0;
	if (node->kind == NODE_LINK) {
		r = content_load(store, node, &target);
		return r >= 0 && symlinkat(buffer_text(&target), parent, name) < 0 ? negative_errno() : r;
	}
	int fd = openat(parent, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return negative_errno();
	r = content_restore(store, node, fd);
	if (r >= 0 && fchmod(fd, node->mode) < 0 && errno != EPERM && errno != ENOTSUP)
		r = negative_errno();
	return close(fd) < 0 && r >= 0 ? negative_errno() : r;
}

int replace_remove(struct store *store, int parent, const char *name, const struct node *now)
{
	int r = check_still_saved(store, parent, name, now);

	return r >= 0 && unlinkat(parent, name, 0) < 0 && errno != ENOENT ? negative_errno() : r;
}

int replace_with(struct store *store, int parent, const char *name, const struct node *now,
                 const struct node *wanted, const char *temporary)
{
	int r = make_temporary(store, parent, temporary, wanted);

	if (r >= 0 && (r = check_still_saved(store, parent, name, now)) >= 0 &&
	    renameat(parent, temporary, parent, name) < 0)
		r = negative_errno();
	if (r < 0)
		unlinkat(parent, temporary, 0);
	return r;
}
