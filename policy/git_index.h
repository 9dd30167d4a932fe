/* The paths in git's index, versions 2 to 4. Pure. */
#pragma once

#include "common/buffer.h"

#define GIT_INDEX_SIZE_MAX ((size_t)256 << 20)
/* The mode of a submodule, or of any repository that was added to another. */
#define GIT_MODE_GITLINK 0160000

struct git_index_entry {
	const char *path;
	/* As of when it was staged: the low 32 bits, and whole seconds. */
	uint32_t mode, size, modified;
};

typedef void git_index_visitor(void *context, const struct git_index_entry *entry);

/* Visits the entries up to the end, or to the first that is malformed. */
void git_index_visit(const void *bytes, size_t length, git_index_visitor *visit, void *context);
