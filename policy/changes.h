/* What counts as a change to a protected file, and how it is shown. Pure. */
#pragma once

#include "common/buffer.h"

/* Ordinary work rewrites some files that can also name programs to run. Only a part of those counts. */
enum watched_kind {
	WATCHED_PLAIN,
	/* A file that an agent's add-on names: see settings.h. */
	WATCHED_AGENT_SETTINGS,
	WATCHED_GIT_CONFIG,
	/* Of a repository that the run cloned or made, which is bound to name its remote. */
	WATCHED_NEW_GIT_CONFIG,
	WATCHED_GIT_COMMONDIR,
};

struct version {
	/* The file's bytes; or, where `is_described`, a line on what it is. */
	struct buffer content;
	bool is_described, is_executable;
};

struct file_change {
	const char *path;
	enum watched_kind role;
	bool is_added, is_removed;
	/* NULL where there was no file, or its content is not known. */
	const struct version *before, *after;
};

/* Whether the change can steer anything. If so, appends its diff to `diff`, unless that is NULL. */
bool changes_judge(const struct file_change *change, struct buffer *diff);

/* Appends the settings that could name a program. False if the text is no git config. */
bool changes_extract_git_config(enum watched_kind role, const char *bytes, size_t length, struct buffer *out);

/* Appends a unified diff with no context, with control characters made visible. */
void changes_diff(const char *path, const struct buffer *old, const struct buffer *new, struct buffer *out);
