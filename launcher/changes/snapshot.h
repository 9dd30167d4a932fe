/* What a set of files held at one moment. No symlink is followed. */
#pragma once

#include <sys/stat.h>

#include "common/buffer.h"

#define SNAPSHOT_FILE_COUNT_MAX 200000

struct snapshot_file {
	char *path;
	/* The file's bytes; or, where `is_described`, a line that changes whenever the file does. */
	struct buffer content;
	bool is_described;
	bool is_executable;
};

struct snapshot {
	/* Sorted by path, after snapshot_sort(). Folders appear only through what is in them. */
	struct snapshot_file *files;
	size_t count;
	size_t bytes_kept;
	/* There were more than SNAPSHOT_FILE_COUNT_MAX. */
	bool is_cut;
};

void snapshot_add(struct snapshot *snapshot, const char *path);
void snapshot_sort(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
