/* git stops at a file that it cannot read. So the jail's git is told to ignore each hidden path, and one that
 * it tracks gets a stand-in that looks unchanged. Then it neither stages nor removes them. */
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "common/units.h"
#include "plan/tracked.h"
#include "policy/environment.h"

#define TEXT_SIZE_MAX ((size_t)16 << 20)
#define COMPARISON_COUNT_MAX 100000

struct work_tree {
	struct plan *plan;
	char *root;
	struct buffer patterns;
	/* From the hash of a hidden path, relative to the root, to its index in the plan plus one. */
	struct table hidden;
	size_t tracked_count, first_tracked;
};

struct work_trees {
	struct work_tree *items;
	size_t count;
	/* From the hash of a folder to the index of its work tree plus two, or to 1 if it has none. */
	struct table by_folder;
};

/* The agent may have written these, so nothing is read that it could not read itself. */
static int read_open_file(const struct plan *plan, const char *folder, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = path_join(folder, name);

	/* In /proc the jail would not find what agentjail does. */
	if (!home_is_granted(plan, path) || policy_find_covering(&plan->policy, KEY_HIDE, path) ||
	    path_is_within(path, "/proc"))
		return -EACCES;
	AUTO_CLOSE int place = open_resolved(path, O_PATH);
	return place < 0 ? place : read_file_at(AT_FDCWD, path_of_fd(place).text, text);
}

/* A linked worktree shares most of its files with the main one. Returns a new string. */
static char *find_common_folder(const struct plan *plan, const char *git)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PATH_MAX);

	if (read_open_file(plan, git, "commondir", &text) < 0 || text.length == 0)
		return must_strdup(git);
	AUTO_FREE char *path = path_join(git, text_trim(text.data));
	return resolve_to_text(path);
}

static uint32_t find_work_tree(struct plan *plan, struct work_trees *trees, const char *folder)
{
	uint64_t key = hash_text(0, folder);
	uint32_t found = table_get(&trees->by_folder, key);

	if (found)
		return found;
	AUTO_FREE char *git = path_join(folder, ".git"), *parent = path_parent(folder);
	if (access(git, F_OK) == 0 || (!plan->repository.root && text_equals(folder, plan->workspace))) {
		trees->items = must_grow(trees->items, trees->count, sizeof(*trees->items));
		trees->items[trees->count] = (struct work_tree){ .plan = plan,
			                                         .root = must_strdup(folder),
			                                         .patterns = BUFFER_UP_TO(TEXT_SIZE_MAX) };
		found = (uint32_t)trees->count++ + 2;
	} else {
		found = text_equals(folder, "/") ? 1 : find_work_tree(plan, trees, parent);
	}
	table_set(&trees->by_folder, key, found);
	return found;
}

static void add_pattern(struct buffer *patterns, const char *relative)
{
	buffer_append_text(patterns, "\n/");
	for (; *relative; relative++) {
		if (strchr("\\*?[ ", *relative))
			buffer_append_char(patterns, '\\');
		buffer_append_char(patterns, *relative == '\n' || *relative == '\r' ? '?' : *relative);
	}
}

static void take_tracked(void *context, const struct git_index_entry *file)
{
	struct work_tree *tree = context;

	for (const char *end = file->path; *end;) {
		end = strchrnul(end + 1, '/');
		uint32_t found =
		        table_get(&tree->hidden, hash_bytes(0, file->path, (size_t)(end - file->path)));

		if (!found)
			continue;
		struct hidden *hidden = &tree->plan->hidden[found - 1];
		if (hidden->is_tracked)
			return;
		hidden->is_tracked = true;
		hidden->indexed = (struct indexed_as){ file->size, file->modified, file->mode & S_IXUSR };
		if (tree->tracked_count++ == 0)
			tree->first_tracked = found - 1;
	}
}

static void add_git_setting(struct strings *environment, const char *key, const char *value)
{
	uint64_t count = 0;

	(void)parse_number(environment_get(environment->items, "GIT_CONFIG_COUNT") ?: "0", UINT32_MAX,
	                   &count);
	AUTO_FREE char *key_name = must_format("GIT_CONFIG_KEY_%u", (unsigned)count);
	AUTO_FREE char *value_name = must_format("GIT_CONFIG_VALUE_%u", (unsigned)count);
	AUTO_FREE char *total = must_format("%u", (unsigned)count + 1);

	environment_set(environment, key_name, key);
	environment_set(environment, value_name, value);
	environment_set(environment, "GIT_CONFIG_COUNT", total);
}

