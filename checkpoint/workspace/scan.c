/* The tree is hostile, and may change meanwhile. So every step is one name in an open folder, no symlink
 * is followed, and only regular files are read. */
#include "checkpoint/workspace/scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "checkpoint/store/content.h"
#include "checkpoint/workspace/folder.h"
#include "common/cleanup.h"
#include "common/path.h"
#include "common/record.h"
#include "common/text.h"

#define ENTRY_COUNT_MAX 2000000
/* Each level holds a descriptor. */
#define DEPTH_MAX 4096
#define LEFT_OUT_NAMED_MAX 200
#define PROGRESS_INTERVAL_US 2000000
/* What the steps return for an entry that went away while they looked. */
#define VANISHED 1

/* Folders that a tool makes again, by their name or by a file in them. */
static const char *const rebuildable_names[] = {
	"node_modules", "bower_components", "target",      "__pycache__", ".venv",       ".tox",
	".nox",         ".mypy_cache",      ".ruff_cache", ".gradle",     ".next",       ".nuxt",
	".svelte-kit",  ".parcel-cache",    ".turbo",      ".zig-cache",  ".stack-work", "dist-newstyle",
	"_build",       ".dart_tool",
};
static const char *const rebuildable_marks[] = { "CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt",
	                                         "build.ninja" };

struct scan {
	struct store *store;
	const struct point *point;
	const struct scope *scope;
	bool is_later_look;
	struct scan_result *result;
	/* Of the entry in hand, absolute. */
	struct buffer path;
	uint64_t entries;
	int64_t started_ns, progress_due_us;
	dev_t device;
	bool stamps_are_reliable;
	bool is_over_limit;
};

/* Where an entry lies, and what earlier scans had there. */
struct place {
	const struct ignore_level *level;
	int parent;
	/* NULL for a root, which is `parent` itself. */
	const char *name;
	const struct node *cached, *base;
	unsigned depth;
	bool is_in_git;
};

static void show_progress(struct scan *scan)
{
	int64_t now = time_monotonic_us();

	if (now < scan->progress_due_us)
		return;
	scan->progress_due_us = now + PROGRESS_INTERVAL_US;
	say("taking a checkpoint: %" PRIu64 " files so far, %" PRIu64 " MiB copied", scan->entries,
	    scan->result->added_bytes >> 20);
}

static void take_status(struct scan *scan, const struct stat *status, struct node *node)
{
	node->mode = status->st_mode & ALLPERMS;
	node->size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
	node->stamp = stamp_of(status);
	node->is_trusted = scan->stamps_are_reliable && status->st_dev == scan->device &&
	                   stamp_is_settled(node->stamp, scan->started_ns);
}

static bool is_unchanged(const struct node *cached, const struct node *node)
{
	return cached && cached->is_trusted && node->is_trusted && stamp_equals(cached->stamp, node->stamp) &&
	       cached->mode == node->mode;
}

static int leave_out(struct node *node, enum node_kind why)
{
	node->kind = why;
	return 0;
}

static int pass_limit(struct scan *scan, struct node *node)
{
	scan->is_over_limit = !scan->is_later_look;
	return scan->is_over_limit ? -EFBIG : leave_out(node, NODE_TOO_LARGE);
}

static int fail_to_open(int r, struct node *node)
{
	if (r == -ENOENT)
		return VANISHED;
	if (r == -EMFILE)
		return leave_out(node, NODE_TOO_DEEP);
	return r == -ENOMEM || r == -ENFILE ? r : leave_out(node, NODE_UNREADABLE);
}

static int scan_file(struct scan *scan, const struct place *place, struct node *node)
{
	/* A repository's packs are its history, whatever their size. */
	uint64_t limit = place->is_in_git ? UINT64_MAX : scan->scope->file_limit;
	uint64_t total = scan->scope->total_limit, used = scan->result->added_bytes;
	uint64_t room = used < total ? total - used : 0;
	struct stat status;

	if (node_is_file(place->cached) && is_unchanged(place->cached, node) &&
	    place->cached->size == node->size) {
		node->kind = place->cached->kind;
		node->hash = place->cached->hash;
		return 0;
	}
	AUTO_CLOSE int fd = folder_open_file(place->parent, place->name, &status);
	if (fd < 0)
		return fail_to_open(fd, node);
	take_status(scan, &status, node);
	/* What the checkpoint holds is compared by content, even past a limit. */
	if (node_is_file(place->base) && place->base->size == node->size)
		limit = room = node->size;

	int64_t added = content_save(scan->store, fd, limit < room ? limit : room, place->cached, node);
	if (added < 0)
		return (int)added;
	scan->result->added_bytes += (uint64_t)added;
	show_progress(scan);
	return node->kind == NODE_TOO_LARGE && node->size <= limit ? pass_limit(scan, node) : 0;
}

