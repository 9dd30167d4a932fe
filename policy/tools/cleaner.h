/* Makes the jail's copy of a file of settings. Pure.
 *
 * A reader for each format finds the keys and values, asks cleaner_judge() about each, and writes what is
 * kept. Nothing reaches the copy unjudged, so comments go too: people leave old tokens in them. */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"
#include "policy/tools/tools.h"

#define SETTINGS_SIZE_MAX ((size_t)1 << 20)
#define SETTING_COUNT_MAX 20000
#define SETTING_KEY_MAX 1024
#define SETTING_VALUE_MAX 32768
#define SETTING_DEPTH_MAX 32

struct setting {
	/* Nested keys are joined by ".". */
	char *key;
	/* The user's, with variables expanded. */
	char *value;
	/* The jail's, or NULL if it is left out. */
	char *kept;
	enum role role;
	/* All or part of the value was withheld as a secret. */
	bool has_secret;
	/* The same for the settings of one table, mapping or element. */
	size_t group;
};

struct setting_list {
	struct setting *items;
	size_t count;
};

struct cleaner {
	const struct tool *tool;
	/* For ${NAME} in values. NULL where the file's author may not learn them. */
	char *const *variables;
	/* The jail's own variables. May be NULL. */
	char *const *passed;
	/* Where the file really lies, for git's conditions that are relative to it. May be NULL. */
	const char *folder;
	/* If set, may replace the `kept` of each setting that is not left out. */
	void (*adapt)(void *context, struct setting *setting);
	void *context;

	struct buffer copy;
	struct setting_list settings;
	/* The copy means something else than the file, or the file's comments mention a secret. */
	bool differs;
	/* Lines that the tool itself passes over were left out. This is the first, or 0. */
	size_t skipped_line;
	/* After a failure: the line that was not understood. */
	size_t line;
	size_t group, group_count;
	bool is_over_limit;
};

/* Returns -EINVAL for a text that is not understood, or -EFBIG for one over a limit above. Then the copy
 * must not be used. */
int cleaner_run(struct cleaner *cleaner, enum format format, const char *text, size_t length);
void cleaner_free(struct cleaner *cleaner);
void setting_list_free(struct setting_list *list);

/* Returns NULL if the setting is left out, `value` itself if it is unchanged, or else its new value. */
const char *cleaner_judge(struct cleaner *cleaner, const char *key, const char *value);
/* The same where only `name`, a part of the key, says what the value is. */
const char *cleaner_judge_named(struct cleaner *cleaner, const char *key, const char *name,
                                const char *value);

/* The readers. `text` has no NUL and no byte order mark, and may be cut up. */
bool clean_git(struct cleaner *cleaner, char *text);
bool clean_npmrc(struct cleaner *cleaner, char *text);
bool clean_yarnrc(struct cleaner *cleaner, char *text);
bool clean_pip(struct cleaner *cleaner, char *text);
bool clean_go_env(struct cleaner *cleaner, char *text);
bool clean_properties(struct cleaner *cleaner, char *text);
bool clean_keywords(struct cleaner *cleaner, char *text);
bool clean_script(struct cleaner *cleaner, char *text);
bool clean_toml(struct cleaner *cleaner, char *text);
bool clean_yaml(struct cleaner *cleaner, char *text);
bool clean_xml(struct cleaner *cleaner, char *text);

/* For the readers: a string as JSON, TOML and Java spell it. */
void append_quoted(struct buffer *out, const char *text);
/* Takes the escape that follows a backslash at *text. False if those formats do not all know it. */
bool append_unescaped(struct buffer *out, const char **text);
