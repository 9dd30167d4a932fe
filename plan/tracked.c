#include "plan/tracked.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

struct candidates {
	struct policy *policy;
	struct rule **rules;
	size_t count;
	/* Where a rule's path goes on from the top of the working tree. */
	size_t offset;
};

/* As realpath(), in three calls whatever the depth: there may be a thousand submodules. */
static char *find_real_path(const char *folder)
{
	AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char real[PATH_MAX];
	ssize_t length = fd < 0 ? -1 : readlink(path_of_fd(fd).text, real, sizeof(real));

	return length > 0 ? must_strndup(real, (size_t)length) : NULL;
}

char *git_folder_of(const char *top)
{
	AUTO(buffer_free) struct buffer link = BUFFER_UP_TO(PATH_MAX);
	AUTO_FREE char *dot_git = path_join(top, ".git");
	int r = read_file_at(AT_FDCWD, dot_git, &link);

	if (r == -EISDIR)
		return find_real_path(dot_git);
	const char *target = r == 0 ? text_after(buffer_text(&link), "gitdir: ") : NULL;
	if (!target)
		return NULL;
	/* As git does: other white space is part of the name. */
	while (link.data[link.length - 1] == '\n' || link.data[link.length - 1] == '\r')
		buffer_truncate(&link, link.length - 1);
	AUTO_FREE char *path = path_join(top, target);
	return find_real_path(path);
}

static bool visit_file(const char *git_folder, const char *name, git_index_visitor *visit, void *context)
{
	AUTO(buffer_free) struct buffer index = BUFFER_UP_TO(GIT_INDEX_SIZE_MAX);
	AUTO_FREE char *path = path_join(git_folder, name);

	if (read_file_at(AT_FDCWD, path, &index) < 0)
		return false;
	git_index_visit(index.data, index.length, visit, context);
	return memmem(buffer_text(&index), index.length, "link\0\0", 6);
}

void tracked_visit(const char *git_folder, git_index_visitor *visit, void *context)
{
	/* With the extension "link", most entries lie in a shared index. */
	bool may_be_split = visit_file(git_folder, "index", visit, context);
	AUTO_CLOSEDIR DIR *stream = may_be_split ? opendir(git_folder) : NULL;

	for (struct dirent *entry; stream && (entry = readdir(stream));)
		if (text_after(entry->d_name, "sharedindex."))
			visit_file(git_folder, entry->d_name, visit, context);
}

static void release_if_tracked(void *context, const struct git_index_entry *entry)
{
	const struct candidates *candidates = context;

	for (size_t i = 0; i < candidates->count; i++) {
		struct rule *rule = candidates->rules[i];
		const char *rest = text_after(entry->path, rule->value + candidates->offset);

		if (rest && (*rest == '\0' || *rest == '/') && rule->key == KEY_PROTECT)
			policy_change_key(candidates->policy, rule, KEY_WATCH);
	}
}

/* What the user protects stays read-only, and so does a profile of theirs. The project's own file counts
 * only as far as its content was trusted. */
static bool may_be_released(const struct rule *rule)
{
	return rule->origin_kind == ORIGIN_BUILT_IN_PROFILE ||
	       (rule->origin_kind == ORIGIN_AGENTJAIL &&
	        text_equals(path_name(rule->value), ".agentjail.ini"));
}

void plan_release_tracked(struct plan *plan)
{
	const char *root = plan->repository.root;
	struct candidates candidates = { &plan->policy, .offset = root ? strlen(root) + 1 : 0 };

	for (size_t i = 0; root && i < plan->policy.count; i++) {
		struct rule *rule = plan->policy.rules[i];

		if (rule->key != KEY_PROTECT || !may_be_released(rule) ||
		    !path_is_beneath(rule->value, root) ||
		    path_is_within(rule->value, plan->repository.git) || text_ends_with(rule->value, "/.git"))
			continue;
		candidates.rules = must_grow(candidates.rules, candidates.count, sizeof(struct rule *));
		candidates.rules[candidates.count++] = rule;
	}
	AUTO_FREE char *git_folder = candidates.count > 0 ? git_folder_of(root) : NULL;
	if (git_folder)
		tracked_visit(git_folder, release_if_tracked, &candidates);
	free(candidates.rules);
}