static int scan_link(struct scan *scan, const struct place *place, struct node *node)
{
	static char target[PATH_MAX];
	ssize_t length = readlinkat(place->parent, place->name ?: "", target, sizeof(target));

	if (length < 0)
		return fail_to_open(negative_errno(), node);
	node->kind = NODE_LINK;
	node->size = (uint64_t)length;

	int r = store_put(scan->store, target, node->size, &node->hash);
	return r < 0 ? r : 0;
}

/* The names in a folder, in order. They lie in `text`, or in a cached tree. */
struct listing {
	struct buffer text;
	const char **names;
	size_t count;
};

static void listing_free(struct listing *listing)
{
	buffer_free(&listing->text);
	free(listing->names);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool listing_holds(const struct listing *listing, const char *name)
{
	return listing->names &&
	       bsearch(&name, listing->names, listing->count, sizeof(*listing->names), by_name);
}

static int list_folder(int fd, struct listing *listing)
{
	static _Alignas(struct dirent64) char chunk[32768];
	ssize_t got = 0;

	while (listing->count <= ENTRY_COUNT_MAX && (got = getdents64(fd, chunk, sizeof(chunk))) > 0) {
		for (char *at = chunk; at < chunk + got; at += ((struct dirent64 *)at)->d_reclen) {
			const char *name = ((struct dirent64 *)at)->d_name;

			if (!path_is_dot_entry(name))
				listing->count += buffer_append(&listing->text, name, strlen(name) + 1);
		}
	}
	if (got < 0)
		return negative_errno();
	listing->names = must_calloc(listing->count + 1, sizeof(*listing->names));
	for (size_t i = 0, at = 0; i < listing->count; at += strlen(listing->names[i++]) + 1)
		listing->names[i] = listing->text.data + at;
	qsort(listing->names, listing->count, sizeof(*listing->names), by_name);
	return 0;
}

static void list_tree(const struct tree *tree, struct listing *listing)
{
	listing->names = must_calloc(tree->count + 1, sizeof(*listing->names));
	for (; listing->count < tree->count; listing->count++)
		listing->names[listing->count] = tree->nodes[listing->count].name;
}

static bool is_rebuildable(const struct place *place, const struct ignore_level *level,
                           const struct listing *listing, struct node *node)
{
	const struct node *cached = place->cached;
	bool looks_so = false;

	if (!place->name || place->is_in_git || node_is_folder(place->base))
		return false;
	for (size_t i = 0; i < COUNT_OF(rebuildable_names); i++)
		looks_so |= text_equals(place->name, rebuildable_names[i]);
	for (size_t i = 0; i < COUNT_OF(rebuildable_marks); i++)
		looks_so |= listing_holds(listing, rebuildable_marks[i]);
	return looks_so &&
	       ignore_covers(level, cached && cached->kind == NODE_REBUILDABLE ? &cached->hash : NULL,
	                     &node->hash);
}

/* Names come in order, so each search goes on from the last. */
static const struct node *find_next(const struct tree *tree, size_t *next, const char *name)
{
	for (; *next < tree->count; ++*next) {
		int order = strcmp(tree->nodes[*next].name, name);

		if (order >= 0)
			return order == 0 ? &tree->nodes[(*next)++] : NULL;
	}
	return NULL;
}

static int scan_entry(struct scan *scan, const struct place *place, struct node *node);

static int scan_children(struct scan *scan, struct place child, const struct listing *listing,
                         const struct tree *cached, const struct tree *base, struct buffer *bytes,
                         struct node *folder)
{
	size_t length = scan->path.length, next_cached = 0, next_base = 0;
	bool is_in_git = child.is_in_git;

	for (size_t i = 0; i < listing->count; i++) {
		struct node node = { .name = child.name = listing->names[i] };

		child.cached = find_next(cached, &next_cached, node.name);
		child.base = base == cached ? child.cached : find_next(base, &next_base, node.name);
		child.is_in_git = is_in_git || text_equals(node.name, ".git");
		buffer_append_char(&scan->path, '/');
		buffer_append_text(&scan->path, node.name);

		int r = scan_entry(scan, &child, &node);
		if (r < 0)
			return r;
		buffer_truncate(&scan->path, length);
		if (r == VANISHED)
			continue;
		tree_append(bytes, &node);
		if (!child.is_in_git)
			folder->size += node_is_folder(&node) ? node.size : node.kind != NODE_REBUILDABLE;
	}
	return bytes->overflowed ? -EFBIG : 0;
}

static int scan_folder(struct scan *scan, const struct place *place, const struct stat *status,
                       struct node *node)
{
	AUTO(folder_close) struct folder folder = FOLDER_CLOSED;
	AUTO(listing_free) struct listing listing = { .text = BUFFER_UP_TO(STORE_OBJECT_MAX) };
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(STORE_OBJECT_MAX);
	AUTO(tree_free) struct tree cached = { 0 };
	AUTO(tree_free) struct tree base = { 0 };

	if (strings_contain(&scan->point->skipped, scan->path.data))
		return leave_out(node, NODE_OWN);
	if (place->base && place->base->kind == NODE_REBUILDABLE) {
		node->hash = place->base->hash;
		return leave_out(node, NODE_REBUILDABLE);
	}
	if (place->depth > DEPTH_MAX)
		return leave_out(node, NODE_TOO_DEEP);
	int r = folder_open(&folder, place->parent, place->name, node->mode, S_IRUSR | S_IXUSR);
	if (r < 0)
		return fail_to_open(r, node);
	if (status->st_dev != scan->device) {
		scan->device = status->st_dev;
		scan->stamps_are_reliable = stamp_is_reliable_on(folder.fd);
		take_status(scan, status, node);
	}

	/* A cache that cannot be read only costs time. */
	bool has_cache = node_is_folder(place->cached) && tree_load(scan->store, place->cached, &cached) == 0;
	bool base_is_cache = has_cache && place->base && node_equals(place->base, place->cached);
	if (!base_is_cache && (r = tree_load(scan->store, place->base, &base)) < 0)
		return r;
	if (has_cache && is_unchanged(place->cached, node))
		list_tree(&cached, &listing);
	else if ((r = list_folder(folder.fd, &listing)) < 0)
		return fail_to_open(r, node);

	struct ignore_level level = { place->level,
		                      place->name ?: path_name(scan->point->roots[ROOT_WORKSPACE]), folder.fd,
		                      listing_holds(&listing, ".git") };
	if (is_rebuildable(place, &level, &listing, node))
		return leave_out(node, NODE_REBUILDABLE);
	/* The folders that the checkpoint holds have an allowance of their own. */
	if (scan->entries + listing.count >
	            (uint64_t)ENTRY_COUNT_MAX * (node_is_folder(place->base) ? 2 : 1) ||
	    listing.count > ENTRY_COUNT_MAX)
		return pass_limit(scan, node);
	scan->entries += listing.count;

	struct place child = { &level, folder.fd, .depth = place->depth + 1, .is_in_git = place->is_in_git };
	if ((r = scan_children(scan, child, &listing, &cached, base_is_cache ? &cached : &base, &bytes,
	                       node)) < 0)
		return r;
	node->kind = NODE_FOLDER;
	if (has_cache && bytes.length == cached.bytes.length &&
	    memcmp(buffer_text(&bytes), buffer_text(&cached.bytes), bytes.length) == 0)
		node->hash = place->cached->hash;
	else
		r = store_put(scan->store, bytes.data, bytes.length, &node->hash);
	return r < 0 ? r : 0;
}

static void note_left_out(struct scan *scan, const struct place *place, const struct node *node)
{
	const char *workspace = scan->point->roots[ROOT_WORKSPACE], *path = scan->path.data;
	struct strings *lists[] = { &scan->result->left_out, &scan->result->news };
	bool is_news = !place->cached || place->cached->kind != node->kind;

	scan->result->left_out_count++;
	for (size_t i = 0; i < 1U + is_news && lists[i]->count / 2 < LEFT_OUT_NAMED_MAX; i++) {
		const char *shown = path_is_beneath(path, workspace) ? path + strlen(workspace) + 1 : path;

		strings_add_owned(lists[i], must_strndup(shown, PATH_MAX));
		strings_add(lists[i], node_reason(node));
	}
}

static int scan_entry(struct scan *scan, const struct place *place, struct node *node)
{
	struct stat status;
	int r = fstatat(place->parent, place->name ?: "", &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);

	if (r < 0) {
		r = fail_to_open(negative_errno(), node);
	} else {
		take_status(scan, &status, node);
		node->kind = S_ISFIFO(status.st_mode) ? NODE_FIFO : NODE_SPECIAL;
		if (S_ISREG(status.st_mode)) {
			r = scan_file(scan, place, node);
		} else if (S_ISLNK(status.st_mode)) {
			r = scan_link(scan, place, node);
		} else if (S_ISDIR(status.st_mode)) {
			dev_t device = scan->device;
			bool stamps_are_reliable = scan->stamps_are_reliable;

			r = scan_folder(scan, place, &status, node);
			scan->device = device;
			scan->stamps_are_reliable = stamps_are_reliable;
			show_progress(scan);
		}
	}
	if (r == 0 && node_is_left_out(node) && node->kind != NODE_OWN)
		note_left_out(scan, place, node);
	return r;
}

static int scan_roots(struct scan *scan, struct scan_request request)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(STORE_OBJECT_MAX);
	AUTO(tree_free) struct tree cached = { 0 };
	AUTO(tree_free) struct tree base = { 0 };
	int r = request.base ? tree_load_top(scan->store, request.base, &base) : 0;

	if (request.cache)
		(void)tree_load_top(scan->store, request.cache, &cached);
	for (enum root root = 0; r >= 0 && root < ROOT_COUNT; root++) {
		struct node node = { .name = root_names[root] };
		struct place place = { .level = scan->scope->above,
			               .parent = scan->scope->roots[root],
			               .cached = tree_find(&cached, node.name),
			               .base = tree_find(&base, node.name),
			               .is_in_git = root == ROOT_GIT };

		if (place.parent < 0)
			continue;
		buffer_truncate(&scan->path, 0);
		buffer_append_text(&scan->path, scan->point->roots[root]);
		if ((r = scan_entry(scan, &place, &node)) != 0)
			continue;
		if (!node_is_folder(&node) && !scan->is_later_look)
			return -EACCES;
		tree_append(&bytes, &node);
		scan->result->files += node.size;
	}
	if (r < 0 || (r = store_put(scan->store, bytes.data, bytes.length, &scan->result->top)) < 0)
		return r;
	return store_commit(scan->store);
}

int scan_run(struct store *store, const struct point *point, const struct scope *scope,
             struct scan_request request, struct scan_result *result, struct error *error)
{
	struct scan scan = { .store = store,
		             .point = point,
		             .scope = scope,
		             .is_later_look = request.base,
		             .result = result,
		             .path = BUFFER_UP_TO(STORE_OBJECT_MAX),
		             .started_ns = stamp_clock_ns(),
		             .progress_due_us = time_monotonic_us() + PROGRESS_INTERVAL_US };
	int r = scan_roots(&scan, request);

	buffer_free(&scan.path);
	if (scan.is_over_limit)
		return FAIL(error, EFBIG,
		            "there is more to copy than %" PRIu64
		            " MiB (AGENTJAIL_CHECKPOINT_SIZE) or %d files",
		            scope->total_limit >> 20, ENTRY_COUNT_MAX);
	if (r < 0)
		return FAIL(error, -r, "cannot copy %s to %s: %s", point->roots[ROOT_WORKSPACE], store->path,
		            r == -EBADMSG ? "the store is damaged" : strerror(-r));
	return 0;
}

void scan_result_free(struct scan_result *result)
{
	strings_free(&result->left_out);
	strings_free(&result->news);
}
