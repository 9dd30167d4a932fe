/* git folders are found in three ways: through the submodules that an index lists, inside other git folders,
 * and by a search of the workspace, from the top down, for repositories that nothing lists. */
#include "launcher/changes/coverage.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/changes/hard_links.h"
#include "plan/tracked.h"
#include "policy/git_config.h"

#define QUICK_FOLDER_COUNT_MAX 1000
/* Of all the folders' paths together, which is about a million folders. */
#define SEARCHED_PATHS_SIZE_MAX ((size_t)128 << 20)
#define PLACE_COUNT_MAX 50000
#define MODULE_DEPTH_MAX 32

struct search {
	struct snapshot *snapshot;
	const struct plan *plan;
	struct coverage *coverage;
	/* The places that are yet to be looked at. */
	struct repository_place **queue;
	size_t queued;
	/* Whose index is being read. */
	const struct repository_place *top;
};

static void enqueue(struct search *search, struct repository_place *place)
{
	search->queue = must_grow(search->queue, search->queued, sizeof(struct repository_place *));
	search->queue[search->queued++] = place;
}

static void add_place(struct search *search, const char *path, bool is_git_folder, bool is_by_chance)
{
	uint64_t key = hash_text(is_git_folder, path);

	if (table_find(&search->coverage->places, key))
		return;
	if (search->coverage->places.count >= PLACE_COUNT_MAX) {
		search->snapshot->is_cut = true;
		return;
	}
	struct repository_place *place =
	        table_add_new(&search->coverage->places, key, sizeof(*place) + strlen(path) + 1);
	memcpy(place->path, path, strlen(path));
	place->is_git_folder = is_git_folder;
	place->is_by_chance = is_by_chance;
	enqueue(search, place);
}

static DIR *open_listing(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

static bool may_be_folder(unsigned char type, const char *name)
{
	return (type == DT_DIR || type == DT_UNKNOWN) && !path_is_dot_entry(name);
}

/* A submodule's name may have slashes, so its git folder lies at any depth beneath "modules". */
static void add_inner_git_folders(struct search *search, const struct repository_place *outer, int parent,
                                  const char *parent_path, const char *name, unsigned depth)
{
	AUTO_CLOSEDIR DIR *stream = depth < MODULE_DEPTH_MAX ? open_listing(parent, name) : NULL;
	AUTO_FREE char *path = stream ? path_join(parent_path, name) : NULL;

	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		if (!may_be_folder(entry->d_type, entry->d_name))
			continue;
		AUTO_FREE char *head = path_join(entry->d_name, "HEAD"),
		               *inner = path_join(path, entry->d_name);
		if (faccessat(dirfd(stream), head, F_OK, 0) == 0)
			add_place(search, inner, true, outer->is_by_chance);
		else
			add_inner_git_folders(search, outer, dirfd(stream), path, entry->d_name, depth + 1);
	}
}

static void look_at_git_folder(struct search *search, const struct repository_place *place)
{
	static const struct {
		const char *name;
		enum watched_kind role;
	} steering[] = {
		{ "config", WATCHED_GIT_CONFIG },
		{ "config.worktree", WATCHED_GIT_CONFIG },
		{ "commondir", WATCHED_GIT_COMMONDIR },
		{ "hooks", WATCHED_PLAIN },
	};
	const char *own = search->plan->repository.git;
	AUTO_FREE char *dot_git = path_join(search->plan->workspace, ".git");
	bool is_own = text_equals(place->path, own ?: "") || text_equals(place->path, dot_git);
	AUTO_CLOSE int fd = open_resolved(place->path, O_PATH | O_DIRECTORY);

	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
		return;
	for (size_t i = 0; i < COUNT_OF(steering); i++) {
		AUTO_FREE char *path = path_join(place->path, steering[i].name);
		struct origin *origin = snapshot_add_origin(search->snapshot, path);

		if (!origin)
			continue;
		origin->role = steering[i].role;
		origin->is_git = true;
		origin->git_folder = is_own ? NULL : must_strdup(place->path);
		origin->is_by_chance = place->is_by_chance;
		if (fd >= 0)
			snapshot_add_in(search->snapshot, origin, fd);
		else
			snapshot_add(search->snapshot, origin);
	}
	add_inner_git_folders(search, place, fd, place->path, "modules", 0);
	add_inner_git_folders(search, place, fd, place->path, "worktrees", 0);
}

static void add_if_submodule(void *context, const struct git_index_entry *entry)
{
	struct search *search = context;

	if (entry->mode != GIT_MODE_GITLINK || *entry->path == '/' || strstr(entry->path, "../"))
		return;
	AUTO_FREE char *top = path_join(search->top->path, entry->path);
	add_place(search, top, false, search->top->is_by_chance);
}

static bool can_be_changed(const struct plan *plan, const char *path)
{
	return plan_is_writable_outside(plan, path) && !policy_find_covering(&plan->policy, KEY_HIDE, path);
}

