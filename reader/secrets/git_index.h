/* The files that git tracks, from its index: see gitformat-index(5). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tracked_file {
	/* From the top of the working tree. */
	const char *path;
	/* The low 32 bits, as of when it was staged. */
	uint32_t size;
};

/* Calls `take` for each regular file. `id_size` is 20, or 32 in a SHA-256 repository. Returns false if
 * the index is damaged or of an unknown version; the files before that point have been taken. */
bool git_index_read(const char *bytes, size_t length, size_t id_size,
                    void (*take)(void *context, const struct tracked_file *file), void *context);
