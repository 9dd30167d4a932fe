/* The programs that the user has put on PATH, in their home. A shell passes over a folder that is closed, and
 * without a word runs the system's program of that name. So they are opened, with the code that was installed
 * beside them, but not the folder around them, where credentials may lie.
 *
 * An earlier jail may have shaped a project. There a symlink must stay inside, and only programs are opened.
 */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/earlier_runs.h"
#include "policy/environment.h"
#include "policy/tools/secrets.h"

#define ENTRY_COUNT_MAX 2000
/* Each is a mount, for which the launcher holds a descriptor. */
#define SINGLE_COUNT_MAX 500
#define SCRIPT_SIZE_MAX ((size_t)1 << 20)

static const char origin[] = "on your PATH";
static const char *const folder_names[] = { "bin", "sbin", "condabin", "shims" };
/* Beside a folder that only a package manager fills. */
static const char *const installer_marks[] = { "pyvenv.cfg", "conda-meta", "lib/node_modules" };
static const char *const installed_beside[] = { "lib", "libexec", "pyvenv.cfg", "ssl/openssl.cnf" };
/* Of rbenv and the many version managers that are modelled on it. */
static const char *const managers_parts[] = { "bin", "libexec", "plugins", "shims", "version", "versions" };

static bool is_folder_of_programs(const char *folder)
{
	for (size_t i = 0; i < COUNT_OF(folder_names); i++)
		if (text_equals(path_name(folder), folder_names[i]))
			return true;
	return false;
}

static bool is_off_limits(const struct plan *plan, const char *path)
{
	const char *home = plan->places.home;

	return path_is_within(home, path) || path_is_credential(path, home) ||
	       path_holds_credential_place(path, home) || policy_find_covering(&plan->policy, KEY_HIDE, path);
}

static void grant(struct plan *plan, const char *path)
{
	if (!home_is_granted(plan, path) && !is_off_limits(plan, path))
		policy_add_path(&plan->policy, KEY_READ, path, origin)->optional = true;
}

static void grant_single(struct plan *plan, const char *program)
{
	const struct rule *rule;
	size_t count = 0;

	FOR_EACH_RULE(rule, &plan->policy, KEY_READ)
		count += text_equals(rule->origin, origin);
	if (count < SINGLE_COUNT_MAX)
		grant(plan, program);
	else if (!home_is_granted(plan, program))
		notes_add(&plan->notes, NOTE_INFO,
		          "some programs on your PATH stay closed, since at most %d are opened one by one; "
		          "to allow them, pass --read with their folder",
		          SINGLE_COUNT_MAX);
}

/* No symlink counts: a jail with a write grant could have made one. */
static bool has_own(const char *prefix, const char *name)
{
	AUTO_FREE char *path = path_join(prefix, name);
	AUTO_CLOSE int fd = open_resolved(path, O_PATH);

	return fd >= 0;
}

static void grant_own(struct plan *plan, const char *prefix, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *path = path_join(prefix, names[i]);

		if (has_own(prefix, names[i]))
			grant(plan, path);
	}
}

static bool may_open(const struct plan *plan, const struct resolved *resolved)
{
	return !resolved->missing && !plan_is_agent_writable(plan, resolved->path) &&
	       !is_off_limits(plan, resolved->path) &&
	       find_doubtful_link(plan, resolved) == resolved->links.count;
}

/* A link opens nothing. But those beyond a doubtful one would tell an agent what it asked to see. */
static void keep_sound_links(struct plan *plan, const struct resolved *resolved)
{
	size_t doubtful = find_doubtful_link(plan, resolved);

	for (size_t i = 0; i < resolved->links.count && i < doubtful + 2; i += 2) {
		if (plan_is_agent_writable(plan, resolved->links.items[i]))
			break;
		strings_add(&plan->links, resolved->links.items[i]);
		strings_add(&plan->links, resolved->links.items[i + 1]);
	}
}

/* These are git work trees, as their makers have them installed. */
static void grant_version_manager(struct plan *plan, const char *prefix)
{
	if (*path_name(prefix) == '.' && has_own(prefix, "versions") && has_own(prefix, "shims") &&
	    !has_been_workspace(plan, prefix) && !is_in_project(plan, prefix))
		grant_own(plan, prefix, managers_parts, COUNT_OF(managers_parts));
}