static void look_at_working_tree(struct search *search, const struct repository_place *place)
{
	const struct repository *own = &search->plan->repository;
	bool is_as_planned =
	        !search->snapshot->before && !own->link && text_equals(place->path, own->root ?: "");
	AUTO_FREE char *git_folder = is_as_planned ? must_strdup(own->git) : git_folder_of(place->path);

	if (!git_folder || !can_be_changed(search->plan, git_folder))
		return;
	add_place(search, git_folder, true, place->is_by_chance);
	search->top = place;
	tracked_visit(git_folder, add_if_submodule, search);
}

static void work_through_queue(struct search *search)
{
	for (size_t i = 0; i < search->queued; i++) {
		if (search->queue[i]->is_git_folder)
			look_at_git_folder(search, search->queue[i]);
		else
			look_at_working_tree(search, search->queue[i]);
	}
	free(take_pointer(&search->queue));
	search->queued = 0;
}

/* Another user's folder, such as a database's volume, is none that the jail could have closed. */
static bool may_hide_a_repository(const char *path, int failure)
{
	struct stat status;

	if (failure == EACCES)
		return lstat(path, &status) < 0 || status.st_uid == geteuid();
	return failure != ENOENT && failure != ENOTDIR && failure != ELOOP;
}

/* Without fdopendir(), which would nearly double the calls for each folder. */
static void search_folder(struct search *search, const char *path, struct strings *subfolders)
{
	static _Alignas(struct dirent64) char chunk[32768];
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	bool has_head = false, has_objects = false;

	if (fd < 0 && may_hide_a_repository(path, errno))
		search->coverage->is_search_cut = true;
	for (ssize_t got; fd >= 0 && (got = getdents64(fd, chunk, sizeof(chunk))) > 0;) {
		for (char *at = chunk; at < chunk + got; at += ((struct dirent64 *)at)->d_reclen) {
			const struct dirent64 *entry = (struct dirent64 *)at;
			const char *name = entry->d_name;

			has_head |= text_equals(name, "HEAD");
			has_objects |= text_equals(name, "objects") || text_equals(name, "commondir");
			if (!search->snapshot->before && hard_links_is_marker(name))
				strings_add_owned(&search->coverage->install_markers, path_join(path, name));
			if (text_equals(name, ".git"))
				add_place(search, path, false, true);
			else if (may_be_folder(entry->d_type, name) && !text_equals(name, "node_modules"))
				strings_add(subfolders, name);
		}
	}
	/* git takes such a folder for a repository, whatever its name, when it is run there. */
	if (has_head && has_objects && can_be_changed(search->plan, path))
		add_place(search, path, true, true);
}

static void search_workspace(struct search *search)
{
	AUTO(strings_free) struct strings folders = { 0 };
	struct coverage *coverage = search->coverage;
	size_t count_max = coverage->is_thorough ? SIZE_MAX : QUICK_FOLDER_COUNT_MAX, size = 0;

	coverage->is_search_cut = false;
	strings_add(&folders, search->plan->workspace);
	for (size_t i = 0; i < folders.count; i++) {
		AUTO(strings_free) struct strings names = { 0 };

		search_folder(search, folders.items[i], &names);
		for (size_t n = 0; n < names.count; n++) {
			if (folders.count >= count_max || size >= SEARCHED_PATHS_SIZE_MAX) {
				coverage->is_search_cut = true;
				break;
			}
			strings_add_owned(&folders, path_join(folders.items[i], names.items[n]));
			size += strlen(folders.items[folders.count - 1]);
		}
	}
}

static void add_repositories(struct coverage *coverage, struct snapshot *snapshot, const struct plan *plan)
{
	struct search search = { .snapshot = snapshot, .plan = plan, .coverage = coverage };

	FOR_EACH_ENTRY(entry, &coverage->places) {
		struct repository_place *place = OWNER_OF(entry, struct repository_place, entry);

		place->is_by_chance = false;
		enqueue(&search, place);
	}
	add_place(&search, plan->workspace, false, false);
	if (plan->repository.root) {
		add_place(&search, plan->repository.root, false, false);
		add_place(&search, plan->repository.git, true, false);
	}
	work_through_queue(&search);
	search_workspace(&search);
	work_through_queue(&search);
}

static bool is_from(const struct rule *rule, const char *profile)
{
	return rule->profile && profile && text_equals(rule->profile, profile);
}

/* A profile's `inert` rules are relative to its `state` folders, or with "./" to the workspace. */
static void collect_inert(const struct plan *plan, const struct rule *watch, struct strings *patterns)
{
	const char *in_workspace = text_after(watch->value, plan->workspace);
	const struct rule *rule;
	bool is_state = text_equals(plan->broker.real_login_folder ?: "", watch->value);

	FOR_EACH_RULE(rule, &plan->policy, KEY_STATE)
		is_state |= is_from(rule, watch->profile) && text_equals(rule->value, watch->value);
	FOR_EACH_RULE(rule, &plan->policy, KEY_INERT) {
		const char *rest = text_after(rule->value, "./") && in_workspace && *in_workspace == '/'
		                           ? text_after(rule->value + 1, in_workspace)
		                           : NULL;

		if (is_from(rule, watch->profile) && rest && *rest == '/')
			strings_add(patterns, rest + 1);
		else if (is_from(rule, watch->profile) && is_state)
			strings_add(patterns, rule->value);
	}
}

