/* The user's tool settings, without their secrets. policy/tools/tools.c lists the files and keys.
 *
 * The jail gets a cleaned copy of each file. With the mounts layer it lies at the file's own path. Without,
 * a variable leads the tool to it, and where no variable does, the gate opens the copy in the file's stead.
 *
 * What a setting names, a registry or a file, is allowed only if no jail of this run could have written the
 * setting. Otherwise it is named in a note. */
#pragma once

#include "common/error.h"
#include "policy/tools/logins.h"

struct plan;

struct tool_settings {
	/* What was withheld, for the broker to put back. */
	struct registry_credentials credentials;
	/* The files of certificates that they name, for the broker to trust too. */
	struct strings authorities;
	/* For the gate, in pairs: the path at which a tool looks, then the text that it gets. */
	struct strings served;
	/* Where the settings put these, or NULL. */
	char *git_excludes, *pnpm_store;
};

/* A step of plan_make(), once it is known whether the jail has a home. */
int plan_apply_settings(struct plan *plan, struct error *error);
void tool_settings_free(struct tool_settings *settings);
