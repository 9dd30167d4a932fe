/* Paths as strings. Nothing here looks at a file system. */
#pragma once

#include <stdbool.h>

/* Whether `path` is `tree` or lies beneath it. Both are absolute, with no ".", ".." or "//". */
bool path_is_within(const char *path, const char *tree);
/* The same, but false for the tree itself. */
bool path_is_beneath(const char *path, const char *tree);
/* As strcmp(), but all that lies beneath a folder comes straight after it. */
int path_compare(const char *a, const char *b);
bool path_is_dot_entry(const char *name);
/* The last component. */
const char *path_name(const char *path);

/* These return a new string. path_join() returns `name` alone if that is absolute. */
char *path_join(const char *directory, const char *name);
char *path_parent(const char *path);
/* With "~" for `home`, which may be NULL. */
char *path_abbreviate(const char *path, const char *home);

/* "/proc/self/fd/N": how to hand an O_PATH descriptor to a call that takes only a path. */
struct fd_path {
	char text[32];
};
struct fd_path path_of_fd(int fd);
