/* libgit2 makes the hunks. The headers are made here, since it knows no modes for what is not in a
 * repository. */
#include "checkpoint/git/patch.h"

#include "checkpoint/git/library.h"
#include "checkpoint/store/content.h"
#include "common/cleanup.h"
#include "common/text.h"

struct side {
	const struct node *node;
	struct buffer bytes;
	char id[GIT_OID_HEXSZ + 1];
};

void patch_append_path(struct buffer *out, const char *prefix, const char *path)
{
	AUTO(buffer_free) struct buffer visible = BUFFER_UP_TO(STORE_OBJECT_MAX);

	text_append_visible(&visible, path, strlen(path));
	if (text_equals(buffer_text(&visible), path) && !strpbrk(path, "\"\\")) {
		buffer_printf(out, "%s%s", prefix, path);
		return;
	}
	buffer_printf(out, "\"%s", prefix);
	for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
		if (*at < ' ' || *at > '~')
			buffer_printf(out, "\\%03o", *at);
		else
			buffer_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
	}
	buffer_append_char(out, '"');
}

static unsigned git_mode(const struct node *node)
{
	if (!node_has_content(node))
		return 0;
	return node->kind == NODE_LINK ? GIT_FILEMODE_LINK
	       : node->mode & S_IXUSR  ? GIT_FILEMODE_BLOB_EXECUTABLE
	                               : GIT_FILEMODE_BLOB;
}

static bool is_beyond_a_patch(const struct node *node)
{
	return node_is_left_out(node) || (node_has_content(node) && node->size > PATCH_FILE_SIZE_MAX);
}

bool patch_can_express(const struct change *change)
{
	const struct node *before = change->before, *after = change->after;

	if (change->in_git || is_beyond_a_patch(before) || is_beyond_a_patch(after))
		return false;
	return git_mode(before) != git_mode(after) ||
	       (node_has_content(before) &&
	        (before->size != after->size || !hash_equals(&before->hash, &after->hash)));
}

static void side_free(struct side *side)
{
	buffer_free(&side->bytes);
}

static int load_side(const struct store *store, const struct node *node, struct side *side)
{
	git_oid id = { 0 };

	*side = (struct side){ .node = node, .bytes = BUFFER_UP_TO(PATCH_FILE_SIZE_MAX) };
	int r = content_load(store, node, &side->bytes);
	if (r >= 0 && node)
		git_odb_hash(&id, buffer_text(&side->bytes), side->bytes.length, GIT_OBJECT_BLOB);
	git_oid_tostr(side->id, sizeof(side->id), &id);
	return r;
}

static void append_file_line(struct buffer *out, const char *mark, const char *prefix, const char *path)
{
	buffer_append_text(out, mark);
	patch_append_path(out, path ? prefix : "", path ?: "/dev/null");
	buffer_append_text(out, path && strchr(path, ' ') ? "\t\n" : "\n");
}

static void append_header(struct buffer *out, const char *path, const struct side *old,
                          const struct side *new)
{
	unsigned old_mode = git_mode(old->node), new_mode = git_mode(new->node);

	buffer_append_text(out, "diff --git ");
	patch_append_path(out, "a/", path);
	buffer_append_char(out, ' ');
	patch_append_path(out, "b/", path);
	buffer_append_char(out, '\n');
	if (!old_mode || !new_mode)
		buffer_printf(out, "%s file mode %o\n", old_mode ? "deleted" : "new", old_mode | new_mode);
	else if (old_mode != new_mode)
		buffer_printf(out, "old mode %o\nnew mode %o\n", old_mode, new_mode);
	if (old_mode == new_mode)
		buffer_printf(out, "index %s..%s %o\n", old->id, new->id, old_mode);
	else if (!text_equals(old->id, new->id))
		buffer_printf(out, "index %s..%s\n", old->id, new->id);
}

static int append_line(const git_diff_delta *delta, const git_diff_hunk *hunk, const git_diff_line *line,
                       void *out)
{
	(void)delta;
	(void)hunk;
	if (line->origin == GIT_DIFF_LINE_CONTEXT || line->origin == GIT_DIFF_LINE_ADDITION ||
	    line->origin == GIT_DIFF_LINE_DELETION)
		buffer_append_char(out, line->origin);
	if (line->origin != GIT_DIFF_LINE_FILE_HDR)
		buffer_append(out, line->content, line->content_len);
	return 0;
}

static int append_pair(const struct store *store, const char *path, const struct node *before,
                       const struct node *after, struct buffer *out, struct patch_counts *counts)
{
	git_diff_options options = { .version = GIT_DIFF_OPTIONS_VERSION,
		                     .flags = out ? GIT_DIFF_SHOW_BINARY : 0,
		                     .context_lines = 3 };
	AUTO(side_free) struct side old = { 0 };
	AUTO(side_free) struct side new = { 0 };
	size_t added = 0, removed = 0;
	git_patch *patch;
	int r = load_side(store, before, &old);

	if (r < 0 || (r = load_side(store, after, &new)) < 0)
		return r;
	if (git_patch_from_buffers(&patch, before ? buffer_text(&old.bytes) : NULL, old.bytes.length, "a",
	                           after ? buffer_text(&new.bytes) : NULL, new.bytes.length, "a",
	                           &options) < 0)
		return -ENOMEM;
	git_patch_line_stats(NULL, &added, &removed, patch);
	counts->added += added;
	counts->removed += removed;
	counts->is_binary |= git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY;
	if (out) {
		append_header(out, path, &old, &new);
		if (added + removed > 0) {
			append_file_line(out, "--- ", "a/", before ? path : NULL);
			append_file_line(out, "+++ ", "b/", after ? path : NULL);
		}
		r = git_patch_print(patch, append_line, out) < 0 || out->overflowed ? -EFBIG : 0;
	}
	git_patch_free(patch);
	return r;
}

int patch_append(const struct store *store, const struct change *change, struct buffer *out,
                 struct patch_counts *counts)
{
	const struct node *before = node_has_content(change->before) ? change->before : NULL;
	const struct node *after = node_has_content(change->after) ? change->after : NULL;

	library_start();
	if (!before || !after || node_is_file(before) == node_is_file(after))
		return append_pair(store, change->shown, before, after, out, counts);
	/* git writes a change between a file and a symlink as a removal and an addition. */
	int r = append_pair(store, change->shown, before, NULL, out, counts);
	return r < 0 ? r : append_pair(store, change->shown, NULL, after, out, counts);
}
