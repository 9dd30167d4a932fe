/* Three scans are walked together: before the run, after it, and the present. A path is put back where
 * the first two differ and the last two agree. */
#include "checkpoint/workspace/restore.h"

#include <fcntl.h>
#include <stdio.h>

#include "checkpoint/git/layout.h"
#include "checkpoint/git/worktrees.h"
#include "checkpoint/store/compare.h"
#include "checkpoint/workspace/folder.h"
#include "checkpoint/workspace/replace.h"
#include "common/cleanup.h"
#include "common/path.h"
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
	/* Paths of the enclosing git folder that belong to other working trees. May be NULL. */
	const struct strings *foreign;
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

static int remove_file(struct restoration *restoration, const struct site *site)
{
	return restoration->is_dry
	               ? 0
	               : replace_remove(restoration->store, site->parent, site->name, site->nodes[NOW]);
}

/* For what is in the way and has no copy in the store. */
static int set_aside(struct restoration *restoration, const struct site *site)
{
	AUTO_FREE char *name = must_format("%.200s.kept-%s", site->name, restoration->request->id);
	struct stat status;

	/* Long names can start alike, and a rename would replace the one that was set aside first. */
	for (unsigned number = 2; fstatat(site->parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0; number++) {
		free(name);
		name = must_format("%.200s.kept-%s-%u", site->name, restoration->request->id, number);
	}
	if (!restoration->is_dry && renameat(site->parent, site->name, site->parent, name) < 0)
		return negative_errno();
	return report(restoration, OUTCOME_SET_ASIDE, name);
}

/* What is at the site is a saved file, or nothing. */
static int put_back(struct restoration *restoration, const struct site *site)
{
	int r = restoration->is_dry
	                ? 0
	                : replace_with(restoration->store, site->parent, site->name, site->nodes[NOW],
	                               site->nodes[BEFORE], restoration->temporary);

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

static uint64_t count_staying(const struct restoration *restoration)
{
	return restoration->counts[OUTCOME_CONFLICT] + restoration->counts[OUTCOME_LATER] +
	       restoration->counts[OUTCOME_FOREIGN];
}

/* A copy that changes and reports nothing. The caller frees its path. */
static struct restoration make_probe(const struct restoration *restoration)
{
	struct restoration probe = *restoration;

	probe.is_dry = probe.is_probe = true;
	probe.path.text = BUFFER_UP_TO(STORE_OBJECT_MAX);
	buffer_append_text(&probe.path.text, restoration->path.text.data);
	memset(probe.counts, 0, sizeof(probe.counts));
	return probe;
}

/* Whether anything in a git folder will stay as someone left it after the run, such as a new commit. */
static bool has_later_work(const struct restoration *restoration, struct site child, const struct tree *trees)
{
	struct restoration probe = make_probe(restoration);
	int r = restore_children(&probe, child, trees, true);

	buffer_free(&probe.path.text);
	return r < 0 || count_staying(&probe) > 0;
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
	AUTO(strings_free) struct strings foreign = { 0 };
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
		              .foreign = site->foreign,
		              .is_in_objects = site->is_in_objects };
	if (is_git_folder && !site->foreign) {
		worktrees_list_foreign(restoration->store, &trees[AFTER], restoration->path.text.data,
		                       restoration->request->point->roots[ROOT_WORKSPACE], &foreign);
		child.foreign = &foreign;
	}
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

	/* Only a damaged checkpoint has a root that is no folder. */
	if (!site.name)
		return report_failure(restoration, -EBADMSG);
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
	struct restoration probe = make_probe(restoration);

	site.nodes[NOW] = site.nodes[AFTER];

	int r = restore_inside(&probe, &site, selected);
	/* A folder that is made only to lead to a selected path counts itself. */
	uint64_t own = selected == SELECTED_PART && !node_is_folder(site.nodes[AFTER]);
	buffer_free(&probe.path.text);
	return r < 0 || probe.counts[OUTCOME_RESTORED] + probe.counts[OUTCOME_REMOVED] > own;
}

/* Whoever works there may have changed it while the run went on. What is gone is still put back. */
static bool is_foreign(const struct restoration *restoration, const struct site *site)
{
	const char *in_git = walk_path_in_git(&restoration->path);

	if (!site->foreign || !site->nodes[AFTER] || restoration->request->is_forced ||
	    (in_git && layout_is_steering(in_git)))
		return false;
	for (size_t i = 0; i < site->foreign->count; i++)
		if (path_is_within(restoration->path.text.data, site->foreign->items[i]))
			return true;
	return false;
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
	if (is_foreign(restoration, &site))
		return report(restoration, OUTCOME_FOREIGN, NULL);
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
