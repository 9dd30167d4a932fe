/* The programs that the user has put on PATH, in their home. A shell passes over a folder that is closed, and
 * without a word runs the system's program of that name. So they are opened, with the code that was installed
 * beside them, but not the folder around them, where credentials may lie.
 *
 * Where an earlier jail could write, a symlink must stay inside, and only programs are opened.
 */
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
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
#define NAMED_COUNT_MAX 3
#define SCRIPT_SIZE_MAX ((size_t)1 << 20)

struct search {
	struct plan *plan;
	size_t single_count;
	struct strings closed;
};

static const char *const folder_names[] = { "bin", "sbin", "condabin", "shims" };
/* Beside a folder that only a package manager fills. */
static const char *const installer_marks[] = { "pyvenv.cfg", "conda-meta", "lib/node_modules" };
static const char *const installed_beside[] = { "lib", "libexec", "pyvenv.cfg", "ssl/openssl.cnf" };
/* Of rbenv and the many version managers that are modelled on it. */
static const char *const managers_parts[] = { "libexec", "shims", "version", "versions" };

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
		policy_add_path(&plan->policy, KEY_READ, path, "on your PATH")->optional = true;
}

/* Otherwise nothing would show that the system's program runs in place of the user's. */
static void leave_closed(struct search *search, const char *path)
{
	if (!is_off_limits(search->plan, path) && !home_is_granted(search->plan, path) &&
	    !plan_is_agent_writable(search->plan, path) && access(path, X_OK) == 0 &&
	    !strings_contain(&search->closed, path))
		strings_add(&search->closed, path);
}

static void note_closed(const struct search *search)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(NAMED_COUNT_MAX * (size_t)(PATH_MAX + 2));
	size_t count = 0;

	for (size_t i = 0; i < search->closed.count; i++)
		if (!home_is_granted(search->plan, search->closed.items[i]) && count++ < NAMED_COUNT_MAX)
			buffer_printf(&list, "%s%s", list.length ? ", " : "", search->closed.items[i]);
	if (count > 0)
		notes_add(&search->plan->notes, NOTE_INFO,
		          "of what your PATH leads to, this stays closed unless you pass it to --read: %s%s",
		          list.data, count > NAMED_COUNT_MAX ? " and more" : "");
}

static void grant_single(struct search *search, const char *program)
{
	if (!home_is_granted(search->plan, program) && search->single_count++ < SINGLE_COUNT_MAX)
		grant(search->plan, program);
	else
		leave_closed(search, program);
}

/* A symlink could lead to the user's documents. */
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
	       !is_off_limits(plan, resolved->path) && !has_doubtful_link(plan, resolved);
}

static void keep_outer_links(struct plan *plan, const struct resolved *resolved)
{
	char *const *links = resolved->links.items;

	for (size_t i = 0; i < resolved->links.count && !plan_is_agent_writable(plan, links[i]); i += 2) {
		strings_add(&plan->links, links[i]);
		strings_add(&plan->links, links[i + 1]);
	}
}

static bool is_version_manager(const struct plan *plan, const char *prefix)
{
	AUTO_FREE char *above = path_parent(prefix);

	/* The `toolchains` profile hides npm's login under the same pattern. */
	return text_equals(above, plan->places.home) && fnmatch(".*env", path_name(prefix), 0) == 0 &&
	       has_own(prefix, "versions");
}

static void grant_installation(struct search *search, const char *folder)
{
	struct plan *plan = search->plan;
	AUTO_FREE char *prefix = path_parent(folder), *library = path_join(prefix, "lib");
	bool is_installers = false;

	if (path_is_within(plan->places.home, prefix) || !is_folder_of_programs(folder))
		return;
	for (size_t i = 0; i < COUNT_OF(installer_marks); i++)
		is_installers |= has_own(prefix, installer_marks[i]);
	/* A checkout's lib is its source, unless the tool is installed by cloning it. */
	if (was_writable(plan, folder) ||
	    (!is_installers && !has_own(prefix, "libexec") && is_in_work_tree(plan, folder))) {
		if (has_own(prefix, "lib"))
			leave_closed(search, library);
	} else if (!text_equals(path_name(folder), "shims")) {
		grant_own(plan, prefix, installed_beside, COUNT_OF(installed_beside));
		if (is_installers)
			grant(plan, folder);
	} else if (is_version_manager(plan, prefix)) {
		grant_own(plan, prefix, managers_parts, COUNT_OF(managers_parts));
	}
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

/* As stow, pipx and npm make them. */
static void grant_linked_program(struct search *search, const char *link)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(link);
	struct plan *plan = search->plan;
	const char *real = resolved.path;

	if (home_is_granted(plan, real)) {
		keep_outer_links(plan, &resolved);
		return;
	}
	if (!may_open(plan, &resolved) || !is_harmless_program(real)) {
		leave_closed(search, real);
		return;
	}
	const char *modules = strstr(real, "/node_modules/");
	AUTO_FREE char *folder =
	        modules ? must_strndup(real, (size_t)(modules - real) + strlen("/node_modules"))
	                : path_parent(real);

	if (!modules)
		grant_installation(search, folder);
	else if (was_writable(plan, real))
		leave_closed(search, folder);
	else
		grant(plan, folder);
	grant_single(search, real);
	plan_keep_links(plan, &resolved);
}

static void grant_folder(struct search *search, const char *folder)
{
	AUTO(strings_free) struct strings programs = { 0 }, links = { 0 };
	struct plan *plan = search->plan;

	if (!home_is_granted(plan, folder))
		grant_installation(search, folder);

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
			if (entry->d_type != DT_DIR)
				leave_closed(search, path);
		}
	}
	if (count > ENTRY_COUNT_MAX)
		leave_closed(search, folder);
	else if (stream && has_only_programs)
		grant(plan, folder);
	for (size_t i = 0; i < programs.count; i++)
		grant_single(search, programs.items[i]);
	for (size_t i = 0; i < links.count; i++)
		grant_linked_program(search, links.items[i]);
}

void plan_grant_search_path(struct plan *plan)
{
	AUTO_FREE char *copy = must_strdup(environment_get(plan->environment.items, "PATH") ?: "");
	struct search search = { .plan = plan };

	if (!strings_contain(&plan->policy.profiles, "toolchains"))
		return;
	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));) {
		AUTO_FREE char *spelled = home_respell(plan, entry);

		for (size_t length = strlen(spelled); length > 1 && spelled[length - 1] == '/';)
			spelled[--length] = '\0';
		if (!path_is_beneath(spelled, plan->places.home) || !is_folder_of_programs(spelled))
			continue;
		AUTO(resolved_free) struct resolved folder = resolve_path(spelled);
		bool is_sound = may_open(plan, &folder);

		if (is_sound)
			grant_folder(&search, folder.path);
		else
			leave_closed(&search, folder.path);
		if (is_sound || home_is_granted(plan, folder.path))
			keep_outer_links(plan, &folder);
	}
	note_closed(&search);
	strings_free(&search.closed);
}