static void grant_installation(struct plan *plan, const char *folder)
{
	AUTO_FREE char *prefix = path_parent(folder);

	if (path_is_within(plan->places.home, prefix) || !is_folder_of_programs(folder))
		return;
	if (text_equals(path_name(folder), "shims")) {
		grant_version_manager(plan, prefix);
		return;
	}
	if (is_in_project(plan, folder))
		return;
	grant_own(plan, prefix, installed_beside, COUNT_OF(installed_beside));
	for (size_t i = 0; i < COUNT_OF(installer_marks); i++)
		if (has_own(prefix, installer_marks[i]))
			grant(plan, folder);
}

/* People's own scripts often hold a token. On some file systems, every file is executable. */
static bool is_harmless_program(const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SCRIPT_SIZE_MAX);
	char magic[SELFMAG + 1] = "";
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
		return false;
	AUTO_CLOSE int fd = open_resolved(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || pread(fd, magic, SELFMAG, 0) < 0 || !text_after(magic, "#!"))
		return text_equals(magic, ELFMAG);
	(void)read_all(fd, &text);
	return !script_holds_secret(buffer_text(&text));
}

/* Otherwise nothing would show that the user's program is passed over. */
static void note_if_replaced(struct plan *plan, const char *entry, const char *real)
{
	AUTO_FREE char *systems = program_find(path_name(entry), NULL, "/");

	if (systems && access(real, X_OK) == 0 && !policy_find_covering(&plan->policy, KEY_HIDE, real))
		notes_add(&plan->notes, NOTE_INFO, "%s runs in place of %s, which stays closed", systems,
		          entry);
}

/* As stow, pipx and npm make them. */
static void grant_linked_program(struct plan *plan, const char *link)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(link);
	const char *real = resolved.path;

	if (home_is_granted(plan, real)) {
		keep_sound_links(plan, &resolved);
		return;
	}
	if (!may_open(plan, &resolved) || !is_harmless_program(real)) {
		note_if_replaced(plan, link, real);
		return;
	}
	const char *modules = strstr(real, "/node_modules/");
	AUTO_FREE char *folder =
	        modules ? must_strndup(real, (size_t)(modules - real) + strlen("/node_modules"))
	                : path_parent(real);

	if (!modules)
		grant_installation(plan, folder);
	else if (!is_in_project(plan, folder))
		grant(plan, folder);
	grant_single(plan, real);
	keep_sound_links(plan, &resolved);
}

static void grant_folder(struct plan *plan, const char *folder)
{
	AUTO(strings_free) struct strings programs = { 0 }, links = { 0 };

	if (!home_is_granted(plan, folder))
		grant_installation(plan, folder);

	bool is_open = home_is_granted(plan, folder), has_only_programs = true;
	AUTO_CLOSEDIR DIR *stream = opendir(folder);
	size_t count = 0;

	for (struct dirent *entry; stream && (entry = readdir(stream)) && count++ < ENTRY_COUNT_MAX;) {
		if (path_is_dot_entry(entry->d_name) || (is_open && entry->d_type != DT_LNK))
			continue;
		AUTO_FREE char *path = path_join(folder, entry->d_name);

		if (entry->d_type == DT_LNK) {
			strings_add(&links, path);
		} else if (!is_off_limits(plan, path) && is_harmless_program(path)) {
			strings_add(&programs, path);
		} else {
			has_only_programs = false;
			if (entry->d_type != DT_DIR && !home_is_granted(plan, path))
				note_if_replaced(plan, path, path);
		}
	}
	if (stream && has_only_programs && count <= ENTRY_COUNT_MAX)
		grant(plan, folder);
	for (size_t i = 0; i < programs.count; i++)
		grant_single(plan, programs.items[i]);
	for (size_t i = 0; i < links.count; i++)
		grant_linked_program(plan, links.items[i]);
}

void plan_grant_search_path(struct plan *plan)
{
	AUTO_FREE char *copy = must_strdup(environment_get(plan->environment.items, "PATH") ?: "");

	if (!strings_contain(&plan->policy.profiles, "toolchains"))
		return;
	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));) {
		AUTO_FREE char *spelled = home_respell(plan, entry);

		for (size_t length = strlen(spelled); length > 1 && spelled[length - 1] == '/';)
			spelled[--length] = '\0';
		if (!path_is_beneath(spelled, plan->places.home) || !is_folder_of_programs(spelled))
			continue;
		AUTO(resolved_free) struct resolved folder = resolve_path(spelled);

		if (may_open(plan, &folder))
			grant_folder(plan, folder.path);
		if (!folder.missing && !is_off_limits(plan, folder.path))
			keep_sound_links(plan, &folder);
	}
}
