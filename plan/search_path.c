/* The programs that the user has put on PATH, in their home. A shell passes over a folder that is closed, and
 * without a word runs the system's program of that name. So they are opened, with the code that was installed
 * beside them, but not the folder around them, where credentials may lie. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/plan.h"
#include "policy/environment.h"
#include "policy/tools/secrets.h"

#define ENTRY_COUNT_MAX 2000
#define SCRIPT_SIZE_MAX ((size_t)1 << 20)

static const char *const folder_names[] = { "bin", "sbin", "condabin", "shims" };
/* Beside a folder that only a package manager fills. */
static const char *const installer_marks[] = { "pyvenv.cfg", "conda-meta", "lib/node_modules" };
static const char *const installed_beside[] = { "lib", "libexec", "pyvenv.cfg", "ssl/openssl.cnf" };

static bool is_off_limits(const struct plan *plan, const char *path)
{
	const char *home = plan->places.home;

	return path_is_within(home, path) || path_is_credential(path, home) ||
	       path_holds_credential_place(path, home) || policy_find_covering(&plan->policy, KEY_HIDE, path);
}

static void grant(struct plan *plan, const char *path)
{
	if (!home_is_granted(plan, path) && !is_off_limits(plan, path))
		policy_add_path(&plan->policy, KEY_READ, path, "on your PATH")->optional = true;
}

/* NULL if nothing is there, or if an agent could have chosen where it leads. */
static char *follow(struct plan *plan, const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	for (size_t i = 0; i < resolved.links.count; i += 2)
		if (plan_is_agent_writable(plan, resolved.links.items[i]))
			return NULL;
	if (resolved.missing || plan_is_agent_writable(plan, resolved.path))
		return NULL;
	return take_pointer(&resolved.path);
}

static void keep_links(struct plan *plan, const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	for (size_t i = 0; i < resolved.links.count; i++)
		strings_add(&plan->links, resolved.links.items[i]);
}

/* No symlink counts: the prefix may be a project, where another jail could have made one. */
static bool has_own(const char *prefix, const char *name)
{
	AUTO_FREE char *path = path_join(prefix, name);
	AUTO_CLOSE int fd = open_resolved(path, O_PATH);

	return fd >= 0;
}

/* Returns whether that has opened the whole of `folder`. */
static bool grant_installation(struct plan *plan, const char *folder)
{
	AUTO_FREE char *prefix = path_parent(folder);
	bool is_installers = false;

	if (path_is_within(plan->places.home, prefix) || !text_ends_with(folder, "bin"))
		return false;
	for (size_t i = 0; i < COUNT_OF(installed_beside); i++) {
		AUTO_FREE char *path = path_join(prefix, installed_beside[i]);

		if (has_own(prefix, installed_beside[i]))
			grant(plan, path);
	}
	for (size_t i = 0; i < COUNT_OF(installer_marks); i++)
		is_installers |= has_own(prefix, installer_marks[i]);
	if (is_installers)
		grant(plan, folder);
	return is_installers;
}

/* People's own scripts often hold a token. */
static bool is_harmless_program(const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SCRIPT_SIZE_MAX);
	char magic[SELFMAG] = "";
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
		return false;
	AUTO_CLOSE int fd = open_resolved(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0))
		return fd >= 0;
	(void)read_all(fd, &text);
	return !script_holds_secret(buffer_text(&text));
}

/* As stow, pipx and npm make them. */
static void grant_linked_program(struct plan *plan, const char *link)
{
	AUTO_FREE char *real = follow(plan, link);

	if (!real || is_off_limits(plan, real) || !(home_is_granted(plan, real) || is_harmless_program(real)))
		return;
	keep_links(plan, link);
	if (home_is_granted(plan, real))
		return;
	const char *modules = strstr(real, "/node_modules/");
	AUTO_FREE char *folder =
	        modules ? must_strndup(real, (size_t)(modules - real) + strlen("/node_modules"))
	                : path_parent(real);

	if (modules)
		grant(plan, folder);
	else
		grant_installation(plan, folder);
	grant(plan, real);
}

static void grant_folder(struct plan *plan, const char *folder)
{
	AUTO(strings_free) struct strings programs = { 0 }, links = { 0 };
	bool is_open = home_is_granted(plan, folder), has_only_programs = true;

	if (!is_open && grant_installation(plan, folder))
		return;
	AUTO_CLOSEDIR DIR *stream = opendir(folder);
	size_t count = 0;

	for (struct dirent *entry; stream && (entry = readdir(stream)) && count++ < ENTRY_COUNT_MAX;) {
		if (path_is_dot_entry(entry->d_name) || (is_open && entry->d_type != DT_LNK))
			continue;
		AUTO_FREE char *path = path_join(folder, entry->d_name);

		if (entry->d_type == DT_LNK)
			strings_add(&links, path);
		else if (!is_off_limits(plan, path) && is_harmless_program(path))
			strings_add(&programs, path);
		else
			has_only_programs = false;
	}
	if (stream && has_only_programs && count <= ENTRY_COUNT_MAX)
		grant(plan, folder);
	for (size_t i = 0; i < programs.count; i++)
		grant(plan, programs.items[i]);
	for (size_t i = 0; i < links.count; i++)
		grant_linked_program(plan, links.items[i]);
}

static bool is_folder_of_programs(const char *folder)
{
	for (size_t i = 0; i < COUNT_OF(folder_names); i++)
		if (text_equals(path_name(folder), folder_names[i]))
			return true;
	return false;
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
		bool is_wanted =
		        path_is_beneath(spelled, plan->places.home) && is_folder_of_programs(spelled);
		AUTO_FREE char *folder = is_wanted ? follow(plan, spelled) : NULL;

		if (!folder || is_off_limits(plan, folder))
			continue;
		grant_folder(plan, folder);
		keep_links(plan, spelled);
	}
}