/* For a repository without info/exclude, or one that the jail is yet to make. */
static void add_to_global_excludes(struct plan *plan, const struct buffer *patterns)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(2 * TEXT_SIZE_MAX);
	AUTO_FREE char *users = resolve_to_text(plan->settings.git_excludes);

	(void)read_open_file(plan, "/", users + 1, &text);
	buffer_printf(&text, "%s\n", patterns->data);
	/* Runs that hide different files share the folder. */
	AUTO_FREE char *name =
	        must_format("excludes-%016" PRIx64, text_hash(buffer_text(&text), text.length));
	AUTO_FREE char *copy = home_store_copy(plan, name, buffer_text(&text), text.length);
	add_git_setting(&plan->environment, "core.excludesFile", copy);
}

/* A "!" line in a .gitignore outranks info/exclude. */
static void warn_if_unignored(struct plan *plan, const struct work_tree *tree)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(TEXT_SIZE_MAX);
	size_t budget = COMPARISON_COUNT_MAX;

	(void)read_open_file(plan, tree->root, ".gitignore", &text);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\r\n"));) {
		for (size_t i = 0; *line == '!' && i < plan->hidden_count && budget > 0; i++, budget--) {
			const char *path = plan->hidden[i].rule->value, *pattern = text_trim(line + 1);

			if (plan->hidden[i].is_tracked || !path_is_beneath(path, tree->root) ||
			    fnmatch(pattern + (*pattern == '/'),
			            strchr(pattern, '/') ? path + strlen(tree->root) + 1 : path_name(path),
			            FNM_PATHNAME))
				continue;
			notes_add(&plan->notes, NOTE_INFO,
			          "git may stop at the hidden %s, since .gitignore has the line !%.80s", path,
			          pattern);
			return;
		}
	}
}

/* Returns whether git tracks any of the tree's hidden paths. */
static bool adapt(struct work_tree *tree)
{
	struct plan *plan = tree->plan;
	AUTO_FREE char *git = git_folder_of(tree->root);
	bool is_workspaces = plan->settings.git_excludes && path_is_within(plan->workspace, tree->root);

	if (!git && is_workspaces)
		add_to_global_excludes(plan, &tree->patterns);
	if (!git || !home_is_granted(plan, git))
		return false;
	AUTO_FREE char *common = find_common_folder(plan, git), *exclude = path_join(common, "info/exclude");
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(2 * TEXT_SIZE_MAX);

	tracked_visit(git, take_tracked, tree);
	int r = plan->layers[LAYER_MOUNTS] ? read_open_file(plan, common, "info/exclude", &text) : -ENOTSUP;
	if (r == 0 && buffer_printf(&text, "%s\n", tree->patterns.data))
		home_substitute(plan, exclude, text.data, text.length, "has git ignore what is hidden");
	else if (r == -ENOENT && is_workspaces)
		add_to_global_excludes(plan, &tree->patterns);
	else if (r == -ENOENT)
		notes_add(&plan->notes, NOTE_INFO,
		          "git may stop at a hidden file; to prevent that, create %s", exclude);
	warn_if_unignored(plan, tree);
	if (tree->tracked_count > 0)
		notes_add(&plan->notes, NOTE_WARNING,
		          "%s%s hidden but tracked, so the agent can read the committed content from git",
		          plan->hidden[tree->first_tracked].rule->value,
		          tree->tracked_count > 1 ? " and others are" : " is");
	return tree->tracked_count > 0;
}

void plan_hide_from_git(struct plan *plan)
{
	struct work_trees trees = { 0 };
	bool has_tracked = false;

	for (size_t i = 0; i < plan->hidden_count; i++) {
		const char *path = plan->hidden[i].rule->value;

		if (rule_is_built_in(plan->hidden[i].rule) && !path_is_beneath(path, plan->workspace))
			continue;
		AUTO_FREE char *folder = path_parent(path);
		uint32_t found = find_work_tree(plan, &trees, folder);
		if (found < 2 || !trees.items)
			continue;
		struct work_tree *tree = &trees.items[found - 2];
		const char *relative = path + strlen(tree->root) + (tree->root[1] != '\0');
		add_pattern(&tree->patterns, relative);
		table_set(&tree->hidden, hash_bytes(0, relative, strlen(relative)), (uint32_t)i + 1);
	}
	for (struct work_tree *tree = trees.items; tree && tree < trees.items + trees.count; tree++) {
		has_tracked |= adapt(tree);
		free(tree->root);
		buffer_free(&tree->patterns);
		table_free(&tree->hidden);
	}
	free(trees.items);
	table_free(&trees.by_folder);
	/* A stand-in can have a file's size and time, but not its inode. */
	if (has_tracked && plan->layers[LAYER_MOUNTS]) {
		add_git_setting(&plan->environment, "core.checkStat", "minimal");
		add_git_setting(&plan->environment, "core.trustctime", "false");
	}
}
