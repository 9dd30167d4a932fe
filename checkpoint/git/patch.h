/* One change, as text that `git apply` takes. */
#pragma once

#include "checkpoint/store/compare.h"

/* A larger file is only named. */
#define PATCH_FILE_SIZE_MAX ((size_t)128 << 20)

struct patch_counts {
	size_t added, removed;
	bool is_binary;
};

/* Appends the path, in quotes and with escapes where git would use them. */
void patch_append_path(struct buffer *out, const char *prefix, const char *path);
/* Whether a patch can say it. It cannot say folders, FIFOs, modes other than git's two, or what was left out.
 */
bool patch_can_express(const struct change *change);
/* `out` may be NULL, to count only. */
int patch_append(const struct store *store, const struct change *change, struct buffer *out,
                 struct patch_counts *counts);
