/* Three scans are walked together: before the run, after it, and the present. A path is put back where
 * the first two differ and the last two agree.
 *
 * Nothing is ever written in place: a new file is renamed over the old. So no hard link carries a write
 * out of the workspace, and after a kill each file is whole, in one state or the other. */
#include "checkpoint/workspace/restore.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "checkpoint/git/layout.h"
#include "checkpoint/store/compare.h"
#include "checkpoint/store/content.h"
#include "checkpoint/workspace/folder.h"
#include "common/cleanup.h"
#include "common/text.h"

#define TEMPORARY_PREFIX ".agentjail-undo-"

enum {
	BEFORE,
	AFTER,
	NOW,
	SIDES
};

struct restoration {
	struct store *store;
	const struct restore_request *request;
	struct walk_path path;
	char *temporary;
	/* Nothing is changed; and in a probe, nothing is reported either. */
	bool is_dry, is_probe;
	uint64_t counts[OUTCOME_COUNT];
};

struct site {
	int parent;
	/* NULL for a root, which is `parent` itself. */
	const char *name;
	const struct node *nodes[SIDES];
	bool is_in_git;
	/* Of the enclosing git folder: something stays that may need the objects that the run added. */
	bool keeps_objects;
	bool is_in_objects;
};

static int report(struct restoration *restoration, enum outcome outcome, const char *detail)
{
	const struct restore_request *request = restoration->request;

	restoration->counts[outcome]++;
	if (!restoration->is_probe)
		request->report(request->context, outcome, walk_path_shown(&restoration->path),
		                walk_path_in_git(&restoration->path), detail);
	return 0;
}

static int report_failure(struct restoration *restoration, int r)
{
	if (r == -ESTALE)
		return report(restoration, OUTCOME_CONFLICT, NULL);
	return report(restoration, OUTCOME_FAILED,
	              r == -EBADMSG ? "its copy in the store is damaged" : strerror(-r));
}

static bool is_resuming(const struct restoration *restoration)
{
	return restoration->request->interrupted->count > 0;
}

/* Whether the path is as the run left it. For two folders, their contents are judged one by one. */
static bool is_as_left(const struct restoration *restoration, const struct site *site)
{
	const struct node *after = site->nodes[AFTER], *now = site->nodes[NOW];

	/* A kill can come between removing one kind of thing and making another. */
	if (node_equals(after, now) || (node_is_folder(after) && node_is_folder(now)) ||
	    (!now && is_resuming(restoration) &&
	     node_is_folder(after) != node_is_folder(site->nodes[BEFORE])))
		return true;
	/* A later look has a new allowance, and may take in what the last one had no room for. */
	if (node_is_left_out(after) && now && stamp_equals(after->stamp, now->stamp))
		return true;
	return site->is_in_git && site->name && text_equals(site->name, "index") &&
	       layout_same_index(restoration->store, after, now);
}

