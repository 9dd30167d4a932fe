/* What stays a refusal in the private home: credentials, start-up files and the user's documents.
 *
 * Were these merely absent, an attempt on one would leave no trace, and a write would seem to succeed. Each
 * gets a stand-in. A folder that holds something granted becomes a passage, with a stand-in for each of its
 * other entries. So does a folder of credentials: tools look there for files that may well be absent. */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/plan.h"
#include "policy/environment.h"

/* Each costs a launch several microseconds. Further entries of one folder are absent, and as unreadable. */
#define STAND_IN_COUNT_MAX 2000

static const char credential[] = "a credential", start_up[] = "a start-up file", document[] = "yours";

static const char login_script[] = "# agentjail's stand-in for your start-up file.\n" RESTORE_PATH "\n";

static const struct start_up_file {
	const char *name;
	/* The stub that keeps the jail from making it where the user has none, or 0. */
	mode_t stub;
	/* A login shell reads it just after the system's profile has replaced PATH. */
	bool is_login;
} start_up_files[] = {
	{ ".bash_profile", S_IFREG | 0400, true },
	{ ".profile", S_IFREG | 0400, true },
	{ ".zprofile", S_IFREG | 0400, true },
	{ ".bashrc", S_IFREG | 0400, false },
	{ ".zshenv", S_IFREG | 0400, false },
	{ ".zshrc", S_IFREG | 0400, false },
	{ ".ssh", S_IFDIR | 0500, false },
	{ ".config/autostart", S_IFDIR | 0500, false },
	{ ".config/systemd", S_IFDIR | 0500, false },
	{ ".bash_aliases", 0, false },
	{ ".bash_login", 0, false },
	{ ".cshrc", 0, false },
	{ ".kshrc", 0, false },
	{ ".pam_environment", 0, false },
	{ ".tcshrc", 0, false },
	{ ".xinitrc", 0, false },
	{ ".xprofile", 0, false },
	{ ".xsession", 0, false },
	{ ".xsessionrc", 0, false },
	{ ".zlogin", 0, false },
	{ ".config/environment.d", 0, false },
	{ ".config/fish/conf.d", 0, false },
	{ ".config/fish/config.fish", 0, false },
};

struct listing {
	struct strings names;
	/* A DT_ value for each name. */
	unsigned char *types;
};

static void listing_free(struct listing *listing)
{
	strings_free(&listing->names);
	free(listing->types);
}

static struct listing list_folder(const char *folder)
{
	AUTO_CLOSEDIR DIR *stream = opendir(folder);
	struct listing listing = { 0 };
	struct stat status;

	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		if (path_is_dot_entry(entry->d_name))
			continue;
		if (entry->d_type == DT_UNKNOWN &&
		    fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			entry->d_type = IFTODT(status.st_mode);
		listing.types = must_grow(listing.types, listing.names.count, sizeof(*listing.types));
		listing.types[listing.names.count] = entry->d_type;
		strings_add(&listing.names, entry->d_name);
	}
	return listing;
}

/* Adds what exists of `place`, a path in the home whose last name may be a pattern. */
static void find_place(const char *home, const struct listing *top, const char *place, struct strings *paths)
{
	AUTO_FREE char *first = must_strndup(place, strcspn(place, "/"));
	bool is_pattern = strchr(place, '*'), is_nested = strchr(place, '/');

	if ((is_nested || !is_pattern) && !strings_contain(&top->names, first))
		return;
	AUTO_FREE char *path = path_join(home, place), *folder = path_parent(path);
	if (!is_pattern) {
		if (access(path, F_OK) == 0)
			strings_add(paths, path);
		return;
	}
	AUTO(listing_free) struct listing nested = is_nested ? list_folder(folder) : (struct listing){ 0 };
	const struct strings *names = is_nested ? &nested.names : &top->names;
	for (size_t i = 0; i < names->count; i++)
		if (fnmatch(path_name(place), names->items[i], 0) == 0)
			strings_add_owned(paths, path_join(folder, names->items[i]));
}

static void find_credentials(const char *home, const struct listing *top, struct strings *paths)
{
	for (const char *const *place = credential_places; *place; place++)
		find_place(home, top, *place, paths);
	for (size_t i = 0; i < top->names.count; i++)
		if (top->names.items[i][0] == '.' && name_is_credential(top->names.items[i]))
			strings_add_owned(paths, path_join(home, top->names.items[i]));
}

void home_find_credentials(const struct plan *plan, struct strings *paths)
{
	AUTO(listing_free) struct listing top = list_folder(plan->places.home);

	find_credentials(plan->places.home, &top, paths);
}

static void close_entries(struct plan *plan, const char *folder, const struct listing *listing,
                          bool with_dots);

static void close_path(struct plan *plan, const char *path, unsigned char type, const char *origin)
{
	struct placements *list = &plan->home.placements;
	char target[PATH_MAX] = "";

	if (placements_have(list, path))
		return;
	if (type == DT_LNK) {
		if (readlink(path, target, sizeof(target) - 1) > 0)
			placements_add_link(list, path, target);
	} else if (type == DT_DIR && (origin == credential || placements_have_beneath(list, path))) {
		AUTO(listing_free) struct listing listing = list_folder(path);

		placements_add(list, PLACE_PASSAGE, path, origin)->mode = S_IFDIR;
		close_entries(plan, path, &listing, true);
	} else {
		placements_add(list, PLACE_CLOSED, path, origin)->mode = type == DT_DIR ? S_IFDIR : S_IFREG;
	}
}

