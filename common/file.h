/* Whole reads and writes. All return 0 or -errno. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

int write_all(int fd, const void *bytes, size_t length);
/* Appends up to the end of the file. With -EFBIG, `out` holds as much as its limit allows. */
int read_all(int fd, struct buffer *out);
/* Regular files only, those of /proc and /sys included: a planted FIFO gives -EINVAL, not a hang. */
int read_file_at(int directory, const char *path, struct buffer *out);
/* Writes to a file that exists, as the kernel's control files do. */
int write_text_at(int directory, const char *path, const char *text);
/* Readers see the old content or the new, also after a crash. */
int replace_file(const char *path, const void *bytes, size_t length, mode_t mode);
/* Like mkdir -p. */
int make_directories(const char *path, mode_t mode);
/* Like rm -rf --one-file-system. It follows no symlink, and copes with any depth and mode. */
int remove_tree_at(int directory, const char *name);
