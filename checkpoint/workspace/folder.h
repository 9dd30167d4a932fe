/* Opening what a jail may have closed to its owner. Nothing here follows a symlink. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* An open folder, whose mode may have been widened for the time being. */
struct folder {
	int fd;
	/* What folder_close() leaves it with. */
	mode_t mode;
	bool must_set_mode;
};

#define FOLDER_CLOSED ((struct folder){ .fd = -1 })

/* Opens `name` in `parent`, or with a NULL name the O_PATH descriptor `parent` itself. `seen` is the
 * mode that the caller saw, and `needed` the owner's bits that it needs. */
int folder_open(struct folder *folder, int parent, const char *name, mode_t seen, mode_t needed);
void folder_close(struct folder *folder);
/* Opens a regular file for reading, and fills `status`. Gives -ESTALE if it is something else by now. */
int folder_open_file(int folder, const char *name, struct stat *status);
