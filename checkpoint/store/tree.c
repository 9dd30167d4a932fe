#include "checkpoint/store/tree.h"

#include "common/cleanup.h"
#include "common/path.h"

struct stored_node {
	uint8_t kind, is_trusted;
	uint16_t mode;
	uint64_t size, inode;
	int64_t changed_ns;
	struct hash hash;
} __attribute__((packed));

const char *const root_names[ROOT_COUNT] = { "1-workspace", "2-git" };

bool node_equals(const struct node *a, const struct node *b)
{
	if (!a || !b || a->kind != b->kind)
		return !a && !b;
	if (a->kind == NODE_TOO_LARGE || a->kind == NODE_UNREADABLE)
		return stamp_equals(a->stamp, b->stamp);
	return node_is_left_out(a) ||
	       (a->mode == b->mode && a->size == b->size && hash_equals(&a->hash, &b->hash));
}

const char *node_reason(const struct node *node)
{
	static const char *const reasons[NODE_KIND_END] = {
		[NODE_SPECIAL] = "special",     [NODE_REBUILDABLE] = "rebuildable",
		[NODE_TOO_LARGE] = "too-large", [NODE_UNREADABLE] = "unreadable",
		[NODE_TOO_DEEP] = "too-deep",   [NODE_OWN] = "agentjail",
	};

	return reasons[node->kind];
}

void tree_append(struct buffer *bytes, const struct node *node)
{
	struct stored_node stored = { (uint8_t)node->kind, node->is_trusted,  (uint16_t)node->mode,
		                      node->size,          node->stamp.inode, node->stamp.changed_ns,
		                      node->hash };

	buffer_append(bytes, &stored, sizeof(stored));
	buffer_append(bytes, node->name, strlen(node->name) + 1);
}

int tree_parse(struct tree *tree)
{
	struct cursor cursor = CURSOR_OVER(tree->bytes.data, tree->bytes.length);

	tree->nodes = must_resize(NULL, cursor.left / sizeof(struct stored_node) + 1, sizeof(*tree->nodes));
	for (const char *previous = ""; cursor.left > 0; tree->count++) {
		const struct stored_node *stored = (const void *)cursor_bytes(&cursor, sizeof(*stored));
		const char *name = cursor_text(&cursor);

		/* Undo makes files by these names, so none may lead out of its folder. */
		if (cursor.overrun || stored->kind < NODE_FILE || stored->kind >= NODE_KIND_END ||
		    strcmp(previous, name) >= 0 || strchr(name, '/') || path_is_dot_entry(name))
			return -EBADMSG;
		tree->nodes[tree->count] = (struct node){ .name = previous = name,
			                                  .kind = stored->kind,
			                                  .is_trusted = stored->is_trusted,
			                                  .mode = stored->mode & ALLPERMS,
			                                  .size = stored->size,
			                                  .stamp = { stored->inode, stored->changed_ns },
			                                  .hash = stored->hash };
	}
	return 0;
}

int tree_load_top(const struct store *store, const struct hash *hash, struct tree *tree)
{
	*tree = (struct tree){ .bytes = BUFFER_UP_TO(STORE_OBJECT_MAX) };

	int r = store_get(store, hash, &tree->bytes);
	if (r < 0 || (r = tree_parse(tree)) < 0)
		tree_free(tree);
	return r;
}

int tree_load(const struct store *store, const struct node *folder, struct tree *tree)
{
	*tree = (struct tree){ 0 };
	return node_is_folder(folder) ? tree_load_top(store, &folder->hash, tree) : 0;
}

static int by_name(const void *name, const void *node)
{
	return strcmp(name, ((const struct node *)node)->name);
}

const struct node *tree_find(const struct tree *tree, const char *name)
{
	return tree->count > 0 ? bsearch(name, tree->nodes, tree->count, sizeof(*tree->nodes), by_name)
	                       : NULL;
}

void tree_free(struct tree *tree)
{
	buffer_free(&tree->bytes);
	free(tree->nodes);
	*tree = (struct tree){ 0 };
}

const char *trees_step(const struct tree *trees, size_t count, size_t *next, const struct node **nodes)
{
	const struct node *first = NULL;

	for (size_t i = 0; i < count; i++) {
		nodes[i] = next[i] < trees[i].count ? &trees[i].nodes[next[i]] : NULL;
		if (nodes[i] && (!first || by_name(nodes[i]->name, first) < 0))
			first = nodes[i];
	}
	for (size_t i = 0; first && i < count; i++) {
		if (nodes[i] && by_name(nodes[i]->name, first) == 0)
			next[i]++;
		else
			nodes[i] = NULL;
	}
	return first ? first->name : NULL;
}
