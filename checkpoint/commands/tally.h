/* What a run changed, in numbers and as JSON: for its record, and for `diff --json`. */
#pragma once

#include "checkpoint/store/compare.h"
#include "checkpoint/workspace/scan.h"
#include "common/json.h"

struct tally {
	uint64_t added, modified, removed;
	/* Files that were emptied, or removed with no file of the same content added. */
	uint64_t destroyed;
	/* What the checkpoint had left out, and the run changed or removed. */
	uint64_t beyond_undo;
};

/* Whether the change is listed. git's routine files are summed up instead. */
bool change_is_listed(const struct change *change);
void tally_add(struct tally *tally, const struct change *change);
/* Puts the fields of one change in an open object. */
void change_put_json(struct json_writer *json, const struct change *change);
/* `list` holds pairs, as in struct scan_result. */
void left_out_put_json(struct json_writer *json, const char *key, const struct strings *list);
/* Puts the fields of a "changes" event. */
int tally_put_event(struct json_writer *json, const struct store *store, const struct point *point,
                    uint64_t files_before);