/* Someone may have saved the file since the present was scanned. Gives -ESTALE then. */
static int check_still_saved(struct restoration *restoration, const struct site *site)
{
	const struct node *now = site->nodes[NOW];
	struct stat status;

	if (fstatat(site->parent, site->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	if (now &&
	    (stamp_equals(stamp_of(&status), now->stamp) || (!S_ISREG(status.st_mode) && !node_is_file(now))))
		return 0;
	/* Removing one of its hard links moves the ctime too. */
	AUTO_CLOSE int fd = node_is_file(now) ? folder_open_file(site->parent, site->name, &status) : -1;
	struct node found = { .mode = status.st_mode & ALLPERMS, .size = (uint64_t)status.st_size };
	if (fd < 0 || content_save(restoration->store, fd, now->size, now, &found) < 0)
		return -ESTALE;
	return node_equals(&found, now) ? 0 : -ESTALE;
}

static int remove_file(struct restoration *restoration, const struct site *site)
{
	int r = restoration->is_dry ? 0 : check_still_saved(restoration, site);

	if (r < 0 || restoration->is_dry)
		return r;
	return unlinkat(site->parent, site->name, 0) < 0 && errno != ENOENT ? negative_errno() : 0;
}

/* For what is in the way and has no copy in the store. */
static int set_aside(struct restoration *restoration, const struct site *site)
{
	AUTO_FREE char *name = must_format("%.200s.kept-%s", site->name, restoration->request->id);

	if (!restoration->is_dry && renameat(site->parent, site->name, site->parent, name) < 0)
		return negative_errno();
	return report(restoration, OUTCOME_SET_ASIDE, name);
}

static int make_temporary(struct restoration *restoration, int parent, const struct node *node)
{
	AUTO(buffer_free) struct buffer target = BUFFER_UP_TO(PATH_MAX);
	const char *name = restoration->temporary;
	int r;

	if (node->kind == NODE_FIFO)
		return mkfifoat(parent, name, node->mode) < 0 ? negative_errno() : 0;
	if (node->kind == NODE_LINK) {
		r = content_load(restoration->store, node, &target);
		return r >= 0 && symlinkat(buffer_text(&target), parent, name) < 0 ? negative_errno() : r;
	}
	int fd = openat(parent, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return negative_errno();
	r = content_restore(restoration->store, node, fd);
	if (r >= 0 && fchmod(fd, node->mode) < 0 && errno != EPERM && errno != ENOTSUP)
		r = negative_errno();
	return close(fd) < 0 && r >= 0 ? negative_errno() : r;
}

/* What is at the site is a saved file, or nothing. */
static int put_back(struct restoration *restoration, const struct site *site)
{
	int r = 0;

	if (!restoration->is_dry) {
		if ((r = make_temporary(restoration, site->parent, site->nodes[BEFORE])) >= 0 &&
		    (r = check_still_saved(restoration, site)) >= 0 &&
		    renameat(site->parent, restoration->temporary, site->parent, site->name) < 0)
			r = negative_errno();
		if (r < 0)
			unlinkat(site->parent, restoration->temporary, 0);
	}
	return r < 0 ? report_failure(restoration, r) : report(restoration, OUTCOME_RESTORED, NULL);
}

static bool is_left_by_a_kill(const struct restoration *restoration, const char *name)
{
	const char *id = text_after(name, TEMPORARY_PREFIX);

	return id && strings_contain(restoration->request->interrupted, id);
}

static int restore_site(struct restoration *restoration, struct site site);

static int restore_children(struct restoration *restoration, struct site child, const struct tree *trees,
                            bool is_git_folder)
{
	bool is_in_objects = child.is_in_objects;
	size_t next[SIDES] = { 0 };
	int r = 0;

	while (r >= 0 && (child.name = trees_step(trees, SIDES, next, child.nodes))) {
		size_t length = walk_path_enter(&restoration->path, child.name);

		child.is_in_objects = is_in_objects || (is_git_folder && text_equals(child.name, "objects"));
		if (!is_left_by_a_kill(restoration, child.name))
			r = restore_site(restoration, child);
		else if (!restoration->is_dry)
			unlinkat(child.parent, child.name, 0);
		walk_path_leave(&restoration->path, length);
	}
	return r;
}

/* Whether anything in a git folder will stay as someone left it after the run, such as a new commit. */
static bool has_later_work(const struct restoration *restoration, struct site child, const struct tree *trees)
{
	struct restoration probe = *restoration;

	probe.is_dry = probe.is_probe = true;
	probe.path.text = BUFFER_UP_TO(STORE_OBJECT_MAX);
	buffer_append_text(&probe.path.text, restoration->path.text.data);
	probe.counts[OUTCOME_CONFLICT] = probe.counts[OUTCOME_LATER] = 0;

	int r = restore_children(&probe, child, trees, true);
	buffer_free(&probe.path.text);
	return r < 0 || probe.counts[OUTCOME_CONFLICT] + probe.counts[OUTCOME_LATER] > 0;
}

static void restore_mode(struct restoration *restoration, const struct site *site, struct folder *folder)
{
	const struct node *before = site->nodes[BEFORE], *after = site->nodes[AFTER], *now = site->nodes[NOW];
	bool was_kept = node_is_folder(after) && node_is_folder(now);
	/* A kill can leave the owner's bits widened. */
	mode_t ignored = is_resuming(restoration) ? S_IRWXU : 0;

	if (node_is_folder(now) && now->mode == before->mode)
		return;
	if (was_kept && (now->mode | ignored) != (after->mode | ignored) &&
	    (after->mode == before->mode || !restoration->request->is_forced)) {
		report(restoration, after->mode == before->mode ? OUTCOME_LATER : OUTCOME_CONFLICT, NULL);
		return;
	}
	folder->mode = before->mode;
	folder->must_set_mode = true;
	if (node_is_folder(now) || !node_is_folder(after))
		report(restoration, OUTCOME_RESTORED, NULL);
}

static void trees_free(struct tree (*trees)[SIDES])
{
	for (size_t side = 0; side < SIDES; side++)
		tree_free(&(*trees)[side]);
}

/* A folder is at the site by now, unless this is a dry run. */
static int restore_inside(struct restoration *restoration, const struct site *site, enum selected selected)
{
	AUTO(trees_free) struct tree trees[SIDES] = { 0 };
	AUTO(folder_close) struct folder folder = FOLDER_CLOSED;
	const struct node *now = site->nodes[NOW];
	bool is_git_folder = false;
	int r = 0;

	for (size_t side = 0; r >= 0 && side < SIDES; side++) {
		r = tree_load(restoration->store, site->nodes[side], &trees[side]);
		is_git_folder |= layout_is_git_folder(&trees[side]);
	}
	if (r < 0)
		return r;
	struct site child = { .parent = -1,
		              .is_in_git = site->is_in_git || is_git_folder ||
		                           walk_path_in_git(&restoration->path),
		              .keeps_objects = site->keeps_objects,
		              .is_in_objects = site->is_in_objects };
	if (is_git_folder && !restoration->is_probe) {
		bool is_in_use = has_later_work(restoration, child, trees);

		/* Half of a repository is of no use to the work that was done in it since. */
		if (is_in_use && !node_is_folder(site->nodes[BEFORE]) && selected == SELECTED_ALL)
			return report(restoration, OUTCOME_CONFLICT, NULL);
		/* Other worktrees may use an outside folder's objects. */
		child.keeps_objects = is_in_use || !site->name;
	}
	if (!restoration->is_dry && (r = folder_open(&folder, site->parent, site->name,
	                                             node_is_folder(now) ? now->mode : S_IRWXU, S_IRWXU)) < 0)
		return report_failure(restoration, r);
	child.parent = folder.fd;
	if (node_is_folder(site->nodes[BEFORE]) && (selected == SELECTED_ALL || !node_is_folder(now)))
		restore_mode(restoration, site, &folder);
	return restore_children(restoration, child, trees, is_git_folder);
}

static int restore_folder(struct restoration *restoration, const struct site *site, enum selected selected)
{
	const struct node *now = site->nodes[NOW];
	int r = 0;

	if (node_is_folder(now))
		return restore_inside(restoration, site, selected);
	if (!site->name)
		return report_failure(restoration, now ? -EACCES : -ENOENT);
	if (now)
		r = node_is_left_out(now) ? set_aside(restoration, site) : remove_file(restoration, site);
	if (r >= 0 && !restoration->is_dry && mkdirat(site->parent, site->name, S_IRWXU) < 0)
		r = negative_errno();
	return r < 0 ? report_failure(restoration, r) : restore_inside(restoration, site, selected);
}

static uint64_t count_staying(const struct restoration *restoration)
{
	return restoration->counts[OUTCOME_CONFLICT] + restoration->counts[OUTCOME_LATER];
}

/* A folder is there now, where the checkpoint has a file or nothing. Returns 1 once it is gone. */
static int remove_folder(struct restoration *restoration, const struct site *site)
{
	uint64_t staying = count_staying(restoration), unsaved = restoration->counts[OUTCOME_NOT_SAVED];
	int r = restore_inside(restoration, site, SELECTED_ALL);
	bool holds_later_work = count_staying(restoration) > staying;

	if (r < 0)
		return r;
	if (restoration->is_dry ? !holds_later_work && restoration->counts[OUTCOME_NOT_SAVED] == unsaved
	                        : unlinkat(site->parent, site->name, AT_REMOVEDIR) == 0)
		return site->nodes[BEFORE] ? 1 : report(restoration, OUTCOME_REMOVED, NULL) + 1;
	if (!restoration->is_dry && errno != ENOTEMPTY)
		return report_failure(restoration, negative_errno());
	if (!site->nodes[BEFORE])
		return 0;
	if (holds_later_work && !restoration->request->is_forced)
		return report(restoration, OUTCOME_CONFLICT, NULL);
	return (r = set_aside(restoration, site)) < 0 ? report_failure(restoration, r) : 1;
}

/* The checkpoint has a file, a symlink, a FIFO or nothing. */
static int restore_leaf(struct restoration *restoration, struct site site)
{
	const struct node *before = site.nodes[BEFORE], *now = site.nodes[NOW];
	int r;

	if (node_is_folder(now)) {
		if ((r = remove_folder(restoration, &site)) <= 0 || !before)
			return r < 0 ? r : 0;
		site.nodes[NOW] = NULL;
	} else if (node_is_left_out(now)) {
		if (!before)
			return report(restoration, OUTCOME_NOT_SAVED, node_reason(now));
		if ((r = set_aside(restoration, &site)) < 0)
			return report_failure(restoration, r);
		site.nodes[NOW] = NULL;
	}
	if (before)
		return put_back(restoration, &site);
	r = remove_file(restoration, &site);
	return r < 0 ? report_failure(restoration, r) : report(restoration, OUTCOME_REMOVED, NULL);
}

/* Whether the folder holds anything that the run changed, among what is selected. */
static bool has_changes_inside(const struct restoration *restoration, struct site site,
                               enum selected selected)
{
	struct restoration probe = *restoration;

	probe.is_dry = probe.is_probe = true;
	probe.path.text = BUFFER_UP_TO(STORE_OBJECT_MAX);
	buffer_append_text(&probe.path.text, restoration->path.text.data);
	probe.counts[OUTCOME_RESTORED] = probe.counts[OUTCOME_REMOVED] = 0;
	site.nodes[NOW] = site.nodes[AFTER];

	int r = restore_inside(&probe, &site, selected);
	/* A folder that is made only to lead to a selected path counts itself. */
	uint64_t own = selected == SELECTED_PART && !node_is_folder(site.nodes[AFTER]);
	buffer_free(&probe.path.text);
	return r < 0 || probe.counts[OUTCOME_RESTORED] + probe.counts[OUTCOME_REMOVED] > own;
}

static int restore_site(struct restoration *restoration, struct site site)
{
	const struct node *before = site.nodes[BEFORE], *after = site.nodes[AFTER], *now = site.nodes[NOW];
	enum selected selected = selection_judge(restoration->request->selection, restoration->path.text.data,
	                                         walk_path_in_git(&restoration->path));

	if (selected == SELECTED_NOTHING || node_equals(before, now) ||
	    (selected == SELECTED_PART && !node_is_folder(before) && !node_is_folder(now)))
		return 0;
	/* Restored refs may need an object that git has pruned since, and later commits one that the run
	 * added. */
	if (site.is_in_objects && before && !now)
		site.nodes[AFTER] = after = NULL;
	if (site.is_in_objects && site.keeps_objects && !before)
		return 0;

	bool stayed_a_folder = node_is_folder(before) && node_is_folder(after);
	if (stayed_a_folder && node_is_folder(now))
		return restore_inside(restoration, &site, selected);
	if (node_is_folder(before) && (stayed_a_folder || selected == SELECTED_PART) &&
	    !has_changes_inside(restoration, site, selected))
		return selected == SELECTED_ALL ? report(restoration, OUTCOME_LATER, NULL) : 0;
	if (selected == SELECTED_PART && !node_is_folder(before))
		return restore_inside(restoration, &site, selected);
	if (node_equals(before, after))
		return is_as_left(restoration, &site) ? 0 : report(restoration, OUTCOME_LATER, NULL);
	if (node_is_left_out(before) || (before && before->kind == NODE_SPECIAL))
		return report(restoration, OUTCOME_NOT_COVERED, node_reason(before));
	if (!restoration->request->is_forced && !is_as_left(restoration, &site) &&
	    !(node_is_folder(before) && node_is_folder(now)))
		return report(restoration, OUTCOME_CONFLICT, NULL);
	return node_is_folder(before) ? restore_folder(restoration, &site, selected)
	                              : restore_leaf(restoration, site);
}

int restore_run(struct store *store, const struct restore_request *request)
{
	const struct hash *tops[SIDES] = { &request->point->before, &request->point->after,
		                           request->present };
	AUTO_FREE char *temporary = must_format(TEMPORARY_PREFIX "%s", request->id);
	struct restoration restoration = { store, request, .temporary = temporary,
		                           .is_dry = request->is_dry_run };
	AUTO(trees_free) struct tree trees[SIDES] = { 0 };
	int r = 0;

	for (size_t side = 0; r >= 0 && side < SIDES; side++)
		r = tree_load_top(store, tops[side], &trees[side]);
	for (enum root root = 0; r >= 0 && root < ROOT_COUNT; root++) {
		struct site site = { .parent = request->scope->roots[root] };

		for (size_t side = 0; side < SIDES; side++)
			site.nodes[side] = tree_find(&trees[side], root_names[root]);
		walk_path_begin(&restoration.path, request->point, root);
		if (site.nodes[BEFORE])
			r = restore_site(&restoration, site);
	}
	buffer_free(&restoration.path.text);
	return r;
}