/* What the user names is compared whole. Only an agent's add-on knows which of its keys are routine. */
enum precedence {
	BY_USER,
	BY_ADD_ON,
	BY_AGENTJAIL,
};

static enum precedence precedence_of(const struct plan *plan, const struct rule *rule)
{
	return is_from(rule, plan->agent) ? BY_ADD_ON : rule_is_built_in(rule) ? BY_AGENTJAIL : BY_USER;
}

static void add_origins(struct snapshot *snapshot, const struct plan *plan, enum precedence precedence)
{
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if ((rule->key != KEY_PROTECT && rule->key != KEY_WATCH) ||
		    precedence_of(plan, rule) != precedence)
			continue;
		struct origin *origin = snapshot_add_origin(snapshot, rule->value);
		if (!origin)
			continue;
		origin->role = precedence == BY_ADD_ON ? WATCHED_AGENT_SETTINGS : WATCHED_PLAIN;
		collect_inert(plan, rule, &origin->inert);
	}
}

/* The built-in profile that opens the workspace also asks for its repositories to be watched. */
static bool watches_repositories(const struct plan *plan)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_WATCH)
		if (rule->origin_kind == ORIGIN_BUILT_IN_PROFILE && is_from(rule, "workspace"))
			return true;
	return false;
}

static void note_reached(struct coverage *coverage, const struct plan *plan, const char *folder,
                         const char *name)
{
	const char *in_home = text_after(name, "~/");
	AUTO_FREE char *path = *name == '/'
	                               ? must_strdup(name)
	                               : path_join(in_home ? plan->places.home : folder, in_home ?: name);
	AUTO_FREE char *real = resolve_to_text(path);

	if (path_is_beneath(real, plan->workspace) && can_be_changed(plan, real))
		strings_add(&coverage->reached, real);
}

/* Only the settings from before the run are read. If the run names another file, that change is the alarm. */
static void follow_git_settings(struct coverage *coverage, const struct snapshot *snapshot,
                                const struct plan *plan, const char *top)
{
	AUTO(git_config_free) struct git_config config = { 0 };
	bool is_own = text_equals(top, plan->repository.root ?: "");
	AUTO_FREE char *git_folder = is_own ? must_strdup(plan->repository.git) : git_folder_of(top);
	AUTO_FREE char *path = git_folder ? path_join(git_folder, "config") : NULL;
	const struct snapshot_file *file = path ? snapshot_find(snapshot, path) : NULL;

	if (file && file->version)
		(void)git_config_parse(&config, buffer_text(&file->version->content),
		                       file->version->content.length);
	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];
		const char *value = setting->value;

		if (!value || !*value)
			continue;
		if (git_setting_is(setting, "include.path") || git_setting_is(setting, "includeif.*.path")) {
			note_reached(coverage, plan, git_folder, value);
		} else if (git_setting_is(setting, "core.hookspath")) {
			/* husky's hooks in "_" run the scripts beside that folder. */
			AUTO_FREE char *hooks =
			        text_ends_with(value, "/_") ? path_parent(value) : must_strdup(value);

			note_reached(coverage, plan, top, hooks);
		} else if (git_setting_is(setting, "core.fsmonitor") && strchr(value, '/')) {
			note_reached(coverage, plan, top, value);
		}
	}
}

static void find_reached(struct coverage *coverage, const struct snapshot *snapshot, const struct plan *plan)
{
	FOR_EACH_ENTRY(entry, &coverage->places) {
		const struct repository_place *place = OWNER_OF(entry, struct repository_place, entry);

		if (!place->is_git_folder)
			follow_git_settings(coverage, snapshot, plan, place->path);
	}
	FOR_EACH_ENTRY(entry, &snapshot->files) {
		const struct snapshot_file *file = OWNER_OF(entry, struct snapshot_file, entry);

		if (file->version && file->version->is_described)
			note_reached(coverage, plan, "/", file->path);
	}
}

void coverage_add(struct coverage *coverage, struct snapshot *snapshot, const struct plan *plan)
{
	add_origins(snapshot, plan, BY_USER);
	add_origins(snapshot, plan, BY_ADD_ON);
	if (watches_repositories(plan))
		add_repositories(coverage, snapshot, plan);
	add_origins(snapshot, plan, BY_AGENTJAIL);
	snapshot_add_origins(snapshot, NULL);

	const struct origin *last_added = snapshot->origins;
	if (!snapshot->before)
		find_reached(coverage, snapshot, plan);
	for (size_t i = 0; i < coverage->reached.count; i++)
		(void)snapshot_add_origin(snapshot, coverage->reached.items[i]);
	snapshot_add_origins(snapshot, last_added);
}

void coverage_free(struct coverage *coverage)
{
	table_free(&coverage->places);
	strings_free(&coverage->reached);
	strings_free(&coverage->install_markers);
}
