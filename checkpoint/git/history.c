/* A child process reads the commits, since they may be forged, and sends sentences back. */
#include "checkpoint/git/history.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

#include "checkpoint/git/layout.h"
#include "checkpoint/git/library.h"
#include "checkpoint/git/refs.h"
#include "checkpoint/store/compare.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#define SENTENCE_COUNT_MAX 200
#define SUBJECT_COUNT_MAX 20
#define COMMIT_COUNT_MAX 100000

/* The first byte of each sentence that the child sends. */
enum {
	HISTORY = 'h',
	LOSS = 'l',
};

struct historian {
	const struct store *store;
	int out;
	unsigned told[2];
	/* The repository in hand, and whether the run removed or rewrote any of its object files. */
	char *shown, *objects;
	bool removed_objects, added_packs, rewrote_objects;
	struct refs before, after;
};

__attribute__((format(printf, 3, 4))) static void tell(struct historian *historian, char kind,
                                                       const char *format, ...)
{
	char text[1024] = { kind };
	int start = text_equals(historian->shown, ".git")
	                    ? 0
	                    : snprintf(text + 1, 512, "%.500s: ", historian->shown);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + 1 + start, sizeof(text) - 1 - (size_t)start, format, arguments);
	va_end(arguments);
	if (++historian->told[kind == LOSS] == SENTENCE_COUNT_MAX)
		snprintf(text + 1, sizeof(text) - 1, "and more");
	if (historian->told[kind == LOSS] <= SENTENCE_COUNT_MAX)
		(void)write_all(historian->out, text, strlen(text) + 1);
}

static const char *short_name(const char *name)
{
	return text_after(name, "refs/heads/") ?: text_after(name, "refs/") ?: name;
}

/* Not a copy of what a remote has. */
static bool is_local(const struct ref *ref)
{
	return !text_after(ref->name, "refs/remotes/") && !text_after(ref->name, "refs/prefetch/");
}

static bool is_stash(const struct ref *ref)
{
	return text_after(ref->name, "stash ");
}

static bool is_same_in(const struct refs *refs, const struct ref *ref)
{
	const struct ref *other = refs_find(refs, ref->name);

	return other && git_oid_equal(&other->id, &ref->id);
}

static bool tell_refs(struct historian *historian)
{
	const struct refs *before = &historian->before, *after = &historian->after;
	unsigned told = historian->told[0];

	if (before->head && !text_equals(before->head, after->head ?: ""))
		tell(historian, HISTORY, "HEAD moved from %s to %s", short_name(before->head),
		     after->head ? short_name(after->head) : "no branch");
	for (const struct ref *ref = before->items; ref < before->items + before->count; ref++) {
		const struct ref *now = refs_find(after, ref->name);
		char old[8];

		git_oid_tostr(old, sizeof(old), &ref->id);
		if (!now)
			tell(historian, HISTORY, "%s was removed from %s", short_name(ref->name), old);
		else if (!is_same_in(after, ref))
			tell(historian, HISTORY, "%s moved from %s to %.7s", short_name(ref->name), old,
			     git_oid_tostr_s(&now->id));
	}
	for (const struct ref *ref = after->items; ref < after->items + after->count; ref++)
		if (!refs_find(before, ref->name))
			tell(historian, HISTORY, "%s was made at %.7s", short_name(ref->name),
			     git_oid_tostr_s(&ref->id));
	return historian->told[0] > told;
}

/* The commits that only the refs of `from` lead to. NULL if no ref differs. */
static git_revwalk *walk_only(git_repository *repository, const struct refs *from, const struct refs *other)
{
	git_revwalk *walk;
	bool has_start = false;

	if (git_revwalk_new(&walk, repository) < 0)
		return NULL;
	for (const struct ref *ref = from->items; ref < from->items + from->count; ref++)
		if (is_local(ref) && !is_stash(ref) && !is_same_in(other, ref))
			has_start |= git_revwalk_push(walk, &ref->id) == 0;
	for (size_t i = 0; has_start && i < other->count; i++)
		(void)git_revwalk_hide(walk, &other->items[i].id);
	if (!has_start)
		git_revwalk_free(take_pointer(&walk));
	return walk;
}

