/* What counts as a change to a protected file, and how it is shown. */
#pragma once

#include "common/buffer.h"

/* Ordinary work rewrites a repository's config, which can also name programs to run. If `path` is such
 * a file and git can read it, appends the settings that could, and returns true. */
bool changes_extract_git_config(const char *path, const char *bytes, size_t length, struct buffer *out);

/* Appends a unified diff with no context, with control characters made visible. */
void changes_diff(const char *path, const struct buffer *old, const struct buffer *new, struct buffer *out);
