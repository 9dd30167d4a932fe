/* A tree is one folder's entries, as an object of the store.
 *
 * An entry is its kind (1 byte), whether its stamp is trusted (1), mode (2), size (8), inode (8), ctime
 * in nanoseconds (8), hash (32), and its name with a NUL. Numbers are little-endian, and entries are in
 * order of name. With the stamps in it, one checkpoint's tree tells the next which files it need not read. */
#pragma once

#include "checkpoint/store/point.h"
#include "common/stamp.h"

/* These numbers are stored. */
enum node_kind {
	NODE_FILE = 1,
	/* Its object holds only the blocks that are not all zero: see content.c. */
	NODE_SPARSE,
	NODE_FOLDER,
	NODE_LINK,
	NODE_FIFO,
	/* A socket or a device: it can be removed, but not made. */
	NODE_SPECIAL,
	/* From here on, what was left out, and why. */
	NODE_REBUILDABLE,
	NODE_TOO_LARGE,
	NODE_UNREADABLE,
	NODE_TOO_DEEP,
	NODE_OWN,
	NODE_KIND_END,
};

struct node {
	const char *name;
	enum node_kind kind;
	/* A later change is sure to give another stamp. */
	bool is_trusted;
	mode_t mode;
	/* Of a folder, how many files are beneath it, git's own aside. */
	uint64_t size;
	struct stamp stamp;
	/* Of a rebuildable folder, the hash of the rules that ignored it. */
	struct hash hash;
};

struct tree {
	struct buffer bytes;
	struct node *nodes;
	size_t count;
};

/* In all of these a NULL node is a path that does not exist. */
static inline bool node_is_folder(const struct node *node)
{
	return node && node->kind == NODE_FOLDER;
}

static inline bool node_is_left_out(const struct node *node)
{
	return node && node->kind >= NODE_REBUILDABLE;
}

static inline bool node_is_file(const struct node *node)
{
	return node && (node->kind == NODE_FILE || node->kind == NODE_SPARSE);
}

static inline bool node_has_content(const struct node *node)
{
	return node_is_file(node) || (node && node->kind == NODE_LINK);
}

/* Times and inodes do not count. Two folders that fail this may still hold the same. */
bool node_equals(const struct node *a, const struct node *b);
/* Why it was left out, as one word. */
const char *node_reason(const struct node *node);

void tree_append(struct buffer *bytes, const struct node *node);
/* Parses tree->bytes. */
int tree_parse(struct tree *tree);
/* Anything but a folder gives an empty tree. */
int tree_load(const struct store *store, const struct node *folder, struct tree *tree);
const struct node *tree_find(const struct tree *tree, const char *name);
void tree_free(struct tree *tree);

/* The top of a checkpoint is a tree with an entry for each root. */
extern const char *const root_names[ROOT_COUNT];
int tree_load_top(const struct store *store, const struct hash *hash, struct tree *tree);

/* Steps through several trees at once, in order of name. `next` starts as zeroes. Sets a node for each
 * tree, and returns their name, or NULL at the end. */
const char *trees_step(const struct tree *trees, size_t count, size_t *next, const struct node **nodes);
