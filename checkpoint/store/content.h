/* From a file to an object of the store, and back. */
#pragma once

#include "checkpoint/store/tree.h"

/* Sets the node's kind, size and hash from an open regular file. The kind is NODE_TOO_LARGE if it has more
 * than `limit` bytes to keep. `known` is what was last at its path, or NULL. Returns the bytes added to
 * the store, or -errno. */
int64_t content_save(struct store *store, int fd, uint64_t limit, const struct node *known,
                     struct node *node);
/* Into an empty file, open for reading and writing. */
int content_restore(const struct store *store, const struct node *node, int fd);
/* Into an empty buffer. A node without content gives nothing. */
int content_load(const struct store *store, const struct node *node, struct buffer *out);
