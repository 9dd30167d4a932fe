/* A login session's cgroup belongs to root, and is shared. systemd hands out one that is neither. */
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "launcher/confine/cgroup.h"

#define SYSTEMD_RUN "/usr/bin/systemd-run"
#define SCOPE_ARGUMENT_VARIABLE "AGENTJAIL_SCOPE_ARGUMENT_"
#define SCOPE_PROFILE_VARIABLE "AGENTJAIL_SCOPE_PROFILE_"
#define SCOPE_PREFIX "agentjail-scope-"

bool cgroup_scope_is_available(const struct cgroup_tree *tree)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");
	AUTO_FREE char *manager = must_format("%s/systemd/private", geteuid() == 0 ? "/run"
	                                                            : runtime      ? runtime
	                                                                           : "");

	return tree->mount && !strstr(tree->own_name, SCOPE_PREFIX) && access(SYSTEMD_RUN, X_OK) == 0 &&
	       access(manager, W_OK) == 0;
}

char *cgroup_scope_ancestor(const struct cgroup_tree *tree)
{
	uid_t user = geteuid();

	return user == 0
	               ? must_strdup(tree->mount)
	               : must_format("%s/user.slice/user-%u.slice/user@%u.service", tree->mount, user, user);
}

static void put_word(const char *prefix, size_t index, const char *word)
{
	AUTO_FREE char *name = must_format("%s%zu", prefix, index);

	setenv(name, word, 1);
}

/* A file can be read again, and may be too long for a variable. */
static void put_piped_profiles(const struct strings *texts)
{
	struct stat status;

	for (size_t i = 0, count = 0; texts && i + 1 < texts->count; i += 2) {
		if (stat(texts->items[i], &status) == 0 && S_ISREG(status.st_mode))
			continue;
		put_word(SCOPE_PROFILE_VARIABLE, count++, texts->items[i]);
		put_word(SCOPE_PROFILE_VARIABLE, count++, texts->items[i + 1]);
	}
}

/* Some versions of systemd-run expand "$NAME" in arguments, and all copy them into the unit's
 * description and so into the journal. Variables carry them past untouched and unlogged. */
void cgroup_exec_in_scope(char *const *argv, const struct strings *profile_texts, const char *run_id)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *unit = must_format("--unit=" SCOPE_PREFIX "%s", run_id);

	if (!self)
		return;
	for (size_t i = 0; argv[i]; i++)
		put_word(SCOPE_ARGUMENT_VARIABLE, i, argv[i]);
	put_piped_profiles(profile_texts);
	execl(SYSTEMD_RUN, SYSTEMD_RUN, geteuid() == 0 ? "--system" : "--user", "--scope", "--quiet",
	      "--collect", "--property=Delegate=yes", unit, "--", self, SCOPE_MARK, (char *)NULL);
}

static void take_words(const char *prefix, struct strings *words)
{
	for (size_t i = 0;; i++) {
		AUTO_FREE char *name = must_format("%s%zu", prefix, i);
		const char *value = getenv(name);

		if (!value)
			return;
		strings_add(words, value);
		unsetenv(name);
	}
}

void cgroup_take_scope_arguments(struct strings *arguments, struct strings *profile_texts)
{
	take_words(SCOPE_ARGUMENT_VARIABLE, arguments);
	take_words(SCOPE_PROFILE_VARIABLE, profile_texts);
}
