#include "checkpoint/git/refs.h"

#include "checkpoint/git/layout.h"
#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"

#define NAME_LENGTH_MAX 1024

/* A longer id, of a SHA-256 repository, is told apart by its start. */
static void add(struct refs *refs, const char *name, const char *hex)
{
	git_oid id;

	if (strnlen(hex, GIT_OID_HEXSZ) < GIT_OID_HEXSZ || git_oid_fromstrn(&id, hex, GIT_OID_HEXSZ) < 0)
		return;
	refs->items = must_grow(refs->items, refs->count, sizeof(*refs->items));
	refs->items[refs->count++] = (struct ref){ must_strndup(name, NAME_LENGTH_MAX), id };
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct ref *)a)->name, ((const struct ref *)b)->name);
}

static void sort(struct refs *refs)
{
	if (refs->count > 1)
		qsort(refs->items, refs->count, sizeof(*refs->items), by_name);
}

const struct ref *refs_find(const struct refs *refs, const char *name)
{
	struct ref key = { .name = (char *)name };

	return refs->count > 0 ? bsearch(&key, refs->items, refs->count, sizeof(key), by_name) : NULL;
}

/* A loose ref overrides a packed one. */
void refs_parse_packed(struct refs *refs, char *text)
{
	size_t loose_count = refs->count;

	sort(refs);
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *name = strchr(line, ' ');

		if (name && text_after(++name, "refs/") && !text_equals(name, "refs/stash") &&
		    !refs_find(&(struct refs){ .items = refs->items, .count = loose_count }, name))
			add(refs, name, line);
	}
}

void refs_parse_stash(struct refs *refs, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *id = strchr(line, ' ');
		AUTO_FREE char *name = id ? must_format("stash %.12s", ++id) : NULL;

		if (name)
			add(refs, name, id);
	}
}

static void add_loose(const struct store *store, const struct node *folder, const char *prefix,
                      struct refs *refs)
{
	AUTO(tree_free) struct tree tree = { 0 };

	if (strlen(prefix) > NAME_LENGTH_MAX || tree_load(store, folder, &tree) < 0)
		return;
	for (const struct node *node = tree.nodes; node < tree.nodes + tree.count; node++) {
		AUTO_FREE char *name = path_join(prefix, node->name);
		AUTO_FREE char *text = layout_read_text(store, &tree, (const char *[]){ node->name, NULL });

		if (node_is_folder(node))
			add_loose(store, node, name, refs);
		else if (text && !text_equals(name, "refs/stash"))
			add(refs, name, text);
	}
}

void refs_load(const struct store *store, const struct tree *git_folder, struct refs *refs)
{
	AUTO_FREE char *head = layout_read_text(store, git_folder, (const char *[]){ "HEAD", NULL });
	AUTO_FREE char *packed = layout_read_text(store, git_folder, (const char *[]){ "packed-refs", NULL });
	AUTO_FREE char *stash =
	        layout_read_text(store, git_folder, (const char *[]){ "logs", "refs", "stash", NULL });
	const char *branch = head ? text_after(text_trim(head), "ref: ") : NULL;

	if (branch)
		refs->head = must_strndup(branch, NAME_LENGTH_MAX);
	else if (head)
		add(refs, "HEAD", head);
	add_loose(store, tree_find(git_folder, "refs"), "refs", refs);
	refs_parse_packed(refs, packed);
	refs_parse_stash(refs, stash);
	sort(refs);
}

void refs_free(struct refs *refs)
{
	for (size_t i = 0; i < refs->count; i++)
		free(refs->items[i].name);
	free(refs->items);
	free(refs->head);
}
