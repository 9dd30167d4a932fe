/* The developer tools whose settings the jail gets: where each keeps them, and what its keys mean. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum tool_id {
	TOOL_GIT,
	TOOL_NPM,
	TOOL_BERRY,
	TOOL_PIP,
	TOOL_UV,
	TOOL_GO,
	TOOL_CARGO,
	TOOL_MAVEN,
	TOOL_GRADLE,
	TOOL_GH,
	TOOL_SSH,
	TOOL_GPG,
	TOOL_COUNT,
};

/* A key has the first role that lists it. One with none is secret if its name sounds so. */
enum role {
	ROLE_NONE,
	ROLE_SECRET,
	/* Left out in silence: the jail has a cache or the like of its own. */
	ROLE_REPLACED,
	/* Left out, and named: it cannot work in the jail. */
	ROLE_UNFIT,
	/* A path that the tool writes. Unfit, unless the jail may write there. */
	ROLE_OUTPUT,
	/* URLs or folders that packages come from. */
	ROLE_REGISTRY,
	/* Patterns of module paths that Go fetches straight from their hosts. */
	ROLE_CODE_HOST,
	ROLE_PROXY,
	/* Another file of settings. */
	ROLE_INCLUDE,
	/* A file or folder that the tool reads. */
	ROLE_PATH,
	/* The path of an ssh key, of which the jail gets the public half. */
	ROLE_SSH_KEY,
	/* Only sounds secret. */
	ROLE_PLAIN,
	ROLE_COUNT,
};

enum format {
	FORMAT_GIT,
	FORMAT_NPMRC,
	FORMAT_YARNRC,
	FORMAT_PIP,
	FORMAT_GO_ENV,
	FORMAT_PROPERTIES,
	/* A keyword and its arguments on each line, as for ssh and gpg. */
	FORMAT_KEYWORDS,
	FORMAT_TOML,
	FORMAT_YAML,
	FORMAT_XML,
	/* A program, which has no keys: it is kept whole or not at all. */
	FORMAT_SCRIPT,
};

/* Lists of patterns have spaces between them. "*" matches anything; letter case and the characters
 * "-_." are ignored, so that one pattern serves a file's key and a variable's name. */
struct tool {
	const char *name;
	const char *keys[ROLE_COUNT];
	/* Keys whose absence is an error, and which are emptied instead. */
	const char *required;
	/* The variables that hold settings, spelled exactly. In "PREFIX_*", the rest of the name is the key.
	 */
	const char *variables;
	/* The tool replaces ${NAME} in values. */
	bool expands;
	/* Its folder lies in $JAIL_CACHE even where the jail has a home. */
	bool is_always_moved;
	/* The built-in profile that brings the tool's settings. */
	const char *profile;
};

/* Who reads a file at its usual path whatever the variables say. It matters only without mounts. */
enum settings_reader {
	READER_NONE,
	READER_ALWAYS,
	READER_YARN,
	READER_CARGO,
};

struct tool_file {
	enum tool_id tool;
	enum format format;
	/* As in a profile. */
	const char *path;
	/* Names the file, outside the jail and in it. */
	const char *variable;
	/* The folder in $JAIL_CACHE where the tool looks for it, if its own is moved. */
	const char *moved;
	enum settings_reader reader;
	/* Stands in for a file that cannot be cleaned, where a syntax error would not stop the tool. */
	const char *stop;
	/* Comes before the user's settings. */
	const char *preamble;
	/* A login writes a token into the file, in place. So the jail never gets the real one. */
	bool takes_logins;
	/* The jail gets no copy: the file is the system's, or holds nothing but credentials. */
	bool is_only_read;
	/* It lies in a tree that the jail reads, where a built-in rule hides it. */
	bool is_in_toolchain;
	/* It may well lie in the workspace of another run, so it opens nothing. */
	bool is_in_project;
};

/* Replaces a registry that has to be withheld, so that its packages are not sought in a public one. */
#define WITHHELD_REGISTRY "https://withheld-by-agentjail.invalid/"

extern const struct tool tools[TOOL_COUNT];
extern const struct tool_file tool_files[];
extern const size_t tool_file_count;

/* Whether one of the patterns, which may be NULL, matches the key. */
bool key_matches(const char *key, const char *patterns);
enum role tool_role(const struct tool *tool, const char *key);
/* If NAME=VALUE is one of the tool's settings, where in the name its key starts. Else NULL. */
const char *tool_key_of_variable(const struct tool *tool, const char *assignment);
