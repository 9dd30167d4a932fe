/* Reads and writes the syntax of git-config(1). Pure: it follows no include. */
#pragma once

#include "common/buffer.h"

#define GIT_CONFIG_SIZE_MAX ((size_t)4 << 20)

struct git_setting {
	/* In lower case. Empty before the first header. */
	const char *section;
	/* NULL if there is none. */
	const char *subsection;
	/* As written; git ignores its letter case. */
	const char *key;
	/* Unquoted and unescaped. NULL for a key alone, which means true. */
	const char *value;
	size_t line;
};

struct git_config {
	struct git_setting *settings;
	size_t count;
	/* The line on which reading stopped, or 0 if all was read. */
	size_t bad_line;
	char *strings;
};

/* Returns -EINVAL for what git rejects, and then holds the settings before the bad line. A NUL is
 * rejected too, although git reads past it, and a text over the limit gives -EFBIG. So after a failure,
 * assume that the rest may say anything. Free `config` in either case. */
int git_config_parse(struct git_config *config, const char *text, size_t length);
void git_config_free(struct git_config *config);

/* `name` is "section.key" or "section.subsection.key", where the subsection "*" stands for any but
 * none, and the key "*" for any. */
bool git_setting_is(const struct git_setting *setting, const char *name);
/* The last value given for the name, which is the one that git uses, or NULL. */
const char *git_config_get(const struct git_config *config, const char *name);
/* Appends the line `[section "subsection"] key = value`, which git reads back as the same setting. */
void git_setting_write(const struct git_setting *setting, struct buffer *out);
