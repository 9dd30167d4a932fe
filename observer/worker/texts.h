/* The names, paths and addresses in the kernel's events, made readable. The agent chooses them all. */
#pragma once

#include "bpf/events.h"
#include "common/buffer.h"
#include "policy/address.h"

/* Where the start of a path is missing, this stands in its place. */
#define PATH_CUT_MARK "..."

/* The next path, which comes leaf first. A new string, as are those below. */
char *take_path(struct cursor *texts);
/* `name` as seen from `folder`. It looks at no file system, so it keeps a ".." that may follow a symlink. */
char *path_from(const char *folder, const char *name);
/* The entry of `folder` that has the last component of `name`, or the folder itself if there is none. */
char *entry_in(const char *folder, const char *name);

/* The next path and name, put together by one of those two. */
char *take_named_path(struct cursor *texts, char *(*join)(const char *folder, const char *name));

/* False if it is not an IP address. */
bool read_inet_address(const struct socket_address *raw, struct address *address, uint16_t *port);
/* A path, or "@name" with '@' for each NUL. */
char *read_unix_address(const struct socket_address *raw);
