#include "checkpoint/store/collect.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/path.h"

#define SMALL_PACK_SIZE ((uint64_t)4 << 20)

/* A file can have the same bytes as a tree, so being in use does not mean that it was walked. */
enum {
	MARK_USED = 1,
	MARK_WALKED = 2,
};

void collector_begin(struct collector *collector, struct store *store)
{
	*collector = (struct collector){ .store = store, .pack_count = store->pack_count };
	collector->marks = must_calloc(store->pack_count + 1, sizeof(*collector->marks));
	for (size_t i = 0; i < store->pack_count; i++)
		collector->marks[i] = must_calloc(store->packs[i].count + 1, sizeof(**collector->marks));
}

/* Returns the object's marks, of which the caller may set more; NULL for one that is in no pack. */
static uint8_t *mark_packed(struct collector *collector, const struct hash *hash)
{
	for (size_t i = 0; i < collector->pack_count; i++) {
		const struct pack *pack = &collector->store->packs[i];
		const struct pack_slot *slot = pack_find(pack, hash);

		if (!slot)
			continue;
		uint8_t *marks = &collector->marks[i][slot - pack->slots];
		collector->bytes += *marks ? 0 : slot->length;
		*marks |= MARK_USED;
		return marks;
	}
	return NULL;
}

static int mark_tree(struct collector *collector, const struct hash *hash)
{
	AUTO(tree_free) struct tree tree = { 0 };
	uint8_t *marks = mark_packed(collector, hash);

	if (!marks || (*marks & MARK_WALKED))
		return 0;
	*marks |= MARK_WALKED;

	int r = tree_load_top(collector->store, hash, &tree);
	for (size_t i = 0; r >= 0 && i < tree.count; i++) {
		const struct node *node = &tree.nodes[i];

		if (node->kind == NODE_FOLDER) {
			r = mark_tree(collector, &node->hash);
		} else if (node_has_content(node) && !mark_packed(collector, &node->hash) &&
		           !table_get(&collector->large, hash_key(&node->hash))) {
			table_set(&collector->large, hash_key(&node->hash), 1);
			collector->bytes += node->size;
		}
	}
	/* What a damaged tree held cannot be restored anyway. */
	return r == -EBADMSG ? 0 : r;
}

int collector_mark(struct collector *collector, const struct point *point)
{
	int r = mark_tree(collector, &point->before);

	mark_packed(collector, &point->protected);
	return r >= 0 && point->has_after ? mark_tree(collector, &point->after) : r;
}

static int sweep_large(struct collector *collector)
{
	AUTO(strings_free) struct strings names = { 0 };
	int r = store_list_folder(collector->store, "large", &names);

	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = path_join("large", names.items[i]);
		struct hash hash;

		if (hash_parse(names.items[i], &hash) && !table_get(&collector->large, hash_key(&hash)))
			unlinkat(collector->store->fd, path, 0);
	}
	return r;
}

/* A pack is rewritten if it is small, or if a quarter of it is unused. */
static bool should_rewrite(const struct pack *pack, const uint8_t *marks, bool *is_unused)
{
	uint64_t used = 0, total = 0;

	*is_unused = true;
	for (size_t i = 0; i < pack->count; i++) {
		total += pack->slots[i].length;
		used += marks[i] ? pack->slots[i].length : 0;
		*is_unused &= !marks[i];
	}
	return total < SMALL_PACK_SIZE || 4 * used < 3 * total;
}

static int copy_used(struct store *store, const struct pack *pack, const uint8_t *marks)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(STORE_OBJECT_MAX);
	int r = 0;

	for (size_t i = 0; r >= 0 && i < pack->count; i++) {
		buffer_truncate(&bytes, 0);
		if (marks[i] && (r = pack_read(pack, &pack->slots[i], &bytes)) >= 0)
			r = store_add_packed(store, &pack->slots[i].hash, bytes.data, bytes.length);
	}
	return r;
}

/* What needs no copying goes first, so that it frees room on a full disk. */
int collector_sweep(struct collector *collector)
{
	AUTO_FREE bool *is_rewritten = must_calloc(collector->pack_count + 1, sizeof(*is_rewritten));
	struct store *store = collector->store;
	int r = sweep_large(collector);

	for (size_t i = 0; i < collector->pack_count; i++) {
		bool is_unused;

		is_rewritten[i] =
		        should_rewrite(&store->packs[i], collector->marks[i], &is_unused) && !is_unused;
		if (is_unused)
			unlinkat(store->fd, store->packs[i].name, 0);
	}
	for (size_t i = 0; r >= 0 && i < collector->pack_count; i++)
		if (is_rewritten[i])
			r = copy_used(store, &store->packs[i], collector->marks[i]);
	if (r < 0 || (r = store_commit(store)) < 0 || (r = store_sync(store)) < 0)
		return r;
	for (size_t i = 0; i < collector->pack_count; i++)
		if (is_rewritten[i])
			unlinkat(store->fd, store->packs[i].name, 0);
	return 0;
}

void collector_free(struct collector *collector)
{
	for (size_t i = 0; i < collector->pack_count; i++)
		free(collector->marks[i]);
	free(collector->marks);
	table_free(&collector->large);
}
