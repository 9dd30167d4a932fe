/* Tells the launcher's guard which changed files are only checkouts of commits from before the run.
 *
 * A commit is old if a ref led to it when the run began. A file is vouched for if it is as in the commit of
 * such a ref, or as in one of the old commits that HEAD now builds on. */
#include <fcntl.h>
#include <limits.h>

#include "checkpoint/commands/commands.h"
#include "checkpoint/commands/confine.h"
#include "checkpoint/commands/request.h"
#include "checkpoint/git/library.h"
#include "checkpoint/git/refs.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"

#define FILE_SIZE_MAX ((size_t)64 << 20)
#define NEW_COMMIT_COUNT_MAX 10000

struct ids {
	git_oid *items;
	size_t count;
};

struct witness {
	git_repository *repository;
	git_oid head;
	/* Of the refs when the run began; and the old commits that are HEAD, or parents of new ones. */
	struct ids tips, bases;
};

/* A file as a tree has it. The mode is 0 if it has none. */
struct blob {
	git_oid id;
	git_filemode_t mode;
};

static void add_id(struct ids *ids, const git_oid *id)
{
	ids->items = must_grow(ids->items, ids->count, sizeof(*ids->items));
	ids->items[ids->count++] = *id;
}

static void find_tips(char *text, struct ids *tips)
{
	git_oid id;

	for (char *line; (line = strsep(&text, "\n"));)
		if (strlen(line) >= GIT_OID_HEXSZ && git_oid_fromstrn(&id, line, GIT_OID_HEXSZ) == 0)
			add_id(tips, &id);
}

static bool find_head(int git, const char *head_folder, git_oid *id)
{
	AUTO(buffer_free) struct buffer head = BUFFER_UP_TO(PATH_MAX);
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(FILE_SIZE_MAX);
	AUTO(refs_free) struct refs packed = { 0 };
	AUTO_FREE char *path = path_join(head_folder, "HEAD");

	if (read_file_at(AT_FDCWD, path, &head) < 0 || head.length == 0)
		return false;
	const char *branch = text_after(text_trim(head.data), "ref: ");
	if (!branch)
		return git_oid_fromstrp(id, head.data) == 0;
	if (read_file_at(git, branch, &text) == 0 && text.length > 0)
		return git_oid_fromstrp(id, text_trim(text.data)) == 0;
	(void)read_file_at(git, "packed-refs", &text);
	refs_parse_packed(&packed, text.data);
	for (size_t i = 0; i < packed.count; i++)
		if (text_equals(packed.items[i].name, branch))
			return git_oid_cpy(id, &packed.items[i].id) == 0;
	return false;
}

static bool find_bases(struct witness *witness)
{
	AUTO(table_free) struct table is_new = { 0 };
	struct ids candidates = { 0 };
	git_revwalk *walk;
	git_commit *commit;
	git_oid id;
	int r;

	if (git_revwalk_new(&walk, witness->repository) < 0)
		return false;
	for (size_t i = 0; i < witness->tips.count; i++)
		(void)git_revwalk_hide(walk, &witness->tips.items[i]);
	add_id(&candidates, &witness->head);
	for (r = git_revwalk_push(walk, &witness->head); r == 0 && is_new.count < NEW_COMMIT_COUNT_MAX;) {
		if ((r = git_revwalk_next(&id, walk)) < 0 ||
		    (r = git_commit_lookup(&commit, witness->repository, &id)) < 0)
			break;
		table_set(&is_new, hash_bytes(0, &id, sizeof(id)), 1);
		for (unsigned i = 0; i < git_commit_parentcount(commit); i++)
			add_id(&candidates, git_commit_parent_id(commit, i));
		git_commit_free(commit);
	}
	for (size_t i = 0; r == GIT_ITEROVER && i < candidates.count; i++)
		if (!table_get(&is_new, hash_bytes(0, &candidates.items[i], sizeof(id))))
			add_id(&witness->bases, &candidates.items[i]);
	free(candidates.items);
	git_revwalk_free(walk);
	return r == GIT_ITEROVER;
}

static bool find_blob(const struct witness *witness, const git_oid *commit, const char *path,
                      struct blob *blob)
{
	git_object *object = NULL, *tree = NULL;
	git_tree_entry *entry = NULL;
	int r = git_object_lookup(&object, witness->repository, commit, GIT_OBJECT_ANY);
	bool has_tree = r == 0 && git_object_peel(&tree, object, GIT_OBJECT_TREE) == 0;

