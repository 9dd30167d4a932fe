/* wrap, unwrap, and what a shim runs. A shim is a two-line script with the command's name, in a folder that
 * the user puts first on PATH. It names no real program, so an upgrade or nvm may move that freely. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/supervisor/run.h"
#include "plan/plan.h"
#include "plan/shims.h"
#include "policy/hint.h"

#define SHIM_HEAD "#!/bin/sh\n# Made by agentjail wrap, format 1. To remove it: agentjail unwrap "
#define SHIM_SIZE_MAX ((size_t)1 << 20)

static bool is_shim(const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SHIM_SIZE_MAX);

	return read_file_at(AT_FDCWD, path, &text) == 0 && text_after(buffer_text(&text), SHIM_HEAD);
}

static int check_names(const struct strings *words, struct error *error)
{
	for (size_t i = 1; i < words->count; i++) {
		const char *name = words->items[i];
		AUTO_FREE char *quoted = shell_quote(name);

		if (!text_equals(quoted, name) || strchr(name, '/') || name[0] == '.' ||
		    text_after(name, "agentjail"))
			return FAIL(error, EINVAL,
			            "%s: give the plain name of a command on PATH, such as claude", quoted);
	}
	return 0;
}

/* The options are used in whichever folder the command is typed, and for many runs. */
static int check_options(const struct options *options, struct error *error)
{
	for (size_t i = 0; i < options->profiles.count; i++) {
		const char *profile = options->profiles.items[i];

		if (strchr(profile, '/') && profile[0] != '/' && !text_after(profile, "~/"))
			return FAIL(error, EINVAL,
			            "%s would be read from each workspace; give its whole path", profile);
	}
	return options->record
	               ? FAIL(error, EINVAL, "--record names one run's folder, so a shim cannot have it")
	               : 0;
}

static int write_shim(const char *path, const char *self, const struct options *options, struct error *error)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SHIM_SIZE_MAX);
	AUTO_FREE char *program = shell_quote(self), *shim = shell_quote(path);

	if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0 && !is_shim(path))
		return FAIL(error, EEXIST, "%s is not a shim, so it is left alone", path);
	buffer_printf(&text, SHIM_HEAD "%s\nexec %s shim %s", path_name(path), program, shim);
	for (size_t i = 0; i < options->flag_words.count; i++) {
		AUTO_FREE char *word = shell_quote(options->flag_words.items[i]);

		buffer_printf(&text, " %s", word);
	}
	buffer_printf(&text, " -- %s \"$@\"\n", path_name(path));
	int r = text.overflowed ? -EFBIG : replace_file(path, text.data, text.length, 0700);
	return r < 0 ? FAIL(error, EIO, "cannot write %s: %s", path, strerror(-r)) : 0;
}

char *shim_fault(const struct places *places, const char *name)
{
	AUTO_FREE char *folder = shims_folder(places), *shim = path_join(folder, name),
	               *real_shim = resolve_to_text(shim);
	AUTO_FREE char *first = program_find(name, getenv("PATH"), places->cwd);
	AUTO_FREE char *real_first = first ? resolve_to_text(first) : NULL;
	AUTO_FREE char *stripped = shims_strip_path(places, folder, getenv("PATH") ?: "");
	AUTO_FREE char *wrapped = program_find(name, stripped, places->cwd);

	if (!wrapped)
		return must_format("there is no %s on PATH for the shim to run", name);
	if (real_first && text_equals(real_first, real_shim))
		return NULL;
	return must_format("the shim is not first on PATH, so typing %s runs %s unconfined", name,
	                   first ?: wrapped);
}

char *shim_remedy(const struct places *places)
{
	AUTO_FREE char *folder = shims_folder(places), *quoted = shell_quote(folder);

	return must_format("end your shell's start-up file with: export PATH=%s:\"$PATH\"", quoted);
}

void shims_list(const struct places *places, struct strings *names)
{
	AUTO_FREE char *folder = shims_folder(places);
	AUTO_CLOSEDIR DIR *stream = opendir(folder);

	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		AUTO_FREE char *path = path_join(folder, entry->d_name);

		if (is_shim(path))
			strings_add(names, entry->d_name);
	}
}

int command_wrap(const struct options *options, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	bool has_fault = false;
	int r = self ? places_find(&places, error) : FAIL_ERRNO(error, "cannot find agentjail's own file");

	if (r < 0 || (r = check_names(&options->words, error)) < 0 || (r = check_options(options, error)) < 0)
		return r;
	AUTO_FREE char *folder = shims_folder(&places), *remedy = shim_remedy(&places);
	if ((r = make_directories(folder, 0700)) < 0)
		return FAIL(error, EIO, "cannot make %s: %s", folder, strerror(-r));
	for (size_t i = 1; i < options->words.count; i++) {
		AUTO_FREE char *path = path_join(folder, options->words.items[i]);

		if ((r = write_shim(path, self, options, error)) < 0)
			return r;
		AUTO_FREE char *fault = shim_fault(&places, options->words.items[i]);
		say("made %s%s%s", path, fault ? ", but " : "; in a shell that is already open, run hash -r",
		    fault ?: "");
		has_fault |= fault != NULL;
	}
	if (has_fault)
		say("%s", remedy);
	return 0;
}

int command_unwrap(const struct options *options, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };
	int r = places_find(&places, error);

	if (r < 0 || (r = check_names(&options->words, error)) < 0)
		return r;
	AUTO_FREE char *folder = shims_folder(&places);
	for (size_t i = 1; i < options->words.count; i++) {
		AUTO_FREE char *path = path_join(folder, options->words.items[i]);

		if (!is_shim(path))
			return FAIL(error, ENOENT, "%s is not wrapped: there is no shim %s", path_name(path),
			            path);
		if (unlink(path) < 0)
			return FAIL_ERRNO(error, "cannot remove %s", path);
		say("removed %s; in a shell that is already open, run hash -r", path);
	}
	return 0;
}

/* agentjail shim PATH-OF-THE-SHIM [OPTIONS] -- COMMAND */
int command_shim(const struct options *options, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };
	AUTO(strings_free) struct strings argv = { 0 };
	struct options plain = *options;

	if (!options->command || !text_equals(options->argv[1], "shim") || options->argv[2][0] != '/')
		return FAIL(error, EINVAL, "shim is for the scripts that agentjail wrap makes");
	int r = places_find(&places, error);
	if (r < 0)
		return r;
	AUTO_FREE char *folder = path_parent(options->argv[2]);
	AUTO_FREE char *stripped = shims_strip_path(&places, folder, getenv("PATH") ?: "");
	if (*stripped)
		setenv("PATH", stripped, true);
	else
		unsetenv("PATH");

	/* The variable alone is no proof of a jail: an .envrc could set it. */
	if (getenv("AGENTJAIL_RUN") && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 &&
	    prctl(PR_GET_SECCOMP) > 0) {
		execvp(options->command[0], options->command);
		int cause = errno;
		say("cannot run %s: %s", options->command[0], strerror(cause));
		return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	for (size_t i = 0; options->argv[i]; i++)
		if (i != 1 && i != 2)
			strings_add(&argv, options->argv[i]);
	plain.argv = argv.items;
	return run_command(&plain, NULL, error);
}