static bool next_commit(git_revwalk *walk, git_commit **commit)
{
	git_oid id;

	git_commit_free(take_pointer(commit));
	return walk && git_revwalk_next(&id, walk) == 0 &&
	       git_commit_lookup(commit, git_revwalk_repository(walk), &id) == 0;
}

static uint64_t authorship(const git_commit *commit)
{
	const git_signature *author = git_commit_author(commit);

	return text_hash(author->email, strlen(author->email)) + (uint64_t)author->when.time;
}

/* An amend, a rebase and a cherry-pick keep a commit's author and date, so those are not losses. */
static void tell_commits(struct historian *historian, git_repository *repository)
{
	git_revwalk *added = walk_only(repository, &historian->after, &historian->before);
	git_revwalk *dropped = walk_only(repository, &historian->before, &historian->after);
	AUTO_FREE uint64_t *authorships = must_calloc(COMMIT_COUNT_MAX, sizeof(*authorships));
	AUTO_FREE char *example = NULL;
	git_commit *commit = NULL;
	size_t count = 0, lost = 0;

	for (; next_commit(added, &commit) && count < COMMIT_COUNT_MAX; count++) {
		authorships[count] = authorship(commit);
		if (count < SUBJECT_COUNT_MAX)
			tell(historian, HISTORY, "new commit %.7s %.200s",
			     git_oid_tostr_s(git_commit_id(commit)), git_commit_summary(commit) ?: "");
	}
	if (count > SUBJECT_COUNT_MAX)
		tell(historian, HISTORY, "and %zu more new commits", count - SUBJECT_COUNT_MAX);
	while (next_commit(dropped, &commit) && lost < COMMIT_COUNT_MAX) {
		uint64_t wanted = authorship(commit);
		size_t twin = 0;

		while (twin < count && authorships[twin] != wanted)
			twin++;
		if (twin < count)
			authorships[twin] = authorships[--count];
		else if (lost++ == 0)
			example = must_format("%.7s %.100s", git_oid_tostr_s(git_commit_id(commit)),
			                      git_commit_summary(commit) ?: "");
	}
	if (lost > 0)
		tell(historian, LOSS, "%zu commit%s on no branch or tag any more (%s%s)", lost,
		     lost == 1 ? " is" : "s are", example, lost == 1 ? "" : ", ...");
	git_commit_free(commit);
	git_revwalk_free(added);
	git_revwalk_free(dropped);
}

static void tell_losses(struct historian *historian, bool refs_changed)
{
	const struct refs *before = &historian->before;
	/* git removes objects only as it packs them. */
	bool is_damaged =
	        historian->rewrote_objects || (historian->removed_objects && !historian->added_packs);
	git_odb *objects = NULL;
	size_t stashes = 0;

	for (const struct ref *ref = before->items; ref < before->items + before->count; ref++)
		stashes += is_stash(ref) && !is_same_in(&historian->after, ref);
	if (stashes > 0)
		tell(historian, LOSS, "%zu stash entr%s gone", stashes, stashes == 1 ? "y is" : "ies are");

	bool must_read = refs_changed || historian->removed_objects;
	git_repository *repository = must_read ? library_open_objects(historian->objects, &objects) : NULL;
	for (size_t i = 0; repository && historian->removed_objects && i < before->count; i++)
		is_damaged |= is_local(&before->items[i]) && !git_odb_exists(objects, &before->items[i].id);
	if (is_damaged)
		tell(historian, LOSS, "git's objects were removed or overwritten");
	if (repository)
		tell_commits(historian, repository);
	git_repository_free(repository);
	git_odb_free(objects);
}

