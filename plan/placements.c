#include "plan/placements.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"

enum {
	MARK_PLACED = 1,
	MARK_LEADS_ON = 2
};

static bool has_mark(const struct placements *list, const char *path, size_t length, uint32_t mark)
{
	return table_get(&list->marks, hash_bytes(0, path, length)) & mark;
}

/* False if the mark was there before. */
static bool set_mark(struct placements *list, const char *path, size_t length, uint32_t mark)
{
	uint64_t key = hash_bytes(0, path, length);
	uint32_t marks = table_get(&list->marks, key);

	table_set(&list->marks, key, marks | mark);
	return !(marks & mark);
}

void placements_keep_way_into(struct placements *list, const char *folder)
{
	const char *end = folder + strlen(folder);

	while (end && set_mark(list, folder, (size_t)(end - folder), MARK_LEADS_ON))
		end = memrchr(folder, '/', (size_t)(end - folder));
}

struct placement *placements_add(struct placements *list, enum placement_kind kind, const char *path,
                                 const char *origin)
{
	if (kind < PLACE_PASSAGE) {
		AUTO_FREE char *parent = path_parent(path);

		set_mark(list, path, strlen(path), MARK_PLACED);
		placements_keep_way_into(list, parent);
	}
	list->items = must_grow(list->items, list->count, sizeof(*list->items));
	list->items[list->count] =
	        (struct placement){ .kind = kind, .path = must_strdup(path), .origin = origin };
	return &list->items[list->count++];
}

void placement_set_content(struct placement *placement, const void *bytes, size_t length)
{
	placement->content = must_calloc(length + 1, 1);
	placement->length = length;
	if (length > 0)
		memcpy(placement->content, bytes, length);
}

void placements_add_link(struct placements *list, const char *path, const char *target)
{
	placement_set_content(placements_add(list, PLACE_LINK, path, NULL), target, strlen(target));
}

bool placements_have(const struct placements *list, const char *path)
{
	return has_mark(list, path, strlen(path), MARK_PLACED);
}

bool placements_have_beneath(const struct placements *list, const char *folder)
{
	return has_mark(list, folder, strlen(folder), MARK_LEADS_ON);
}

static int by_path_then_kind(const void *a, const void *b)
{
	const struct placement *first = a, *second = b;

	return path_compare(first->path, second->path) ?: (int)first->kind - (int)second->kind;
}

static void placement_free(struct placement *placement)
{
	free(placement->path);
	free(placement->content);
	free(placement->disk_path);
}

static bool is_needed_on_host(const struct placement *placement, const struct placement *outer)
{
	if (placement->kind != PLACE_GRANT)
		return placement->kind < PLACE_GRANT;
	return placement->is_read_only != (outer && outer->is_read_only);
}

/* `outer` is the nearest placement that holds this one, or NULL. False if this one is needless there. */
static bool find_ground(struct placement *placement, const struct placement *outer, size_t outer_index)
{
	if (outer && text_equals(outer->path, placement->path))
		return false;
	switch (outer ? outer->kind : PLACE_GRANT) {
	case PLACE_GRANT:
		placement->ground = GROUND_HOST;
		return is_needed_on_host(placement, outer);
	case PLACE_TEMPORARY:
		placement->ground = GROUND_TEMPORARY;
		return placement->kind != PLACE_STUB;
	case PLACE_OWN:
		placement->ground = GROUND_DISK;
		return true;
	case PLACE_PASSAGE:
		placement->ground = GROUND_PASSAGE;
		placement->passage = outer->ground == GROUND_PASSAGE ? outer->passage : outer_index;
		return placement->kind != PLACE_STUB;
	default:
		return false;
	}
}

void placements_arrange(struct placements *list, const char *home, const char *folder)
{
	AUTO_FREE size_t *stack = must_calloc(list->count + 1, sizeof(*stack));
	size_t depth = 0, kept = 0;

	if (list->count > 0)
		qsort(list->items, list->count, sizeof(*list->items), by_path_then_kind);
	for (size_t i = 0; i < list->count; i++) {
		struct placement placement = list->items[i];

		while (depth > 0 && !path_is_within(placement.path, list->items[stack[depth - 1]].path))
			depth--;
		size_t outer = depth > 0 ? stack[depth - 1] : 0;
		if (!find_ground(&placement, depth > 0 ? &list->items[outer] : NULL, outer)) {
			placement_free(&placement);
			continue;
		}
		if (placement.ground == GROUND_DISK || placement.kind == PLACE_OWN) {
			placement.disk_path =
			        must_join((const char *[]){ folder, placement.path + strlen(home), NULL });
			placement.trusted_length = strlen(folder);
		}
		stack[depth++] = kept;
		list->items[kept++] = placement;
	}
	list->count = kept;
	table_free(&list->marks);
}

void placements_free(struct placements *list)
{
	for (size_t i = 0; i < list->count; i++)
		placement_free(&list->items[i]);
	free(list->items);
	table_free(&list->marks);
}
