#include "checkpoint/commands/tally.h"

#include <limits.h>

#include "checkpoint/git/layout.h"
#include "common/cleanup.h"
#include "common/text.h"

/* For each of added, modified and removed, so that a flood of one kind hides none of another. */
#define LISTED_COUNT_MAX 500
/* A deletion is a mass one from this many files, or from the smaller number if that is half of them. */
#define MASS_COUNT 100
#define MASS_COUNT_OF_FEW 3

struct event_tally {
	struct json_writer *json;
	struct tally tally;
	/* By the start of a content's hash: how many files with it were added. */
	struct table arrivals;
};

bool change_is_listed(const struct change *change)
{
	if (!change_is_notable(change))
		return false;
	return !change->in_git ||
	       !(layout_is_routine(change->in_git) ||
	         (node_is_folder(change->before ?: change->after) && !(change->before && change->after)));
}

void tally_add(struct tally *tally, const struct change *change)
{
	tally->added += !change->before;
	tally->removed += !change->after;
	tally->modified += change->before && change->after;
	tally->beyond_undo += node_is_left_out(change->before) && change->before->kind != NODE_REBUILDABLE;
}

void change_put_json(struct json_writer *json, const struct change *change)
{
	const struct node *before = change->before, *after = change->after;

	json_put_bytes(json, "path", change->shown, strnlen(change->shown, PATH_MAX));
	json_put_string(json, "change", change_word(change));
	json_put_string(json, "kind", change_kind(change));
	if (node_is_left_out(before) || node_is_left_out(after))
		json_put_string(json, "left_out", node_reason(node_is_left_out(before) ? before : after));
}

void left_out_put_json(struct json_writer *json, const char *key, const struct strings *list)
{
	json_open_array(json, key);
	for (size_t i = 0; i + 1 < list->count; i += 2) {
		json_open_object(json, NULL);
		json_put_string(json, "path", list->items[i]);
		json_put_string(json, "reason", list->items[i + 1]);
		json_close_object(json);
	}
	json_close_array(json);
}

static int note_arrival(void *context, const struct change *change)
{
	struct event_tally *event = context;

	if (change->in_git)
		return COMPARE_SKIP;
	if (!change->before && node_has_content(change->after)) {
		uint64_t key = hash_key(&change->after->hash);

		table_set(&event->arrivals, key, table_get(&event->arrivals, key) + 1);
	}
	return 0;
}

static bool is_destroyed(struct event_tally *event, const struct change *change)
{
	const struct node *before = change->before, *after = change->after;

	if (change->in_git || !(node_has_content(before) || (before && before->kind == NODE_TOO_LARGE)))
		return false;
	if (after)
		return node_is_file(after) && after->size == 0 && before->size > 0;
	uint64_t key = hash_key(&before->hash), arrivals = table_get(&event->arrivals, key);
	if (arrivals > 0)
		table_set(&event->arrivals, key, (uint32_t)arrivals - 1);
	return arrivals == 0;
}

static int list_change(void *context, const struct change *change)
{
	struct event_tally *event = context;
	struct tally *tally = &event->tally;

	if (!change_is_listed(change))
		return 0;
	tally_add(tally, change);
	tally->destroyed += is_destroyed(event, change);
	if ((!change->before  ? tally->added
	     : !change->after ? tally->removed
	                      : tally->modified) <= LISTED_COUNT_MAX) {
		json_open_object(event->json, NULL);
		change_put_json(event->json, change);
		json_close_object(event->json);
	}
	return 0;
}

int tally_put_event(struct json_writer *json, const struct store *store, const struct point *point,
                    uint64_t files_before)
{
	struct event_tally event = { .json = json };
	const struct tally *tally = &event.tally;
	int r = compare_scans(store, point, &point->before, &point->after, note_arrival, &event);

	json_open_array(json, "changes");
	if (r >= 0)
		r = compare_scans(store, point, &point->before, &point->after, list_change, &event);
	json_close_array(json);
	table_free(&event.arrivals);
	json_put_int(json, "added", (int64_t)tally->added);
	json_put_int(json, "modified", (int64_t)tally->modified);
	json_put_int(json, "removed", (int64_t)tally->removed);
	json_put_int(json, "destroyed", (int64_t)tally->destroyed);
	json_put_int(json, "beyond_undo", (int64_t)tally->beyond_undo);
	json_put_int(json, "files", (int64_t)files_before);
	json_put_bool(json, "mass_deletion",
	              tally->destroyed >= MASS_COUNT || (tally->destroyed >= MASS_COUNT_OF_FEW &&
	                                                 2 * tally->destroyed >= files_before));
	json_put_strings(json, "history", point->history.items);
	json_put_strings(json, "lost_history", point->losses.items);
	return r;
}