static bool is_object_file(const char *name)
{
	return text_ends_with(name, ".pack") || strspn(name, "0123456789abcdef") >= GIT_OID_HEXSZ - 2;
}

static void compare_objects(struct historian *historian, const struct node *before, const struct node *after,
                            unsigned depth)
{
	const struct node *nodes[2];
	struct tree trees[2] = { 0 };
	size_t next[2] = { 0 };

	if (node_equals(before, after))
		return;
	if (depth == 2 && is_object_file((before ?: after)->name)) {
		historian->added_packs |= !before && text_ends_with(after->name, ".pack");
		historian->removed_objects |= before && !after;
		historian->rewrote_objects |= before && after && !hash_equals(&before->hash, &after->hash);
	}
	if (depth < 2 && tree_load(historian->store, before, &trees[0]) == 0 &&
	    tree_load(historian->store, after, &trees[1]) == 0)
		while (trees_step(trees, 2, next, nodes))
			compare_objects(historian, nodes[0], nodes[1], depth + 1);
	tree_free(&trees[0]);
	tree_free(&trees[1]);
}

static int visit(void *context, const struct change *change)
{
	struct historian *historian = context;
	AUTO(tree_free) struct tree before = { 0 };
	AUTO(tree_free) struct tree after = { 0 };

	if (!change->in_git)
		return 0;
	if (text_equals(path_name(change->path), "objects") && !text_after(change->in_git, "modules/"))
		return COMPARE_SKIP;
	if (tree_load(historian->store, change->before, &before) < 0 ||
	    tree_load(historian->store, change->after, &after) < 0 ||
	    (!layout_is_git_folder(&before) && !layout_is_git_folder(&after)))
		return 0;

	library_start();
	*historian = (struct historian){ historian->store,
		                         historian->out,
		                         { historian->told[0], historian->told[1] },
		                         must_strdup(change->shown),
		                         .objects = path_join(change->path, "objects") };
	refs_load(historian->store, &before, &historian->before);
	refs_load(historian->store, &after, &historian->after);
	if (!layout_is_git_folder(&after)) {
		tell(historian, historian->before.count > 0 ? LOSS : HISTORY, "the git repository is gone");
	} else {
		if (!layout_is_git_folder(&before))
			tell(historian, HISTORY, "a git repository was made");
		compare_objects(historian, tree_find(&before, "objects"), tree_find(&after, "objects"), 0);
		tell_losses(historian, tell_refs(historian));
	}
	refs_free(&historian->before);
	refs_free(&historian->after);
	free(historian->shown);
	free(historian->objects);
	return layout_is_git_folder(&after) ? 0 : COMPARE_SKIP;
}

static int find_git_change(void *context, const struct change *change)
{
	(void)context;
	return change->in_git ? -EEXIST : 0;
}

void history_describe(const struct store *store, struct point *point)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO((size_t)1 << 20);
	int ends[2] = { -1, -1 }, status = -1;

	if (compare_scans(store, point, &point->before, &point->after, find_git_change, NULL) == 0)
		return;
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (child == 0) {
		struct historian historian = { .store = store, .out = ends[1] };

		/* The store's lock must not outlive a parent that is killed. */
		close(store->lock_fd);
		library_limit_process();
		_exit(compare_scans(store, point, &point->before, &point->after, visit, &historian) < 0);
	}
	close_fd(&ends[1]);
	if (child > 0) {
		(void)read_all(ends[0], &text);
		waitpid(child, &status, 0);
	}
	close_fd(&ends[0]);
	for (struct cursor cursor = CURSOR_OVER(text.data, text.length);
	     cursor.left > 0 && !cursor.overrun;) {
		const char *sentence = cursor_text(&cursor);

		if (*sentence)
			strings_add(*sentence == LOSS ? &point->losses : &point->history, sentence + 1);
	}
	if (status != 0)
		strings_add(&point->losses,
		            "git's files changed, and could not be read to tell what was lost");
}