static void close_entries(struct plan *plan, const char *folder, const struct listing *listing,
                          bool with_dots)
{
	for (size_t i = 0; i < listing->names.count; i++) {
		const char *name = listing->names.items[i];
		AUTO_FREE char *path = name[0] == '.' && !with_dots ? NULL : path_join(folder, name);

		if (path && (i < STAND_IN_COUNT_MAX || name_is_credential(name) ||
		             placements_have_beneath(&plan->home.placements, path)))
			close_path(plan, path, listing->types[i], document);
	}
}

/* A credential is often a symlink into a folder of dotfiles, or lies in a folder that is. The jail gets a
 * link too, and what that leads to is closed. Leaves in `paths` what is to be closed. */
static void follow_links(struct plan *plan, struct strings *paths)
{
	struct placements *list = &plan->home.placements;
	struct strings closed = { 0 };

	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];
		AUTO_FREE char *real = resolve_to_text(path);

		if (home_is_granted(plan, real) || path_is_within(plan->places.home, real))
			continue;
		if (path_is_beneath(real, plan->places.home))
			strings_add(&closed, real);
		if (text_equals(path, real) || placements_have(list, path))
			continue;
		if (placements_have_beneath(list, path))
			strings_add(&closed, path);
		else
			placements_add_link(list, path, real);
	}
	strings_free(paths);
	*paths = closed;
}

static void close_all(struct plan *plan, const struct strings *paths, const char *origin)
{
	struct stat status;

	for (size_t i = 0; i < paths->count; i++)
		if (stat(paths->items[i], &status) == 0)
			close_path(plan, paths->items[i], IFTODT(status.st_mode), origin);
}

static void place_start_up_files(struct plan *plan, const struct listing *top, struct strings *existing)
{
	struct placements *list = &plan->home.placements;
	bool has_own_login = false;

	for (size_t i = 0; i < COUNT_OF(start_up_files); i++) {
		size_t before = existing->count;

		find_place(plan->places.home, top, start_up_files[i].name, existing);
		if (existing->count > before && start_up_files[i].is_login) {
			AUTO_FREE char *real = resolve_to_text(existing->items[before]);
			has_own_login |= home_is_granted(plan, real);
		}
	}
	for (const struct start_up_file *file = start_up_files;
	     file < start_up_files + COUNT_OF(start_up_files) && file->stub; file++) {
		AUTO_FREE char *path = path_join(plan->places.home, file->name);
		bool exists = strings_contain(existing, path);

		if (file->is_login ? has_own_login : exists || placements_have_beneath(list, path))
			continue;
		struct placement *stub =
		        placements_add(list, exists ? PLACE_COPY : PLACE_STUB, path, start_up);
		stub->mode = file->stub;
		placement_set_content(stub, login_script, file->is_login ? strlen(login_script) : 0);
	}
}

/* A symlink that led to something readable should still do so. True if it does. */
static bool keep_links_if_granted(struct plan *plan, const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);
	bool is_granted = home_is_granted(plan, resolved.path);

	if (is_granted)
		plan_keep_links(plan, &resolved);
	return is_granted;
}

/* A program that is not granted is to be refused, with a hint, rather than not found. */
static void examine_search_path(struct plan *plan, struct strings *closed)
{
	AUTO_FREE char *copy = must_strdup(environment_get(plan->environment.items, "PATH") ?: "");

	for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));)
		if (path_is_beneath(folder, plan->places.home) && !keep_links_if_granted(plan, folder) &&
		    text_equals(path_name(folder), "bin"))
			strings_add_owned(closed, resolve_to_text(folder));
}

/* A `hide` in a granted tree is another matter. agentjail's own folders are in every home, and get a stub. */
static void close_hidden(struct plan *plan)
{
	const struct rule *rule;
	struct stat status;
	size_t next = 0;

	FOR_EACH_RULE(rule, &plan->policy, KEY_HIDE) {
		bool is_own = rule->origin_kind == ORIGIN_AGENTJAIL && !rule->optional;

		if (next < plan->hidden_count && plan->hidden[next].rule == rule)
			next++;
		else if (path_is_beneath(rule->value, plan->places.home) &&
		         (is_own || stat(rule->value, &status) == 0))
			placements_add(&plan->home.placements, is_own ? PLACE_STUB : PLACE_CLOSED,
			               rule->value, NULL)
			        ->mode = is_own || S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG;
	}
}

void home_close_the_users_own(struct plan *plan)
{
	const char *home = plan->places.home;
	AUTO(listing_free) struct listing top = list_folder(home);
	AUTO(strings_free) struct strings credentials = { 0 }, scripts = { 0 }, programs = { 0 };

	find_credentials(home, &top, &credentials);
	follow_links(plan, &credentials);
	place_start_up_files(plan, &top, &scripts);
	follow_links(plan, &scripts);
	examine_search_path(plan, &programs);
	follow_links(plan, &programs);
	for (size_t i = 0; i < top.names.count; i++) {
		AUTO_FREE char *link = top.types[i] == DT_LNK ? path_join(home, top.names.items[i]) : NULL;

		if (link)
			keep_links_if_granted(plan, link);
	}
	/* The command starts there, even if no rule opens it. */
	placements_keep_way_into(&plan->home.placements, plan->workspace);
	/* What a passage must lead to is known only now. */
	home_restore_links(plan);
	close_all(plan, &credentials, credential);
	close_all(plan, &scripts, start_up);
	close_all(plan, &programs, "a folder on your PATH");
	if (path_is_beneath(plan->workspace, home) && !home_is_granted(plan, plan->workspace))
		close_path(plan, plan->workspace, DT_DIR, document);
	close_entries(plan, home, &top, false);
	close_hidden(plan);
}
