/* What the files of this folder share while they work on one tool. */
#pragma once

#include "common/resolve.h"
#include "plan/plan.h"
#include "policy/tools/cleaner.h"

/* No format takes this, so the tool stops rather than go on with its defaults. */
#define WITHHELD_FILE "] agentjail withheld this file\n"

struct job {
	struct plan *plan;
	enum tool_id id;
	const struct tool *tool;
	/* From the files and variables that no jail of this run can write. */
	struct setting_list trusted;
	/* The real paths of the files, of all tools, whose copies lack a secret. */
	struct strings *originals;
	/* The hosts, of all tools, that are to stay refused. */
	struct strings *fallbacks;
	/* In pairs: the real path of each included file, then the path that now leads to it. */
	struct strings included;
	size_t missing_count;
	/* The copy that `variable` is to name. git reads two files, and the variable replaces both. */
	const char *variable;
	struct buffer joined;
};

/* Where settings come from: a file, or the environment. */
struct source {
	struct job *job;
	/* As the tool spells it. NULL for the environment. */
	const char *path;
	struct resolved resolved;
	/* For notes. */
	char *name;
	/* No jail of this run can have chosen it or what it says. */
	bool is_trusted;
	/* The grant by which the jail reads the real file anyway, or NULL. */
	const struct rule *reader;
	/* The tool reads the real file, so the files that it includes must be found at their own paths. */
	bool is_read_in_place;
	/* A jail may have named this file, to learn what it holds. */
	bool is_bait;
	unsigned depth;
	struct cleaner cleaner;
};

/* source.c */
/* False if there is no such file. */
bool source_find(struct source *source, struct job *job, const char *path);
void source_of_variables(struct source *source, struct job *job, bool is_trusted);
/* Fills the cleaner's copy. On failure it says why in a note. */
bool source_clean(struct source *source, enum format format);
/* Allows or names what the settings lead to, and moves them to the job. */
void source_finish(struct source *source);
void source_free(struct source *source);
/* The built-in profiles open some of these files for `attach`, which cannot give copies. */
void source_withdraw_grant(struct source *source);
/* Puts the copy at the file's own path. Without mounts, the gate is asked only if `is_needed`. */
void source_cover(struct source *source, const char *path, bool is_needed);
/* A folder that a setting opens may hold the very file that the secrets were withheld from. */
void hide_originals(struct plan *plan, const struct strings *originals);
void withdraw_rule(struct policy *policy, const struct rule *rule);
/* The jail has this secret anyway, so there is nothing to name or to put back. */
void setting_forget_secret(struct setting *setting);
bool is_hidden_by_user(const struct plan *plan, const char *path);

/* files.c */
/* A path as in a profile, with HOME, the XDG folders and `environment`. A new absolute path, or NULL. */
char *expand_place(const struct plan *plan, const char *text, bool as_pattern, char *const *environment);
/* The last value of a key that matches, among the settings that no jail can write; or NULL. */
const char *find_trusted(const struct job *job, const char *patterns);
/* Adds the files that a glob(3) pattern matches, in order. */
void find_matches(const char *pattern, struct strings *paths);
void apply_files(struct job *job);

/* includes.c */
void follow_include(struct source *source, struct setting *setting);
void apply_repository_settings(struct job *job);

/* grants.c */
/* "~/x", "$HOME/x" and "/x" as a new string; NULL for anything else. */
char *absolute_setting_path(const struct plan *plan, const char *value);
void grant_named_path(struct source *source, const char *key, const char *value);
/* git passes over a hook whose symlink leads nowhere, and the commit goes unchecked. */
void grant_linked_entries(struct source *source, const char *key, const char *path);
/* Opens what a setting of any role names. It may change what the jail gets. */
void grant_for_setting(struct source *source, struct setting *setting);

/* hosts.c */
void allow_named_hosts(struct source *source);
/* Notes the public registry to which the tool would turn for want of a login. */
void find_fallback(struct job *job);
void refuse_fallbacks(struct plan *plan, const struct strings *hosts);

/* unapplied.c */
void name_unapplied_files(struct plan *plan);

/* signing.c */
int lead_to_gpg_agent(struct job *job, struct error *error);
void note_signing(struct job *job);