	*blob = (struct blob){ 0 };
	if (has_tree && (r = git_tree_entry_bypath(&entry, (git_tree *)tree, path)) == 0)
		*blob = (struct blob){ *git_tree_entry_id(entry), git_tree_entry_filemode(entry) };
	git_tree_entry_free(entry);
	git_object_free(tree);
	git_object_free(object);
	return has_tree && (r == 0 || r == GIT_ENOTFOUND);
}

/* With NULL for `wanted`, any file will do. */
static bool any_has(const struct witness *witness, const git_oid *commits, size_t count, const char *path,
                    const struct blob *wanted)
{
	struct blob blob;

	for (size_t i = 0; i < count; i++)
		if (find_blob(witness, &commits[i], path, &blob) &&
		    (wanted ? blob.mode == wanted->mode && git_oid_equal(&blob.id, &wanted->id)
		            : blob.mode != 0))
			return true;
	return false;
}

static bool read_blob(const char *path, struct blob *blob)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(FILE_SIZE_MAX);
	AUTO_CLOSE int fd = open_resolved(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	*blob = (struct blob){ 0 };
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || read_all(fd, &bytes) < 0)
		return fd == -ENOENT;
	blob->mode = status.st_mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
	return git_odb_hash(&blob->id, buffer_text(&bytes), bytes.length, GIT_OBJECT_BLOB) == 0;
}

static bool vouch_for(const struct witness *witness, const char *path, const char *relative)
{
	const struct ids *tips = &witness->tips, *bases = &witness->bases;
	struct blob blob;

	if (!read_blob(path, &blob))
		return false;
	bool is_in_base = any_has(witness, bases->items, bases->count, relative, &blob);
	if (blob.mode != 0)
		return is_in_base || any_has(witness, tips->items, tips->count, relative, &blob);
	/* Some old commit lacks any file, so a removal counts only if it came with the commit that is checked
	 * out. */
	return is_in_base && any_has(witness, &witness->head, 1, relative, &blob) &&
	       any_has(witness, tips->items, tips->count, relative, NULL);
}

int command_vouch(char *const *argv, const struct places *places, struct error *error)
{
	AUTO(buffer_free) struct buffer request = { 0 };
	AUTO(strings_free) struct strings paths = { 0 };
	AUTO(point_free) struct point point = { 0 };
	struct witness witness = { 0 };
	struct scope scope;
	git_odb *objects = NULL;
	int r = request_read(&request, error);

	(void)argv;
	(void)places;
	if (r < 0)
		return r;
	const char *top = point.roots[ROOT_WORKSPACE] = request_get(&request, CHECKPOINT_WORKSPACE);
	const char *git = point.roots[ROOT_GIT] = request_get(&request, CHECKPOINT_GIT);
	AUTO_FREE char *head_folder = request_get(&request, CHECKPOINT_HEAD_FOLDER);
	AUTO_FREE char *refs = request_get(&request, CHECKPOINT_REFS);
	request_get_all(&request, CHECKPOINT_PROTECTED, &paths);
	if (!top || !git || !head_folder || scope_open(&scope, &point, error) < 0 ||
	    confine(NULL, &scope, false, error) < 0)
		return EXIT_FAILURE;

	AUTO_FREE char *folder = path_join(git, "objects");
	library_limit_process();
	library_start();
	find_tips(refs, &witness.tips);
	witness.repository = library_open_objects(folder, &objects);
	bool is_known = witness.repository && find_head(scope.roots[ROOT_GIT], head_folder, &witness.head) &&
	                find_bases(&witness);
	for (size_t i = 0; is_known && r >= 0 && i < paths.count; i++) {
		const char *path = paths.items[i];
		char answer = path_is_beneath(path, top) && vouch_for(&witness, path, path + strlen(top) + 1)
		                      ? CHECKPOINT_VOUCHED
		                      : '-';

		r = write_all(STDOUT_FILENO, &answer, 1);
	}
	git_repository_free(witness.repository);
	git_odb_free(objects);
	free(witness.tips.items);
	free(witness.bases.items);
	return 0;
}
